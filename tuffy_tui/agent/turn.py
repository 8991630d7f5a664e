"""One turn: save the prompt, ask the model and run its calls until it answers, and record how that ended."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from contextlib import aclosing
from dataclasses import replace

from tuffy_tui.agent.asking import Asking, blank_reply
from tuffy_tui.agent.consent import require_consent
from tuffy_tui.agent.endings import ended, verdict
from tuffy_tui.agent.exchange import Exchange
from tuffy_tui.agent.journal import Journal
from tuffy_tui.agent.ledger import totals_of
from tuffy_tui.agent.recorder import ReplyRecorder
from tuffy_tui.agent.room import RoomMaker, check_message_fits
from tuffy_tui.agent.runtime import Runtime
from tuffy_tui.core.crashes import report_bug
from tuffy_tui.core.entries import Body, Entry, Reply, Retried, new_id
from tuffy_tui.core.errors import LimitReachedError, ServerOverflowError, TuffyError, UsageError
from tuffy_tui.core.events import Emit, Notice, Progress, Result
from tuffy_tui.core.messages import StopReason, ToolResult

_SECONDS_BETWEEN_SAVES = 0.4
_MOST_TOOL_ROUNDS = 50
_CUT_OFF = "The reply was cut off, so this call was not run."


class Turn:
    def __init__(self, runtime: Runtime, journal: Journal, text: str | None, emit: Emit) -> None:
        """With no `text`, the last question is asked again."""
        self.recorder: ReplyRecorder | None = None
        self._runtime = runtime
        self._journal = journal
        self._text = text
        self._emit = emit
        self._started = time.monotonic()
        self._blank = Reply(cost_usd=0.0)
        self._first_entry: int | None = None
        self._reply_id = new_id()
        self._stop: StopReason | None = None
        self._was_asked = False

    async def run(self, on_resized: Callable[[], Awaitable[None]]) -> None:
        exchange = await self._accept()
        room = RoomMaker(exchange, self._emit)
        for _ in range(_MOST_TOOL_ROUNDS):
            await room.make_room()
            await on_resized()
            try:
                reply = await self._ask(exchange)
            except ServerOverflowError as overflow:
                self._tell_of(overflow, exchange)
                await room.make_room(after_overflow=True)
                await on_resized()
                reply = await self._ask(exchange)
            if not reply.calls:
                return
            await self._run_calls(reply)
            if self._stop != "end":
                return
        limit = LimitReachedError(
            f"The model called tools {_MOST_TOOL_ROUNDS} times in a row.", 'Send "continue" for more.'
        )
        limit.limit = "max_tool_rounds"
        raise limit

    async def conclude(self, error: BaseException | None) -> Result:
        """Record the turn's end, whatever it was. `error` is what stopped it early."""
        journal, provider = self._journal, self._runtime.slot.provider
        if isinstance(error, Exception) and not isinstance(error, TuffyError):
            error = await asyncio.to_thread(report_bug, error, self._runtime.paths)
        seconds = round(time.monotonic() - self._started, 3)
        if provider and self.recorder:
            await provider.learn_prices()
        reply = self.recorder.reply() if self.recorder else self._blank
        if reply.calls:  # Stopped before any of them could run.
            reply = replace(reply, calls=(), native="")
        reply = replace(ended(reply, self._stop, error), seconds=seconds)
        if self._first_entry is not None:
            await self._seal(reply)
        spent = totals_of(journal.entries[self._first_entry :] if self._first_entry is not None else ())
        return Result(
            session=journal.info.id if journal.has_begun else "",
            outcome=reply.outcome,
            text=reply.text,
            stop_reason=error.limit if isinstance(error, LimitReachedError) else None if error else self._stop,
            usage=spent.usage,
            cost_usd=spent.cost_usd,
            model=reply.model,
            error=reply.problem,
            remedy=reply.remedy,
            health=verdict(reply, error, was_asked=self._was_asked),
            seconds=reply.seconds,
            first_token_seconds=reply.first_token_seconds,
            totals=replace(journal.totals, max_cost=provider.preset.limits.max_cost if provider else None),
        )

    async def _accept(self) -> Exchange:
        """Put the prompt on disk, unless no request could ever hold it."""
        if self._text is not None and not self._text.strip():
            raise UsageError("The message is empty.", "Write something to send.")
        provider = await self._runtime.slot.ready(self._emit)
        self._blank = blank_reply(provider)
        exchange = Exchange(self._runtime, self._journal, provider)
        if self._text is None:
            additions = self._additions_for_a_retry(exchange)
        else:
            additions = exchange.additions_for(self._text)
            await check_message_fits(exchange, exchange.conversation(additions))
        await require_consent(self._journal, provider, self._runtime.confirm, self._emit)
        self._first_entry = len(self._journal.entries)
        self._journal.use_model(provider.id)
        await self._journal.add(*additions, emit=self._emit)
        return exchange

    @staticmethod
    def _additions_for_a_retry(exchange: Exchange) -> list[Body]:
        additions = [*exchange.additions_for("")[:-1], Retried()]
        said = exchange.conversation(additions).said
        if not said or said[-1].message.role == "assistant":
            raise UsageError("There is nothing to try again.", "Send a message.")
        return additions

    async def _ask(self, exchange: Exchange) -> Reply:
        request, provider = exchange.conversation().request(), exchange.provider
        asking = Asking(exchange, request, await provider.count(request), self._emit)
        self.recorder, self._stop, self._was_asked = asking.recorder, None, True
        saver = asyncio.create_task(self._keep_saving(asking.recorder))
        try:
            async with aclosing(asking.events(Progress("waiting", provider.name))) as events:
                async for event in events:
                    self._emit(event)
        finally:
            saver.cancel()
        assert asking.recorder.finish
        self._stop = asking.recorder.finish.stop
        await provider.learn_prices()
        return asking.recorder.reply()

    def _tell_of(self, overflow: ServerOverflowError, exchange: Exchange) -> None:
        if self.recorder and self.recorder.changes:
            raise overflow  # It came in mid-reply, and what was written is worth more than a fresh start.
        self.recorder, window = None, f"{exchange.budget.window:,} tokens"
        learnt = f"Its window is {window}" if overflow.window else f"Its window is taken to be {window}"
        self._emit(Notice(f"The server found the request too long. {learnt}.", "", "warning"))

    async def _run_calls(self, reply: Reply) -> None:
        """The step is on disk before its calls run, and each result as it comes, so that none runs twice."""
        await self._seal(reply)
        for call in reply.calls:
            if self._stop == "end":
                result = await self._runtime.toolbox.run(call)
            else:
                result = ToolResult(call.id, call.name, _CUT_OFF, "cut_off")
            await self._journal.add(result, emit=self._emit)

    async def _seal(self, reply: Reply) -> None:
        recorder, reply_id = self.recorder, self._reply_id
        self.recorder, self._reply_id = None, new_id()
        await self._journal.seal(reply_id, reply, recorder.waste() if recorder else (), self._emit)

    async def _keep_saving(self, recorder: ReplyRecorder) -> None:
        saved = None
        while True:
            started = time.monotonic()
            if recorder.changes != saved:
                saved = recorder.changes
                await self._journal.save_pending(Entry(recorder.reply(), self._journal.leaf, self._reply_id))
            await asyncio.sleep(_SECONDS_BETWEEN_SAVES - (time.monotonic() - started))
