"""The client of the engine: one child process, here or in the service, with at most one model in it."""

import asyncio
from collections.abc import AsyncGenerator
from contextlib import aclosing
from dataclasses import asdict, dataclass, field
from pathlib import Path

from tuffy_tui.core.errors import ChildDiedError, EngineStoppedError, ImageRefusedError
from tuffy_tui.core.extras import require_llama_cpp
from tuffy_tui.core.messages import Request
from tuffy_tui.engine.channel import Channel
from tuffy_tui.engine.image_registry import ImageRegistry
from tuffy_tui.engine.lock import Claim, ModelLock, Urgency
from tuffy_tui.engine.options import LoadOptions
from tuffy_tui.engine.process import LlamaProcess, start_engine_child
from tuffy_tui.engine.protocol import Json, SnapshotSettings
from tuffy_tui.engine.service.connection import ServiceConnection
from tuffy_tui.text.formatting import without_last_word

__all__ = ["Engine", "PreemptedError"]

_REMEMBERED_COUNTS = 32


class PreemptedError(Exception):
    """Background work was stopped for something more urgent. Nothing went wrong, and it can be asked for again."""


@dataclass
class _ReadAhead:
    """A read-ahead that the child is still running."""

    id: int
    request: Request
    is_whole: bool
    is_abandoned: bool = False
    dependants: list[Claim] = field(default_factory=list)  # The waiting requests that need its current batch.

    def serves(self, wanted: Request) -> bool:
        *earlier, last = self.request.messages
        if list(wanted.messages[: len(earlier)]) != earlier or len(wanted.messages) == len(earlier):
            return False
        settled = last.text if self.is_whole else without_last_word(last.text)
        then = wanted.messages[len(earlier)]
        is_same_chat = self.request.session in ("", wanted.session)  # A chat has no id until its first message.
        if not is_same_chat or (wanted.tools, then.images) != (self.request.tools, last.images):
            return False
        return then.text == settled if self.is_whole else then.text.startswith(settled)


class Engine(LlamaProcess):
    """Sends requests to the child under the model lock. A `chat` argument is any object that identifies one."""

    def __init__(self, child: Channel, lock: ModelLock) -> None:
        super().__init__(child)
        self._lock = lock
        self.images = ImageRegistry(child)
        self._counts: dict[Request, int] = {}
        self._in_cache: tuple[Request, bool] | None = None
        self._reading: _ReadAhead | None = None
        self._latest: tuple[object, int] = (None, 0)
        self.unsaved_chat: object = None  # The chat whose cache may not all be on disk.
        self.window = 0  # The context to keep to, if it is less than the model was loaded with.
        self._background = 0  # The id of the background request that the child is running.
        child.on_taken = self._forget_cache

    @classmethod
    async def start(cls, lock: ModelLock, logs: Path) -> "Engine":
        """Start a child of this process's own."""
        await asyncio.to_thread(require_llama_cpp)
        return cls(await start_engine_child(logs), lock)

    def load(self, options: LoadOptions, snapshots: SnapshotSettings | None = None) -> AsyncGenerator[Json, None]:
        """Yield `{loaded}`, a fraction, and last `{switches_reasoning, reasons_by_default, efforts, is_prompted}`.

        The caller holds the lock.
        """
        return self._child.stream("load", {"options": options._asdict(), "snapshots": snapshots})

    async def share(self, description: Json) -> None:
        """Offer the loaded model to other clients, if it is in the service."""
        if isinstance(self._child, ServiceConnection):
            await self._child.call("describe", description)

    async def generate(self, request: Request, chat: object = None) -> AsyncGenerator[Json, None]:
        """Generate a reply. Yields `{read, total, cached}`, `{text, reasoning, tokens}` and last `{stop, tokens, ...}`.

        The last also has any `calls` and `native`, and `encoded`: how many image tiles the engine has encoded since it
        started. `{encoding}` announces one. `{waiting}` says why it does not have the lock yet. If the request
        `wants_tokens`, a report may bring some as `scored`.
        """
        urgency = (Urgency.IDLE if request.is_aside else Urgency.AHEAD) if request.is_background else Urgency.NOW
        args, encoding = await self._args(request, is_strict=True) | {"window": self.window}, None
        try:
            async with aclosing(self._locked("generate", args, urgency, chat, request)) as reports:
                async for report in reports:
                    encoding = report.get("encoding")
                    yield report
        except (ChildDiedError, ImageRefusedError) as error:
            if encoding and not isinstance(error, EngineStoppedError):  # Or each later message would meet the same end.
                raise self.images.refusal(request, encoding, error) from error
            raise
        finally:
            self._counts = {}  # The model's own spelling of its reply counts from here on.

    def end_reasoning(self, chat: object) -> None:
        """Make the reply that is being written for `chat` stop reasoning and answer."""
        if self._latest[0] is chat:
            self._child.hurry(self._latest[1])

    async def read_ahead(
        self, request: Request, chat: object, *, is_idle: bool, is_whole: bool = False
    ) -> AsyncGenerator[Json, None]:
        """Prefill the part of a request that more typing cannot change, or all of it if the last message `is_whole`.

        Yields `{read, total, cached}`.
        """
        if self._in_cache in ((request, is_whole), (request, True)):
            return
        urgency = Urgency.IDLE if is_idle else Urgency.AHEAD
        args = {"request": await self._args(request), "is_whole": is_whole, "window": self.window}
        async with aclosing(self._locked("read_ahead", args, urgency, chat, request)) as reports:
            async for report in reports:
                if "read" in report:
                    yield report
        self._in_cache = request, is_whole

    async def save(self, chat: object, *, is_idle: bool) -> bool:
        """Write a snapshot. True if all of the cache is now on disk.

        One that is not idle takes no lock. It only copies memory, and a chat that is closing must not wait for others.
        """
        if is_idle:
            async with aclosing(self._locked("save", {}, Urgency.IDLE, chat)) as reports:
                result = [report async for report in reports][-1]
        else:
            self._child.cancel(self._background)
            result = await self._child.call("save", {})
        if self.unsaved_chat is chat:
            self.unsaved_chat = None
        return bool(result.get("is_whole"))

    async def count(self, request: Request) -> int:
        """Count tokens. That needs only the vocabulary, so it waits for neither the lock nor a running reply."""
        counts = self._counts
        tokens = counts.pop(request, None)
        if tokens is None:
            tokens = int((await self._child.call("count", await self._args(request), at_once=True))["tokens"])
        counts[request] = tokens
        if len(counts) > _REMEMBERED_COUNTS:
            del counts[next(iter(counts))]
        return tokens

    async def render(self, request: Request) -> str:
        return str((await self._child.call("render", await self._args(request), at_once=True))["text"])

    def _forget_cache(self) -> None:
        self._in_cache = self.unsaved_chat = None

    async def _args(self, request: Request, *, is_strict: bool = False) -> Json:
        args = asdict(await self.images.with_keys(request, is_strict=is_strict))
        return {name: value for name, value in args.items() if value or name not in ("start", "wants_tokens")}

    async def _locked(
        self, op: str, args: Json, urgency: Urgency, chat: object, request: Request | None = None
    ) -> AsyncGenerator[Json, None]:
        """Run `op` under the model lock.

        An aborted batch is lost, so a read-ahead may finish its batch if all the waiting requests need it.
        """
        sent, reading = 0, None

        def note_sent(id: int) -> None:
            nonlocal sent, reading
            sent, self._latest = id, (chat, id)
            self._background = id if urgency.is_background else 0
            if op == "read_ahead" and request:
                reading = self._reading = _ReadAhead(id, request, args["is_whole"])

        def preempt(to: Claim) -> None:
            self._child.cancel(sent, graceful=reading is not None and to in reading.dependants)

        def release() -> None:
            self._reading = None
            self._lock.release()

        claim = Claim(urgency, chat, preempt)
        if (earlier := self._reading) and request and earlier.serves(request):
            earlier.dependants.append(claim)
        elif earlier and earlier.is_abandoned:
            self._child.cancel(earlier.id)
        if not self.is_alive:
            raise self.exit_error()
        async with aclosing(self._lock.queue(claim)) as waits:
            async for wait in waits:
                yield {"waiting": wait}
        if op != "save":
            if not (args.get("is_aside") and self._in_cache and self._in_cache[0].session == args["session"]):
                self._in_cache = None
            self.unsaved_chat = chat
        messages = self._child.stream(
            op, args, cancels_gracefully=op == "read_ahead", on_sent=note_sent, on_finished=release
        )
        try:
            async with aclosing(messages):
                async for message in messages:
                    if "cancelled" in message:
                        raise PreemptedError
                    yield message
        finally:
            if reading:
                reading.is_abandoned = True
