"""The child's end of the pipe to its parent: one JSON object a line, each with its request's id.

A request is `{id, op, args}`. It is answered by any number of `{id, event}`, then `{id, done}` or `{id, error}`.
The op `cancel` stops one at once or, if it is sent `graceful`, once the piece of work in hand is done.
The op `hurry` has a reply end its reasoning.
"""

import json
import os
import threading
import traceback
from collections.abc import Callable, Mapping
from contextlib import suppress
from queue import SimpleQueue
from typing import Any, NamedTuple

from tuffy_tui.core.errors import OutOfMemoryError, ProviderError, TuffyError

Json = dict[str, Any]


class SnapshotSettings(NamedTuple):
    """The folder in which an engine saves its KV cache, and the size limit for all that is in it."""

    folder: str
    most_bytes: int


class CancelledError(Exception):
    """The parent has withdrawn the request."""


class Job:
    def __init__(self, request: Json, send: Callable[[Json], None]) -> None:
        self.id: int = request["id"]
        self.op: str = request["op"]
        self.args: Json = request["args"]
        self.cancelled = False
        self.is_stopping = False
        self.is_hurried = False
        self._send = send

    def report(self, **event: object) -> None:
        self._send({"id": self.id, "event": event})

    def stop_if_cancelled(self) -> None:
        if self.cancelled:
            raise CancelledError


Handler = Callable[[Job], Json | None]


def as_sent(error: BaseException) -> list[str]:
    """An error as the arguments of `error_named`. An unexpected one is logged, and reported as a bug."""
    if isinstance(error, MemoryError):
        error = OutOfMemoryError("Memory ran out.", "Close other programs, or pick a smaller model.")
    elif not isinstance(error, TuffyError):
        traceback.print_exception(error)
        error = ProviderError(f"Tuffy hit a bug: {error!r}.", "The details are in its logs folder.")
    return [type(error).__name__, error.cause, error.remedy]


class PipeServer:
    """Serves the parent's requests. It moves the pipes off descriptors 0 and 1, so create it before anything prints."""

    def __init__(self) -> None:
        self._requests = os.fdopen(os.dup(0), "rb")
        self._replies = os.fdopen(os.dup(1), "wb")
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(2, 1)
        self._sending = threading.Lock()
        self._jobs: dict[int, Job] = {}
        self._in_turn: SimpleQueue[Job] = SimpleQueue()
        self._at_once: SimpleQueue[Job] = SimpleQueue()
        threading.Thread(target=self._read, daemon=True).start()

    def serve(self, handlers: Mapping[str, Handler]) -> None:
        """Run requests one at a time. Those marked `at_once` have a thread of their own, and wait for no others."""
        threading.Thread(target=self._work, args=(self._at_once, handlers), daemon=True).start()
        self._work(self._in_turn, handlers)

    def _read(self) -> None:
        try:
            for line in self._requests:
                request = json.loads(line)
                if request["op"] not in ("cancel", "hurry"):
                    job = self._jobs[request["id"]] = Job(request, self._send)
                    (self._at_once if request.get("at_once") else self._in_turn).put(job)
                elif (running := self._jobs.get(request["id"])) and request["op"] == "hurry":
                    running.is_hurried = True
                elif running:
                    running.is_stopping = True
                    running.cancelled |= not request.get("graceful")
        finally:
            # The pipe closes however the parent ends, and native code may be too busy for a polite exit.
            os._exit(0)

    def _work(self, jobs: SimpleQueue[Job], handlers: Mapping[str, Handler]) -> None:
        while True:
            job = jobs.get()
            self._send({"id": job.id, **self._outcome(job, handlers[job.op])})
            del self._jobs[job.id]

    @staticmethod
    def _outcome(job: Job, handler: Handler) -> Json:
        try:
            job.stop_if_cancelled()
            return {"done": handler(job) or {}}
        except CancelledError:
            return {"done": {"cancelled": True}}
        except Exception as error:  # noqa: BLE001 - The parent is waiting, and has to hear of a bug too.
            return {"error": as_sent(error)}

    def _send(self, message: Json) -> None:
        with self._sending, suppress(BrokenPipeError):
            self._replies.write(json.dumps(message).encode() + b"\n")
            self._replies.flush()
