"""Running a compaction: asking for the summary, showing it as it comes, and recording it if it helps."""

from contextlib import aclosing
from dataclasses import replace

from tuffy_tui.agent.exchange import Exchange
from tuffy_tui.context.compaction import choose_leaving, summarise, without_loose_end
from tuffy_tui.context.conversation import Conversation
from tuffy_tui.core.entries import Compaction
from tuffy_tui.core.errors import ProviderError
from tuffy_tui.core.events import Compacted, Emit, Notice, Progress, Summarising
from tuffy_tui.core.messages import Sampling
from tuffy_tui.providers.base import Finish, Piece, Reading

_TEMPERATURE = 0.2
_REASONING_ALLOWANCE = 2048  # Some models cannot be told not to think.


class Compactor:
    def __init__(self, exchange: Exchange, emit: Emit) -> None:
        self._exchange = exchange
        self._budget = exchange.budget
        self._emit = emit
        self._shown = Summarising(0, 0)

    async def run(self, *, within_turn: bool) -> Compacted | None:
        """Within a turn the newest message is the live request, and stays. `None` if nothing was changed."""
        exchange, live = self._exchange, int(within_turn)
        setup = exchange.due_setup()
        whole = exchange.conversation(setup)
        before = await exchange.count(whole)
        leaving = await choose_leaving(whole, live, self._budget, exchange.count)
        freed = before - await exchange.count(whole.with_only(whole.said[leaving:]))
        is_needless = within_turn and freed <= self._budget.summary and before <= self._budget.largest_request
        is_repeat = any(isinstance(entry.body, Compaction) for entry in exchange.journal.entries[-1:])
        if not leaving or is_needless or is_repeat:
            if not within_turn:
                self._emit(Notice("There is nothing new to summarise."))
            return None
        self._shown = Summarising(leaving, before)
        self._emit(self._shown)
        try:
            past = whole.with_only(whole.said[: len(whole.said) - live])
            summary = await summarise(past, leaving, self._budget, exchange.count, self._ask)
            compaction = Compaction(summary, whole.said[leaving - 1].entry, leaving, before, 0)
            after = await exchange.count(exchange.conversation([*setup, compaction]))
        except BaseException:
            self._emit(replace(self._shown, summary=None))
            raise
        if after >= before:
            self._emit(replace(self._shown, summary=None))
            self._emit(Notice("The summary was no shorter than what it would replace."))
            return None
        compacted = Compacted(compaction.tier, before, after, leaving, summary)
        await exchange.journal.add(replace(compaction, tokens_after=after), emit=self._emit)
        self._emit(compacted)
        return compacted

    async def _ask(self, conversation: Conversation) -> str:
        room = self._budget.window - await self._exchange.count(conversation)
        # A server may refuse a temperature that the user has not set.
        temperature = _TEMPERATURE if self._exchange.provider.is_local else None
        sampling = Sampling(temperature, max_tokens=min(room, self._budget.summary + _REASONING_ALLOWANCE))
        request = replace(conversation.request(), sampling=sampling, think=False)
        summary, reasoned, is_whole = "", 0, False
        self._emit(Progress("summarising"))
        async with aclosing(self._exchange.stream(request)) as chunks:
            async for chunk in chunks:
                match chunk:
                    case Reading(read, total, cached) if read < total:
                        self._emit(Progress("reading", "the chat", read - cached, total - cached))
                    case Reading():
                        self._emit(Progress("summarising"))
                    case Piece(is_reasoning=True):
                        reasoned = chunk.tokens
                    case Piece() if chunk.tokens - reasoned > self._budget.summary:
                        # A server may send more in one piece than the whole summary may hold.
                        summary = summary or chunk.text[: len(chunk.text) * self._budget.summary // chunk.tokens]
                        break
                    case Piece():
                        summary += chunk.text
                        self._emit(replace(self._shown, summary=summary))
                    case Finish():
                        is_whole = chunk.stop == "end"
        if not summary.strip():
            raise ProviderError("The model wrote an empty summary.", "Try /compact again, or pick another model.")
        return (summary if is_whole else without_loose_end(summary)).strip()
