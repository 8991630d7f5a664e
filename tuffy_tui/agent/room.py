"""Seeing to it that a turn's next request fits the window."""

from dataclasses import replace

from tuffy_tui.agent.compactor import Compactor
from tuffy_tui.agent.exchange import Exchange
from tuffy_tui.context.conversation import Conversation
from tuffy_tui.core.errors import ChildDiedError, ContextOverflowError, LimitReachedError, ProviderError, TuffyError
from tuffy_tui.core.events import Emit, Notice


async def check_message_fits(exchange: Exchange, conversation: Conversation) -> None:
    """Raises if no compaction could make room for the newest message."""
    budget = exchange.budget
    if await exchange.count(conversation) <= budget.largest_request:
        return
    bare = replace(conversation, summary="")
    system = await exchange.count(bare.with_only(()))
    size = await exchange.count(bare.with_only(conversation.said[-1:])) - system
    has_history = conversation.summary or len(conversation.said) > 1
    room = max(0, budget.largest_request - system - (budget.summary_with_frame if has_history else 0))
    if size > room:
        about = "" if exchange.provider.is_local else "about "
        raise ContextOverflowError(
            f"This message has {about}{size:,} tokens, and a window of {budget.window:,} has room for {room:,}.",
            "Shorten it, send it in parts, or use a larger --context. Nothing was sent.",
        )


class RoomMaker:
    """For one turn, within which a compaction that has failed is not tried again."""

    def __init__(self, exchange: Exchange, emit: Emit) -> None:
        self._exchange = exchange
        self._emit = emit
        self._has_failed = False

    async def make_room(self, *, after_overflow: bool = False) -> None:
        exchange, threshold = self._exchange, self._exchange.budget.compacts_at
        is_due = threshold is not None and (after_overflow or await exchange.count(exchange.conversation()) > threshold)
        if is_due and not self._has_failed:
            await self._compact(after_overflow)
        tokens, budget = await exchange.count(exchange.conversation()), exchange.budget
        if tokens > budget.largest_request:
            cause = f"The chat has {tokens:,} tokens, which leaves no room to reply in a window of {budget.window:,}."
            if self._has_failed:
                remedy = "Try again, pick another model, or start afresh with /new."
                raise ProviderError(f"{cause} Summarising it failed.", remedy)
            raise ContextOverflowError(cause, "Use /compact or /new, or pick a model with a larger context.")

    async def _compact(self, is_forced: bool) -> None:
        try:
            await Compactor(self._exchange, self._emit).run(within_turn=True, is_forced=is_forced)
        except (ChildDiedError, LimitReachedError):
            raise
        except TuffyError as error:
            self._has_failed = True
            text = f"Summarising failed, so the history is unchanged. {error.cause}"
            self._emit(Notice(text, error.remedy, "warning"))
