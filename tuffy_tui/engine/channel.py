"""The requesting end of the JSON lines that `protocol.py` describes, whether they go over a pipe or a socket."""

import asyncio
import itertools
import json
from abc import ABC, abstractmethod
from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing

from tuffy_tui.core.errors import TuffyError, error_named
from tuffy_tui.engine.protocol import Json

LINE_BYTES = 2**28
_SECONDS_TO_OBEY_A_CANCEL = 30

# Gets each message that answers a request, or `None` if the other end goes before it has finished.
Receiver = Callable[[Json | None], None]


def write_line(writer: asyncio.StreamWriter, message: Json) -> None:
    if not writer.is_closing():
        writer.write(json.dumps(message).encode() + b"\n")


class Channel(ABC):
    """Sends requests, and routes their answers. `on_taken` is called when another client uses the same model."""

    def __init__(self) -> None:
        self.on_taken: Callable[[], None] = lambda: None
        self._ids = itertools.count(1)
        self._receivers: dict[int, Receiver] = {}
        self._reader = asyncio.create_task(self._read())

    @property
    @abstractmethod
    def pid(self) -> int:
        """The process that does the work."""

    @property
    def is_alive(self) -> bool:
        return not self._reader.done()

    @abstractmethod
    async def stop(self, *, may_linger: bool = False) -> None:
        """Let go of the process. If it `may_linger` and is in the service, it stays a while for the next client."""

    @abstractmethod
    def exit_error(self) -> TuffyError:
        """Why the other end has gone."""

    async def ended(self) -> None:
        await asyncio.shield(self._reader)

    def send(self, op: str, args: Json, receive: Receiver, *, at_once: bool = False) -> int:
        """Send a request, and return the id that `cancel` takes."""
        if not self.is_alive:
            receive(None)
            return 0
        request = next(self._ids)
        self._receivers[request] = receive
        self._write({"id": request, "op": op, "args": args, "at_once": at_once})
        return request

    async def stream(
        self,
        op: str,
        args: Json,
        *,
        at_once: bool = False,
        cancels_gracefully: bool = False,
        on_sent: Callable[[int], None] = lambda _: None,
        on_finished: Callable[[], None] = lambda: None,
    ) -> AsyncGenerator[Json, None]:
        """Yield a request's events, and last its result. Leaving early cancels it, without waiting for the child.

        `on_sent` is given the id that `cancel` takes.
        `on_finished` is called once the child is no longer working on it, which can be after this has returned.
        """
        inbox: asyncio.Queue[Json | None] = asyncio.Queue()

        def receive(message: Json | None) -> None:
            inbox.put_nowait(message)
            if not message or "event" not in message:
                on_finished()

        if request := self.send(op, args, receive, at_once=at_once):
            on_sent(request)
        try:
            while message := await inbox.get():
                if "error" in message:
                    raise error_named(*message["error"])
                if "done" in message:
                    yield message["done"]
                    return
                yield message["event"]
            raise self.exit_error()
        finally:
            self.cancel(request, graceful=cancels_gracefully)

    def cancel(self, request: int, *, graceful: bool = False) -> None:
        """Stop a request, and kill the child if it does not obey. If it had not ended, its result is `{cancelled}`."""
        if request in self._receivers:
            self._write({"id": request, "op": "cancel", "graceful": graceful})
            escalate = self.cancel if graceful else self._kill_if_stuck
            asyncio.get_running_loop().call_later(_SECONDS_TO_OBEY_A_CANCEL, escalate, request)

    def hurry(self, request: int) -> None:
        self._write({"id": request, "op": "hurry"})

    async def call(self, op: str, args: Json, *, at_once: bool = False) -> Json:
        async with aclosing(self.stream(op, args, at_once=at_once)) as messages:
            return [message async for message in messages][-1]

    def _route(self, message: Json) -> None:
        request = message["id"]
        if receive := self._receivers.get(request) if "event" in message else self._receivers.pop(request, None):
            receive(message)

    def _fail_requests(self) -> None:
        while self._receivers:
            self._receivers.popitem()[1](None)

    @abstractmethod
    def _kill_if_stuck(self, request: int) -> None: ...

    @abstractmethod
    def _write(self, message: Json) -> None: ...

    @abstractmethod
    async def _read(self) -> None:
        """Route the answers until the other end goes, and then fail the requests that are left."""
