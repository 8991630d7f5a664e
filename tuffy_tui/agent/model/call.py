"""One request to a model, with its retries, the spending cap and the dump for `--debug`."""

import asyncio
import json
import os
import time
from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing, suppress
from dataclasses import replace

from tuffy_tui.agent.model.images import without, without_the_refused
from tuffy_tui.agent.model.recorder import ReplyRecorder
from tuffy_tui.agent.model.request_builder import RequestBuilder
from tuffy_tui.agent.model.retries import Retries
from tuffy_tui.config import chat_settings
from tuffy_tui.context.images import images_of
from tuffy_tui.context.prompts import answer_now
from tuffy_tui.context.state import bodies_of
from tuffy_tui.core.entries import Charge, Reply, Unsigned, new_id
from tuffy_tui.core.errors import (
    ImageRefusedError,
    LimitReachedError,
    StaleReasoningError,
    TransientError,
    TuffyError,
    UsageError,
)
from tuffy_tui.core.events import Emit, Event, Notice, Progress
from tuffy_tui.core.messages import Message, Request, Usage
from tuffy_tui.core.paths import open_private
from tuffy_tui.core.repetition import LoopDetector
from tuffy_tui.core.tokens import Token
from tuffy_tui.providers.base import Calling, EndsReasoning, Finish, NewTokens, Provider, TextChunk
from tuffy_tui.text.formatting import dollars

_MOST_WINDOWS_WRITTEN = 4  # More than one, since both the window and the count may be guesses.


def blank_reply(provider: Provider) -> Reply:
    return Reply(model=provider.name, origin=provider.origin, host=provider.host, cost_usd=0.0)


class ModelCall:
    """Streams one request, and tries again after a failure that allows it. The reply builds up in `recorder`."""

    def __init__(
        self, builder: RequestBuilder, request: Request, tokens: int, emit: Emit, *, may_retry: bool = True
    ) -> None:
        self._builder = builder
        self._provider = provider = builder.provider
        self._request = replace(request, session=builder.history.info.id) if provider.is_local else request
        self._limits = chat_settings.over_preset(builder.config.own, provider.preset).limits  # A helper has none.
        self._emit = emit
        self._may_retry = may_retry
        self._is_hurried = False
        self.on_tokens: Callable[[list[Token]], object] = lambda _: None
        self.recorder = ReplyRecorder(blank_reply(provider), self._expected_usage(tokens), provider.cost)

    def answer_now(self) -> bool:
        """End the model's reasoning. False if it is not reasoning."""
        if not self.recorder.is_reasoning:
            return False
        self._is_hurried = True
        if isinstance(self._provider, EndsReasoning):
            self._provider.end_reasoning()
        return True

    async def events(self, waiting: Progress) -> AsyncGenerator[Event, None]:
        """The reply's deltas and progress. `waiting` is reported at the start of each attempt."""
        limits, recorder = self._limits, self.recorder
        retries = Retries(limits.max_retries if self._may_retry else 0, self._emit)
        if limits.max_cost is not None:
            await self._provider.learn_prices()
        while True:
            recorder.begin_attempt()
            try:
                self._keep_within_cap()
                yield waiting
                await dump(self._builder, self._request)
                loops = None if isinstance(self._provider, EndsReasoning) else LoopDetector(self._request)
                async with aclosing(self._provider.stream(self._request)) as chunks:
                    async for chunk in chunks:
                        if isinstance(chunk, NewTokens):
                            self.on_tokens(chunk.tokens)
                        elif event := recorder.take(chunk):
                            yield event
                        if isinstance(chunk, TextChunk | Calling):
                            self._keep_within_cap()
                            if chunk.tokens > _MOST_WINDOWS_WRITTEN * self._provider.window:
                                recorder.take(Finish("window", replace(recorder.usage, estimated=True)))
                                break
                        if loops and isinstance(chunk, TextChunk) and self._cuts_short(chunk, loops):
                            break
                if recorder.finish:
                    return
            except TuffyError as error:
                recorder.fail_attempt()
                if isinstance(error, TransientError):
                    await retries.wait_out(error)
                elif isinstance(error, StaleReasoningError) and any(each.native for each in self._request.messages):
                    await self._drop_signed_reasoning()
                elif isinstance(error, ImageRefusedError):
                    self._request = await without_the_refused(self._builder, self._request, error, self._emit)
                else:
                    raise

    async def run_aside(self) -> None:
        """Make a request whose reply is not shown and is no part of the chat.

        What it cost is recorded, unless it is a local model's background work.
        """
        try:
            async with aclosing(self.events(Progress("waiting"))) as events:
                async for event in events:
                    if isinstance(event, Notice) or (isinstance(event, Progress) and event.stage == "queued"):
                        self._emit(event)
        finally:
            if not self._request.is_background:
                await self.charge()

    async def charge(self) -> None:
        """Record what was spent, for a request that leaves no reply in the chat."""
        recorder = self.recorder
        await self._provider.learn_prices()
        spent = [Charge(recorder.usage, recorder.cost)] if recorder.usage != Usage() else []
        await self._builder.history.add(*recorder.waste(), *spent, emit=self._emit)

    def _cuts_short(self, piece: TextChunk, loops: LoopDetector) -> bool:
        """Whether to stop a server's stream: it loops, or its reasoning has to end.

        A server cannot be told to close its reasoning, so it is asked again without, and shown what it had.
        """
        recorder, request, is_looping = self.recorder, self._request, loops.is_looping_after(piece.text)
        if not piece.is_reasoning or recorder.reasoning_cut or recorder.text:
            if is_looping:
                recorder.take(Finish("repeating", replace(recorder.usage, estimated=True)))
            return is_looping
        budget = request.sampling.over(self._provider.preset.sampling).reasoning_budget
        reasons = {"asked": self._is_hurried, "budget": budget and piece.tokens >= budget, "repeating": is_looping}
        if why := next((reason for reason, applies in reasons.items() if applies), ""):
            *earlier, last = request.messages
            told = answer_now(recorder.reply().reasoning)
            ending = [last, Message("user", told)] if last.results else [replace(last, text=f"{last.text}\n\n{told}")]
            self._request = replace(request, messages=(*earlier, *ending), think=False, effort=None)
            recorder.cut_reasoning(why)
        return bool(why)

    def _expected_usage(self, tokens: int) -> Usage:
        """A guess at the request's usage. A server that cached the last request will have most of this one."""
        if self._provider.is_local:
            return Usage(tokens)
        replies = bodies_of(Reply, self._builder.history.entries)
        last = next((reply for reply in replies if reply.usage.input_tokens), Reply())
        caches = last.origin == self._provider.origin and (last.usage.cached_tokens or last.usage.cache_write_tokens)
        is_continued = caches and last.usage.input_tokens <= tokens
        return Usage(tokens, last.usage.input_tokens if is_continued else 0, estimated=True)

    def _keep_within_cap(self) -> None:
        provider = self._provider
        if self._builder.config.settings.is_restricted and provider.host and provider.cost(Usage(1, 0, 1)) != 0:
            raise UsageError("Paid models are off, since config.toml may have lost its cap.", "Mend it, then /reload.")
        cap = self._limits.max_cost
        if cap is None or (cost := self.recorder.cost) == 0:
            return
        spent = self._builder.history.totals.known_cost_usd + sum(each.cost_usd or 0 for each in self.recorder.waste())
        if spent + (cost or 0) > cap:
            shown = dollars(cap) if cap >= 0.0001 else f"${cap:f}"
            raise LimitReachedError(
                f"Going on would take this chat past its spending cap of {shown}.",
                "Raise --max-cost or max_cost, switch to a local model, or start a new chat.",
            )

    async def _drop_signed_reasoning(self) -> None:
        """Leave out signed reasoning from now on.

        A signature can be bound to a key, or to all that came before it, so a compaction may void it.
        """
        messages = (replace(message, native="", reasoning="") for message in self._request.messages)
        self._request = replace(self._request, messages=tuple(messages))
        await self._builder.history.add(Unsigned(self._provider.origin), emit=self._emit)
        self._emit(Notice(f"{self._provider.name} no longer accepts its earlier reasoning, so it goes on without it."))


async def dump(builder: RequestBuilder, request: Request) -> None:
    """Write the request to a file for `--debug`, before it is sent."""
    if not builder.config.launch.debug:
        return
    name = f"{time.strftime('%Y%m%d-%H%M%S')}-{new_id()}.json"
    record = {"session": builder.history.info.id, "model": builder.provider.id}
    captured = (image.digest for _, image in images_of(request.messages) if image.is_captured)
    request = without(request, captured)  # Those never reach the disk.

    def write() -> None:
        descriptor = open_private(builder.config.paths.logs / "requests" / name, os.O_WRONLY)
        with os.fdopen(descriptor, "w", encoding="utf-8", errors="replace") as file:
            json.dump(record | builder.provider.as_sent(request), file, ensure_ascii=False, indent=2)

    with suppress(OSError):
        await asyncio.to_thread(write)
