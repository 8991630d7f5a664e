"""Choosing the mildest compaction that makes a turn's next request fit the window."""

from tuffy_tui.agent.compaction.compactor import Compactor
from tuffy_tui.agent.model.images import check_pictures, review_pictures
from tuffy_tui.agent.model.request_builder import RequestBuilder
from tuffy_tui.context.conversation import Conversation
from tuffy_tui.context.state import pinned
from tuffy_tui.core.errors import ChildDiedError, ContextOverflowError, LimitReachedError, TuffyError
from tuffy_tui.core.events import Emit, Notice
from tuffy_tui.text.formatting import counted


async def check_message_fits(builder: RequestBuilder, conversation: Conversation) -> None:
    """Raise, and say what is too big, if no compaction could make room for the newest message."""
    await check_pictures(builder, conversation)
    budget = builder.budget
    if await builder.count(conversation) <= budget.largest_request:
        return
    earlier = conversation.with_only(conversation.said[:-1]).with_entries(pinned(builder.history.entries))
    system, fixed = await builder.count(conversation.bare), await builder.count(earlier)
    size = await builder.count(earlier.with_only([*earlier.said, conversation.said[-1]])) - fixed
    if size <= (room := max(0, size + await builder.room_left(conversation))):
        return
    about, window = "" if builder.provider.is_local else "about ", f"a window of {budget.window:,}"
    if fixed - system > size:
        cause = f"The pinned messages take {about}{fixed - system:,} tokens, which leaves no room in {window}."
        raise ContextOverflowError(cause, "Unpin some with /pin list, or use a larger --context. Nothing was sent.")
    if system > budget.window // 2 and system > size:
        cause = f"The system prompt and tools take {about}{system:,} tokens, which leaves no room in {window}."
        remedy = "Shorten the system prompt, switch tools off, or use a larger --context. Nothing was sent."
        raise ContextOverflowError(cause, remedy)
    less = "Attach fewer pictures, lower max_side under [vision]" if conversation.said[-1].message.images else ""
    raise ContextOverflowError(
        f"This message has {about}{counted(size, 'token')}, and {window} has room for {room:,}.",
        f"{less or 'Shorten it, send it in parts'}, or use a larger --context. Nothing was sent.",
    )


class CompactionPolicy:
    """Compacts when a threshold is passed.

    Once it `has_given_up` on summaries, it asks for none until that is reset.
    """

    def __init__(self, builder: RequestBuilder, emit: Emit) -> None:
        self.has_given_up = False
        self._has_warned = False
        self._builder = builder
        self._emit = emit

    async def make_room(self, *, after_overflow: bool = False) -> None:
        if not self._builder.is_dry_run:
            await review_pictures(self._builder, self._emit)
        budget, tokens = self._builder.budget, await self._tokens()
        thresholds = (budget.clears_at, budget.compacts_at, budget.evicts_at, budget.largest_request)
        if not after_overflow and all(each is None or tokens <= each for each in thresholds):
            return
        reason = "the server refused its size" if after_overflow else f"{tokens / budget.window:.0%} full"
        compactor = Compactor(self._builder, reason, self._emit, within_turn=True)

        def is_past(threshold: int | None) -> bool:
            return threshold is not None and (after_overflow or tokens > threshold)

        # If a summary is due anyway, clearing first would only take the chat out of the summariser's cache.
        enough = min(tokens - budget.worthwhile, self._aim() if is_past(budget.compacts_at) else tokens)
        if is_past(budget.clears_at) and await compactor.clear(down_to=enough):
            return
        if is_past(budget.compacts_at) and not self.has_given_up:
            is_forced = after_overflow or tokens > budget.largest_request
            if await self.summarise(compactor, least_gain=0 if is_forced else budget.worthwhile):
                tokens, after_overflow = await self._tokens(), False
                await self._warn_if_crowded(tokens)
                if tokens <= budget.largest_request:
                    return
        budget = self._builder.budget  # The summariser's server may have shown it to be smaller.
        if is_past(budget.evicts_at) and (
            self.has_given_up or not budget.compacts_at or tokens > budget.largest_request
        ):
            why = f"{reason}, and {'summarising did not help' if budget.compacts_at else 'summaries are off'}"
            await Compactor(self._builder, why, self._emit, within_turn=True).fall_back()
        if (tokens := await self._tokens()) > budget.largest_request:
            cause = f"The chat has {tokens:,} tokens, which leaves no room to reply in a window of {budget.window:,}."
            raise ContextOverflowError(cause, "Use /compact or /new, or pick a model with a larger context.")

    async def summarise(self, compactor: Compactor, *, least_gain: int) -> bool:
        try:
            is_done = bool(await compactor.summarise(least_gain=least_gain))
        except (ChildDiedError, LimitReachedError):
            raise
        except TuffyError as error:
            self._emit(Notice(f"Summarising failed. {error.cause}", error.remedy, "warning"))
            is_done = False
        self.has_given_up = compactor.has_asked and not is_done
        return is_done

    async def _warn_if_crowded(self, tokens: int) -> None:
        builder, budget = self._builder, self._builder.budget
        if tokens <= (budget.compacts_at or 0) - budget.worthwhile or self._has_warned:
            return
        fixed = await builder.count(builder.conversation().with_entries(pinned(builder.history.entries)))
        if fixed > budget.window // 2:
            self._has_warned = True
            share = f"{fixed / budget.window:.0%}"
            text = f"The system prompt, tools and pins take {share} of the window, so summaries will be frequent."
            self._emit(
                Notice(text, "/context shows them. Shorten or unpin some, or use a larger --context.", "warning")
            )

    def _aim(self) -> int:
        """The size at which a clearing spares a summary. The newest passages go at the next one, and do not count."""
        builder, budget = self._builder, self._builder.budget
        if not any(said.passages for said in builder.conversation().said[-1:]):
            return budget.aim
        return min(budget.aim + budget.passages(is_local=builder.provider.is_local), budget.compacts_at or budget.aim)

    async def _tokens(self) -> int:
        return await self._builder.count(self._builder.conversation())
