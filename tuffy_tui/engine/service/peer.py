"""The service's view of a client, and of each of its connections."""

import asyncio
import time
from typing import NamedTuple

from tuffy_tui.core.errors import TuffyError
from tuffy_tui.engine.channel import write_line
from tuffy_tui.engine.protocol import Json, as_sent


class Client(NamedTuple):
    """A window or a script. Its models stay loaded for `seconds_kept` after it has gone."""

    token: str = ""
    pid: int = 0
    is_person: bool = False
    seconds_kept: float = 0

    @property
    def record(self) -> Json:
        return {"pid": self.pid, "kind": "window" if self.is_person else "script"}

    def __str__(self) -> str:
        return f"a {self.record['kind']} (process {self.pid})"


class Peer:
    """One connection. `tasks` are its requests that the service itself is working on."""

    def __init__(self, writer: asyncio.StreamWriter) -> None:
        self.client = Client()
        self.heard_at = time.monotonic()
        self.tasks: dict[int, asyncio.Task[Json | None]] = {}
        self._writer = writer

    def send(self, message: Json) -> None:
        """It never waits, so a client that does not read holds up nobody."""
        write_line(self._writer, message)

    def answer(self, request: int, task: "asyncio.Task[Json | None]") -> None:
        del self.tasks[request]
        if task.cancelled():
            self.send({"id": request, "done": {"cancelled": True}})
        elif error := task.exception():
            self.send({"id": request, "error": as_sent(error)})
        else:
            self.send({"id": request, "done": task.result() or {}})

    def close(self, why: TuffyError | None = None) -> None:
        if why:
            self.send({"ending": as_sent(why)})
        self._writer.close()
