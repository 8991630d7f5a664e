"""Running a compaction: asking for the summary, showing it as it comes, and recording it if it helps."""

from contextlib import aclosing
from dataclasses import replace

from tuffy_tui.agent.asking import Asking
from tuffy_tui.agent.exchange import Exchange
from tuffy_tui.context.compaction import choose_leaving, live_messages, summarise, without_loose_end
from tuffy_tui.context.conversation import Conversation
from tuffy_tui.core.entries import Body, Compaction
from tuffy_tui.core.errors import ProviderError, ServerOverflowError
from tuffy_tui.core.events import Compacted, Emit, Notice, Progress, ReasoningDelta, Summarising, TextDelta
from tuffy_tui.core.messages import Sampling

_TEMPERATURE = 0.2
_REASONING_ALLOWANCE = 2048  # Some models cannot be told not to think.
_MOST_OVERFLOWS = 5  # A server that gives no figure has its window found by halving.


class Compactor:
    def __init__(self, exchange: Exchange, emit: Emit) -> None:
        self._exchange = exchange
        self._emit = emit
        self._shown = Summarising(0, 0)

    async def run(self, *, within_turn: bool, is_forced: bool = False) -> Compacted | None:
        """Within a turn, the live request and its steps stay. `None` if nothing was changed."""
        exchange, budget = self._exchange, self._exchange.budget
        setup = exchange.due_setup()
        whole = exchange.conversation(setup)
        live = live_messages(whole) if within_turn else 0
        before = await exchange.count(whole)
        leaving = await choose_leaving(whole, live, budget, exchange.count)
        freed = before - await exchange.count(whole.with_only(whole.said[leaving:]))
        is_needless = within_turn and freed <= budget.summary and before <= budget.largest_request
        is_repeat = any(isinstance(entry.body, Compaction) for entry in exchange.journal.entries[-1:])
        if not leaving or ((is_needless or is_repeat) and not is_forced):
            if not within_turn:
                self._emit(Notice("There is nothing new to summarise."))
            return None
        self._shown = Summarising(leaving, before)
        self._emit(self._shown)
        try:
            summary, leaving = await self._summarise(setup, live, leaving)
            compaction = Compaction(summary, whole.said[leaving - 1].entry, leaving, before, 0)
            after = await exchange.count(exchange.conversation([*setup, compaction]))
        except BaseException:
            self._emit(replace(self._shown, summary=None))
            raise
        before = await exchange.count(whole)  # The summary's own usage may have corrected an estimate.
        if after >= before:
            self._emit(replace(self._shown, summary=None))
            self._emit(Notice("The summary was no shorter than what it would replace."))
            return None
        compacted = Compacted(compaction.tier, before, after, leaving, summary)
        await exchange.journal.add(replace(compaction, tokens_before=before, tokens_after=after), emit=self._emit)
        self._emit(compacted)
        return compacted

    async def _summarise(self, setup: list[Body], live: int, leaving: int) -> tuple[str, int]:
        """If a server refuses a request as too long, more has to leave, and in smaller pieces."""
        exchange, overflows = self._exchange, 0
        while True:
            whole = exchange.conversation(setup)
            past = whole.with_only(whole.said[: len(whole.said) - live])
            try:
                return await summarise(past, leaving, exchange.budget, exchange.count, self._ask), leaving
            except ServerOverflowError:
                if (overflows := overflows + 1) > _MOST_OVERFLOWS:
                    raise
                leaving = await choose_leaving(whole, live, exchange.budget, exchange.count)

    async def _ask(self, conversation: Conversation) -> str:
        exchange, most = self._exchange, self._exchange.budget.summary
        tokens = await exchange.count(conversation)
        sampling = Sampling(max_tokens=min(exchange.budget.window - tokens, most + _REASONING_ALLOWANCE))
        request = replace(conversation.request(), sampling=sampling)
        if exchange.provider.is_local:  # A server may refuse these, or drop its cache for them.
            request = replace(request, sampling=replace(sampling, temperature=_TEMPERATURE), think=False)
        asking = Asking(exchange, request, tokens, self._emit)
        try:
            summary = await self._written(asking, most)
        finally:
            await asking.charge()
        if not summary.strip():
            raise ProviderError("The model wrote an empty summary.", "Try /compact again, or pick another model.")
        finish = asking.recorder.finish
        return (summary if finish and finish.stop == "end" else without_loose_end(summary)).strip()

    async def _written(self, asking: Asking, most: int) -> str:
        recorder, reasoned = asking.recorder, 0
        async with aclosing(asking.events(Progress("summarising"))) as events:
            async for event in events:
                written = recorder.usage.output_tokens
                match event:
                    case Progress("reading"):
                        is_read = event.done == event.total
                        self._emit(Progress("summarising") if is_read else replace(event, subject="the chat"))
                    case ReasoningDelta():
                        reasoned = written
                    case TextDelta() if written - reasoned > most:
                        # A server may send more in one piece than the whole summary may hold.
                        return recorder.text[: len(recorder.text) * most // (written - reasoned)]
                    case TextDelta():
                        self._emit(replace(self._shown, summary=recorder.text))
                    case _:
                        self._emit(event)
        return recorder.text
