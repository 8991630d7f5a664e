"""Running one compaction, and recording it if it helps. Until then, nothing has changed."""

from dataclasses import replace

from tuffy_tui.agent.compaction import early_summary
from tuffy_tui.agent.compaction.early_summary import SummaryNeededError
from tuffy_tui.agent.compaction.recent_files import with_recent_files
from tuffy_tui.agent.compaction.summary_call import summariser_for
from tuffy_tui.agent.history.summary_cache import EarlySummary
from tuffy_tui.agent.model.request_builder import RequestBuilder
from tuffy_tui.context.plan import Planner
from tuffy_tui.context.summary import for_another_model, summarise, too_old_to_read
from tuffy_tui.core.entries import Charge, Compaction
from tuffy_tui.core.errors import ServerOverflowError
from tuffy_tui.core.events import Compacted, Emit, Notice, Progress, Summarising
from tuffy_tui.text.formatting import counted

# Unless the window is larger. It bounds the wait and the cost for an imported chat, or one from a far larger model.
_MOST_TOKENS_READ = 32_000
_MOST_OVERFLOWS = 5  # A server that gives no figure has its window found by halving.


class Compactor:
    """Clears, summarises or drops old messages.

    `reason` is for the user. In a turn, the live request stays. A dry run asks no model, and raises
    `SummaryNeededError` instead.
    """

    def __init__(self, builder: RequestBuilder, reason: str, emit: Emit, *, within_turn: bool) -> None:
        self.has_asked = False
        self._builder = builder
        self._reason = reason
        self._emit = emit
        self._within_turn = within_turn

    async def clear(self, *, down_to: int) -> Compacted | None:
        """Clear old tool results, pictures and passages, if that gets the request `down_to` so many tokens."""
        planner = self._planner()
        cleared = await planner.clearing(spares_recent=True)
        has_cleared = cleared.results_cleared or cleared.pictures_cleared or cleared.passages_cleared
        is_enough = has_cleared and await planner.size(cleared) <= down_to
        return await self._record(planner, cleared, "clear") if is_enough else None

    async def fall_back(self) -> Compacted | None:
        """Make the request fit without a summary."""
        planner = self._planner()
        return await self._record(planner, await planner.fallback(), "fallback")

    async def summarise(self, *, least_gain: int = 0, focus: str = "") -> Compacted | None:
        """Summarise the older messages, unless fewer than `least_gain` tokens would leave."""
        planner = self._planner()
        cut = await planner.summary_cut()
        before, plan = await planner.size(planner.state), planner.leaving_at(cut, planner.state)
        summary_size = before - await planner.size(replace(planner.state, summary=""))
        is_oversized = summary_size > 2 * self._builder.budget.summary_with_frame + self._builder.budget.files
        is_rewrite = (focus and planner.state.summary) or is_oversized
        if not is_rewrite and (not plan.messages or before - await planner.size(plan) < least_gain):
            return None
        early, early_cut = (None, 0) if focus else await self._usable_early_summary(planner, cut)
        if self._builder.is_dry_run and not (early and early.is_whole):
            raise SummaryNeededError(is_begun=bool(early))
        plan = planner.leaving_at(early_cut, planner.state) if early else plan
        self.has_asked, shown = True, Summarising(plan.messages, before)
        self._emit(shown)
        try:
            if early and not early.is_whole:
                self._emit(Progress("summarising"))
                await early_summary.write(
                    early, self._builder, lambda text: self._emit(replace(shown, summary=text)), is_background=False
                )
            if early:
                await self._builder.history.add(Charge(early.usage, 0.0), emit=self._emit)
            plan = replace(plan, summary=early.text) if early else await self._plan_with_summary(shown, focus)
            plan = await with_recent_files(self._builder, plan, planner.size)
            compacted = await self._record(planner, plan, "summarise", must_shrink=not (focus and is_rewrite))
        except BaseException:
            self._emit(replace(shown, summary=None))
            raise
        if not self._builder.is_dry_run:  # After a revert, it is another that is wanted.
            self._builder.history.early_summary.summary = EarlySummary()
        if not compacted:
            self._emit(replace(shown, summary=None))
            self._emit(Notice("The summary was no shorter than what it would replace."))
        return compacted

    def _planner(self) -> Planner:
        builder = self._builder
        return Planner(
            builder.history.entries.plus(),
            builder.after,
            builder.count,
            builder.budget,
            within_turn=self._within_turn,
        )

    async def _usable_early_summary(self, planner: Planner, cut: int) -> tuple[EarlySummary | None, int]:
        """The early summary and its cut, if that makes room enough. All that came after it has to stay."""
        builder, budget = self._builder, self._builder.budget
        early = await builder.history.early_summary.load(builder.history.info.id)
        covered = early.messages_covered(planner.state, planner.said)
        if not (covered and (early.is_whole or await early_summary.can_go_on(early, builder))):
            return None, 0
        if not self._within_turn:
            return (early, cut) if covered >= cut else (None, 0)
        # Once a later turn is there to be kept, the cut stays put, and so does what was read ahead.
        cut = covered if planner.live > covered else min(cut, covered)
        size = await planner.size(planner.leaving_at(cut, replace(planner.state, summary=early.text or "…")))
        to_come = 0 if early.is_whole else budget.summary - early.tokens
        has_all = planner.live == covered and planner.live == len(planner.said) - 1
        return (early, cut) if has_all or size + to_come <= (budget.compacts_at or 0) else (None, 0)

    async def _plan_with_summary(self, shown: Summarising, focus: str) -> Compaction:
        """Get a summary. If a server finds the request too long, more leaves, and in smaller pieces."""
        chat, overflows = self._builder, 0
        writer = await chat.for_helper(chat.config.settings.compaction.summariser, self._emit)
        while True:
            planner = self._planner()
            cut, whole = await planner.summary_cut(), chat.conversation(chat.due_setup())
            past = whole.with_only(whole.said[: planner.live if cut <= planner.live else None])
            summariser = summariser_for(
                writer, chat.budget.summary, self._emit, lambda text: self._emit(replace(shown, summary=text))
            )
            unread = await too_old_to_read(past, cut, chat.count, max(chat.budget.window, _MOST_TOKENS_READ))
            past = past.with_only(past.said[unread:])
            try:
                summary = await summarise(
                    past if writer is chat else for_another_model(past), cut - unread, focus, summariser
                )
            except ServerOverflowError:
                if (overflows := overflows + 1) > _MOST_OVERFLOWS:
                    raise
            else:
                if unread:
                    text = f"The chat is very long, so the summary leaves out its first {counted(unread, 'message')}."
                    self._emit(Notice(text, "They stay in the transcript, and can still be recalled."))
                return planner.leaving_at(cut, replace(planner.state, summary=summary))

    async def _record(
        self, planner: Planner, plan: Compaction, tier: str, *, must_shrink: bool = True
    ) -> Compacted | None:
        builder = self._builder
        before, after = await builder.count(builder.conversation(builder.due_setup())), await planner.size(plan)
        if plan == planner.state or (must_shrink and after >= before):
            return None
        done = replace(plan, tier=tier, reason=self._reason, tokens_before=before, tokens_after=after)
        # With memory off, the recall tool joins when something first leaves, while the cache is broken anyway.
        await builder.history.add(*(builder.due_setup(done) if self._within_turn else ()), done, emit=self._emit)
        files = tuple(file.path for file in done.files) if tier == "summarise" else ()
        cleared = done.results_cleared, files, done.pictures_cleared, done.passages_cleared
        self._emit(compacted := Compacted(tier, before, after, done.messages, done.summary, self._reason, *cleared))
        return compacted
