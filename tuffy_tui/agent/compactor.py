"""Running one compaction of any tier, and recording it if it helps. Until then, nothing has changed."""

from dataclasses import replace

from tuffy_tui.agent.consent import require_consent
from tuffy_tui.agent.exchange import Exchange
from tuffy_tui.agent.recent_files import with_recent_files
from tuffy_tui.agent.summarising import summariser_for
from tuffy_tui.context.plan import Planner
from tuffy_tui.context.summary import for_another_model, summarise
from tuffy_tui.core.entries import Compaction
from tuffy_tui.core.errors import ServerOverflowError
from tuffy_tui.core.events import Compacted, Emit, Notice, Summarising

_MOST_OVERFLOWS = 5  # A server that gives no figure has its window found by halving.


class Compactor:
    """Within a turn, the live request stays. `reason` is for the user."""

    def __init__(self, exchange: Exchange, reason: str, emit: Emit, *, within_turn: bool) -> None:
        self.has_asked = False
        self._exchange = exchange
        self._reason = reason
        self._emit = emit
        self._within_turn = within_turn

    async def clear(self, *, down_to: int) -> Compacted | None:
        planner = self._planner()
        cleared = await planner.clearing(spares_recent=True)
        is_enough = cleared.results_cleared and await planner.size(cleared) <= down_to
        return await self._record(planner, cleared, "clear") if is_enough else None

    async def fall_back(self) -> Compacted | None:
        planner = self._planner()
        return await self._record(planner, await planner.fallback(), "fallback")

    async def summarise(self, *, least_gain: int = 0, focus: str = "") -> Compacted | None:
        """`least_gain` is how many tokens have to leave, the summary aside, for it to be worth asking for."""
        planner = self._planner()
        cut = await planner.summary_cut()
        before, plan = await planner.size(planner.state), planner.leaving_at(cut, planner.state)
        summary_size = before - await planner.size(replace(planner.state, summary=""))
        is_oversized = summary_size > 2 * self._exchange.budget.summary_with_frame + self._exchange.budget.files
        is_rewrite = (focus and planner.state.summary) or is_oversized
        if not is_rewrite and (not plan.messages or before - await planner.size(plan) < least_gain):
            return None
        self.has_asked, shown = True, Summarising(plan.messages, before)
        self._emit(shown)
        try:
            plan = await with_recent_files(self._exchange, await self._summarised(shown, focus), planner.size)
            compacted = await self._record(planner, plan, "summarise", must_shrink=not (focus and is_rewrite))
        except BaseException:
            self._emit(replace(shown, summary=None))
            raise
        if not compacted:
            self._emit(replace(shown, summary=None))
            self._emit(Notice("The summary was no shorter than what it would replace."))
        return compacted

    def _planner(self) -> Planner:
        exchange = self._exchange
        return Planner(
            exchange.journal.entries[:], exchange.after, exchange.count, exchange.budget, within_turn=self._within_turn
        )

    async def _summarised(self, shown: Summarising, focus: str) -> Compaction:
        """If a server refuses a request as too long, more has to leave, and in smaller pieces."""
        chat, runtime, overflows = self._exchange, self._exchange.runtime, 0
        other = await runtime.helper(runtime.settings.compaction.summariser, self._emit)
        if other:
            await require_consent(chat.journal, other, runtime.confirm, self._emit)
        writer = Exchange(runtime, chat.journal, other) if other else chat
        while True:
            planner = self._planner()
            cut, whole = await planner.summary_cut(), chat.conversation(chat.due_setup())
            past = whole.with_only(whole.said[: planner.live if cut <= planner.live else None])
            summariser = summariser_for(
                writer, chat.budget.summary, self._emit, lambda text: self._emit(replace(shown, summary=text))
            )
            try:
                summary = await summarise(for_another_model(past) if other else past, cut, focus, summariser)
            except ServerOverflowError:
                if (overflows := overflows + 1) > _MOST_OVERFLOWS:
                    raise
            else:
                return planner.leaving_at(cut, replace(planner.state, summary=summary))

    async def _record(
        self, planner: Planner, plan: Compaction, tier: str, *, must_shrink: bool = True
    ) -> Compacted | None:
        exchange = self._exchange
        before, after = await exchange.count(exchange.conversation(exchange.due_setup())), await planner.size(plan)
        if plan == planner.state or (must_shrink and after >= before):
            return None
        done = replace(plan, tier=tier, reason=self._reason, tokens_before=before, tokens_after=after)
        # The recall tool joins when something first leaves, while the cache is broken anyway.
        await exchange.journal.add(*(exchange.due_setup(done) if self._within_turn else ()), done, emit=self._emit)
        files = tuple(file.path for file in done.files) if tier == "summarise" else ()
        self._emit(
            compacted := Compacted(
                tier, before, after, done.messages, done.summary, self._reason, done.results_cleared, files
            )
        )
        return compacted
