"""One turn: save the prompt, make room, stream the reply, and record how it ended."""

import asyncio
import time
from contextlib import aclosing
from dataclasses import replace

from tuffy_tui.agent.compactor import Compactor
from tuffy_tui.agent.exchange import Exchange
from tuffy_tui.agent.journal import Journal
from tuffy_tui.agent.recorder import ReplyRecorder
from tuffy_tui.agent.runtime import Runtime
from tuffy_tui.context.conversation import Conversation
from tuffy_tui.core.crashes import report_bug
from tuffy_tui.core.entries import Entry, Reply, Verdict
from tuffy_tui.core.errors import (
    ChildDiedError,
    ContextOverflowError,
    NoModelError,
    OutOfMemoryError,
    ProviderError,
    TuffyError,
    UsageError,
)
from tuffy_tui.core.events import Emit, Notice, Progress, Result
from tuffy_tui.core.messages import Usage

_SECONDS_BETWEEN_SAVES = 0.4


class Turn:
    def __init__(self, runtime: Runtime, journal: Journal, text: str, emit: Emit) -> None:
        self.recorder: ReplyRecorder | None = None
        self._runtime = runtime
        self._journal = journal
        self._text = text
        self._emit = emit
        self._started = time.monotonic()
        self._blank = Reply()
        self._summary_failure: TuffyError | None = None
        self._is_accepted = False
        self._pending: Entry | None = None

    async def accept(self) -> Exchange:
        """Put the prompt on disk, unless no request could ever hold it."""
        if not self._text.strip():
            raise UsageError("The message is empty.", "Write something to send.")
        provider = await self._runtime.slot.ready(self._emit)
        self._blank = Reply(model=provider.name, origin=provider.preset.origin)
        exchange = Exchange(self._runtime, self._journal, provider)
        additions = exchange.additions_for(self._text)
        await self._check_size(exchange, exchange.conversation(additions))
        self._is_accepted = True
        self._journal.use_model(provider.id)
        await self._journal.add(*additions, emit=self._emit)
        return exchange

    async def make_room(self, exchange: Exchange) -> None:
        threshold = exchange.budget.compacts_at
        if threshold is None or await exchange.count(exchange.conversation()) <= threshold:
            return
        try:
            await Compactor(exchange, self._emit).run(within_turn=True)
        except ChildDiedError:
            raise
        except TuffyError as error:
            self._summary_failure = error
            self._emit(
                Notice(f"Summarising failed, so the history is unchanged. {error.cause}", error.remedy, "warning")
            )

    async def answer(self, exchange: Exchange) -> None:
        conversation, provider = exchange.conversation(), exchange.provider
        tokens = await exchange.count(conversation)
        if tokens > exchange.budget.largest_request:
            cause = f"The chat has {tokens:,} tokens, which leaves no room to reply in a window of {provider.window:,}."
            if self._summary_failure:
                remedy = "Send the message again to retry that, pick another model, or start afresh with /new."
                raise ProviderError(f"{cause} Summarising it failed.", remedy)
            raise ContextOverflowError(cause, "Use /compact or /new, or pick a model with a larger context.")
        recorder = self.recorder = ReplyRecorder(self._blank, Usage(tokens, estimated=not provider.is_local))
        pending = self._pending = Entry(Reply(), self._journal.leaf)
        saver = asyncio.create_task(self._keep_saving(recorder, pending))
        self._emit(Progress("waiting", provider.name))
        try:
            async with aclosing(exchange.stream(conversation.request())) as chunks:
                async for chunk in chunks:
                    if event := recorder.take(chunk):
                        self._emit(event)
        finally:
            saver.cancel()

    async def conclude(self, error: BaseException | None) -> Result:
        """Record the turn's end, whatever it was. `error` is what stopped it early."""
        if isinstance(error, Exception) and not isinstance(error, TuffyError):
            error = await asyncio.to_thread(report_bug, error, self._runtime.paths)
        reply = _ended(self.recorder, self.recorder.reply() if self.recorder else self._blank, error)
        reply = replace(reply, seconds=round(time.monotonic() - self._started, 3))
        recorder, self.recorder = self.recorder, None
        if self._is_accepted:
            entry = self._pending or Entry(reply, self._journal.leaf)
            await self._journal.seal(replace(entry, body=reply, created=time.time()), self._emit)
        is_about_the_model = recorder is not None or not isinstance(
            error, UsageError | NoModelError | ContextOverflowError | asyncio.CancelledError
        )
        provider = self._runtime.slot.provider
        return Result(
            session=self._journal.info.id if self._journal.entries else "",
            outcome=reply.outcome,
            text=reply.text,
            stop_reason=recorder.stop if recorder else None,
            usage=reply.usage,
            cost_usd=0.0 if provider and provider.is_local else None,
            model=reply.model,
            error=reply.problem,
            remedy=reply.remedy,
            health=_verdict(reply, error) if is_about_the_model else None,
            seconds=reply.seconds,
            first_token_seconds=reply.first_token_seconds,
        )

    async def _keep_saving(self, recorder: ReplyRecorder, pending: Entry) -> None:
        saved = None
        while True:
            started = time.monotonic()
            if recorder.pieces != saved:
                saved = recorder.pieces
                await self._journal.save_pending(replace(pending, body=recorder.reply(), created=time.time()))
            await asyncio.sleep(_SECONDS_BETWEEN_SAVES - (time.monotonic() - started))

    @staticmethod
    async def _check_size(exchange: Exchange, conversation: Conversation) -> None:
        budget = exchange.budget
        if await exchange.count(conversation) <= budget.largest_request:
            return
        system = await exchange.count(Conversation(conversation.setup))
        size = await exchange.count(Conversation(conversation.setup, "", conversation.said[-1:])) - system
        has_history = conversation.summary or len(conversation.said) > 1
        room = max(0, budget.largest_request - system - (budget.summary_with_frame if has_history else 0))
        if size > room:
            about = "" if exchange.provider.is_local else "about "
            raise ContextOverflowError(
                f"This message has {about}{size:,} tokens, and a window of {budget.window:,} has room for {room:,}.",
                "Shorten it, send it in parts, or use a larger --context. Nothing was sent.",
            )


def _ended(recorder: ReplyRecorder | None, reply: Reply, error: BaseException | None) -> Reply:
    if isinstance(error, TuffyError):
        return replace(reply, outcome="failed", problem=error.cause, remedy=error.remedy)
    if isinstance(error, asyncio.CancelledError):
        return replace(reply, outcome="interrupted")
    has_answer = bool(reply.text.strip())
    if recorder and recorder.stop != "end":
        limit = "The context window filled up" if recorder.stop == "window" else "The limit on output was reached"
        if has_answer:
            setting = "--context" if recorder.stop == "window" else "--max-tokens"
            remedy = f'Send "continue" in this chat for more, or raise {setting}.'
            return replace(reply, outcome="limit", problem=f"{limit}.", remedy=remedy)
        remedy = 'Send "continue" to try again, after /compact or with a higher max_tokens.'
        return replace(reply, outcome="limit", problem=f"{limit} before any answer was written.", remedy=remedy)
    if not has_answer:
        remedy = "Send the message again, or pick another model."
        return replace(reply, outcome="failed", problem="The model gave an empty answer.", remedy=remedy)
    return reply


def _verdict(reply: Reply, error: BaseException | None) -> Verdict:
    if reply.outcome == "interrupted":
        return "interrupted"
    if error:
        return "out_of_memory" if isinstance(error, OutOfMemoryError) else "provider"
    return "ok" if reply.text.strip() else "empty"
