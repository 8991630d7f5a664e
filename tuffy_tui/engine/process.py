"""The parent's end of the pipe to a child process. `protocol.py` describes the messages."""

import asyncio
import itertools
import json
import os
import signal
import sys
from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing, suppress
from pathlib import Path

from tuffy_tui.core.errors import ChildDiedError, TuffyError, error_named
from tuffy_tui.core.paths import abbreviated, open_private
from tuffy_tui.engine.protocol import Json

_LOG_BYTES = 2_000_000
_LINE_BYTES = 2**24
_SECONDS_TO_OBEY_A_CANCEL = 30


class ChildProcess:
    def __init__(self, process: asyncio.subprocess.Process, label: str, log: Path) -> None:
        self._process = process
        self._label = label
        self._log = log
        self._ids = itertools.count(1)
        self._inboxes: dict[int, asyncio.Queue[Json | None]] = {}
        self._on_finished: dict[int, Callable[[], None]] = {}
        self._reader = asyncio.create_task(self._read())

    @classmethod
    async def start(cls, module: str, label: str, log: Path) -> "ChildProcess":
        errors = await asyncio.to_thread(_open_log, log)
        try:
            # -P keeps the user's folder off the import path, and a session of its own keeps Ctrl+C away.
            process = await asyncio.create_subprocess_exec(
                *(sys.executable, "-P", "-m", module),
                stdin=asyncio.subprocess.PIPE,
                stdout=asyncio.subprocess.PIPE,
                stderr=errors,
                start_new_session=True,
                limit=_LINE_BYTES,
            )
        except OSError as error:
            raise ChildDiedError(f"{label} could not start: {error.strerror}.", "Close other programs.") from error
        finally:
            os.close(errors)
        return cls(process, label, log)

    @property
    def pid(self) -> int:
        return self._process.pid

    @property
    def is_alive(self) -> bool:
        return not self._reader.done()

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
        if not self.is_alive:
            on_finished()
            raise self._exit_error()
        request = next(self._ids)
        inbox = self._inboxes[request] = asyncio.Queue()
        self._on_finished[request] = on_finished
        self._write({"id": request, "op": op, "args": args, "at_once": at_once})
        on_sent(request)
        try:
            while message := await inbox.get():
                if "error" in message:
                    raise error_named(*message["error"])
                if "done" in message:
                    yield message["done"]
                    return
                yield message["event"]
            raise self._exit_error()
        finally:
            del self._inboxes[request]
            self.cancel(request, graceful=cancels_gracefully)

    def cancel(self, request: int, *, graceful: bool = False) -> None:
        """Stop a request, and kill the child if it does not obey. If it had not ended, its result is `{cancelled}`."""
        if request in self._on_finished:
            self._write({"id": request, "op": "cancel", "graceful": graceful})
            escalate = self.cancel if graceful else self._kill_if_stuck
            asyncio.get_running_loop().call_later(_SECONDS_TO_OBEY_A_CANCEL, escalate, request)

    def hurry(self, request: int) -> None:
        self._write({"id": request, "op": "hurry"})

    async def call(self, op: str, args: Json, *, at_once: bool = False) -> Json:
        async with aclosing(self.stream(op, args, at_once=at_once)) as messages:
            return [message async for message in messages][-1]

    async def stop(self) -> None:
        """Kill the child. Anything that it has to save must be saved before."""
        self._kill()
        await asyncio.shield(self._reader)

    def _kill(self) -> None:
        if self._process.returncode is None:
            # Process.kill() polls first, which can reap the child behind asyncio's back.
            with suppress(ProcessLookupError):
                os.kill(self.pid, getattr(signal, "SIGKILL", signal.SIGTERM))

    def _kill_if_stuck(self, request: int) -> None:
        if request in self._on_finished:
            self._kill()

    def _write(self, message: Json) -> None:
        assert self._process.stdin
        if not self._process.stdin.is_closing():
            self._process.stdin.write(json.dumps(message).encode() + b"\n")

    async def _read(self) -> None:
        assert self._process.stdin and self._process.stdout
        try:
            async for line in self._process.stdout:
                try:
                    message = json.loads(line)
                    request = message["id"]
                except (ValueError, TypeError, KeyError):
                    continue  # Printed by a site hook before the child took the pipe, or cut short by its death.
                if inbox := self._inboxes.get(request):
                    inbox.put_nowait(message)
                if "event" not in message:
                    self._on_finished.pop(request)()
            await self._process.wait()
        finally:
            self._process.stdin.close()
            while self._on_finished:
                self._on_finished.popitem()[1]()
            for inbox in self._inboxes.values():
                inbox.put_nowait(None)

    def _exit_error(self) -> TuffyError:
        code = self._process.returncode or 0
        name = next((known.name for known in signal.Signals if known == -code), None)
        how = {
            "SIGKILL": "was killed, perhaps because memory ran out",
            "SIGILL": "used an instruction that this processor lacks, so llama.cpp has to be built on this machine",
            None: f"ended with status {code}",
        }.get(name, f"crashed ({name})")
        return ChildDiedError(f"{self._label} {how}.", f"Its log is {abbreviated(self._log)}.")


class LlamaProcess:
    """The base of the clients of a child that runs llama.cpp."""

    def __init__(self, child: ChildProcess) -> None:
        self._child = child

    @property
    def pid(self) -> int:
        return self._child.pid

    @property
    def is_alive(self) -> bool:
        return self._child.is_alive

    async def free_gpu_memory(self) -> int:
        return int((await self._child.call("gpu", {}))["free"])

    async def stop(self) -> None:
        await self._child.stop()


def _open_log(path: Path) -> int:
    try:
        if path.exists() and path.stat().st_size > _LOG_BYTES:
            path.replace(path.with_suffix(".old"))
        return open_private(path, os.O_WRONLY | os.O_APPEND)
    except OSError:
        return os.open(os.devnull, os.O_WRONLY)  # A full disk is no reason to refuse a chat.
