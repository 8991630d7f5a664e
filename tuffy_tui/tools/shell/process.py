"""Running a command under `supervisor`, with a timeout and live output."""

import asyncio
import os
import signal
import socket
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from tuffy_tui.tools.shell.capture import Capture

_SUPERVISOR = Path(__file__).with_name("supervisor.py")
_CHUNK_BYTES = 65536
_CHUNKS_IN_A_FULL_PIPE = 16
_SECONDS_BETWEEN_READS = 0.003
_SECONDS_BETWEEN_SHOWS = 0.05
_CHARACTERS_IN_A_SHOW = 16_000


class Launch(NamedTuple):
    """A command to start. `placeholders` are folders that have to exist while it runs."""

    arguments: list[str]
    folder: Path
    environment: dict[str, str]
    placeholders: tuple[Path, ...] = ()


async def execute(launch: Launch, timeout: float, capture: Capture, show: Callable[[str], None]) -> int | None:
    """Return the exit status, which is negative for a signal, or `None` if time ran out."""
    live = _LiveOutput(show)

    def on_output(data: bytes) -> None:
        live.add(capture.feed(data))

    try:
        if sys.platform == "win32":
            from tuffy_tui.tools.shell.windows import run

            return await run(launch.arguments, launch.folder, launch.environment, timeout, on_output)
        return await _supervised(launch, timeout, on_output)
    finally:
        live.add(capture.feed(b"", is_last=True))
        live.flush()


async def _supervised(launch: Launch, timeout: float, on_output: Callable[[bytes], None]) -> int | None:
    output, sink = os.pipe()
    os.set_blocking(output, False)
    control, supervisor_end = socket.socketpair()
    control.setblocking(False)
    # A thread, because what is left in the background may outlast this event loop.
    ends = (sink, os.dup(output), supervisor_end, control.dup())
    threading.Thread(target=_run_supervisor, args=(launch, *ends), name="command", daemon=True).start()
    status = None
    try:
        with suppress(TimeoutError):
            async with asyncio.timeout(timeout):
                while (report := _read(control.fileno())) is None:
                    on_output(_read(output) or b"")
                    await asyncio.sleep(_SECONDS_BETWEEN_READS)
                    await _readable(output, control.fileno())
                status = int(report) if report else -signal.SIGKILL
        for _ in range(_CHUNKS_IN_A_FULL_PIPE):
            if not (data := _read(output)):
                break
            on_output(data)
            await asyncio.sleep(0)
        return status
    finally:
        with control, suppress(OSError):
            if status is None:
                control.shutdown(socket.SHUT_WR)
            else:
                control.send(b".")
        os.close(output)


class _LiveOutput:
    """Throttles live output to a rate that a screen can follow. Of a flood, only the newest part is shown."""

    def __init__(self, show: Callable[[str], None]) -> None:
        self._show = show
        self._pending = ""

    def add(self, text: str) -> None:
        if text and not self._pending:
            asyncio.get_running_loop().call_later(_SECONDS_BETWEEN_SHOWS, self.flush)
        self._pending = (self._pending + text)[-_CHARACTERS_IN_A_SHOW:]

    def flush(self) -> None:
        text, self._pending = self._pending, ""
        if text:
            self._show(text)


def _read(descriptor: int) -> bytes | None:
    try:
        return os.read(descriptor, _CHUNK_BYTES)
    except BlockingIOError:
        return None


async def _readable(*descriptors: int) -> None:
    loop, ready = asyncio.get_running_loop(), asyncio.Event()
    for descriptor in descriptors:
        loop.add_reader(descriptor, ready.set)
    try:
        await ready.wait()
    finally:
        for descriptor in descriptors:
            loop.remove_reader(descriptor)


def _run_supervisor(
    launch: Launch, sink: int, output: int, supervisor_end: socket.socket, lifeline: socket.socket
) -> None:
    """Run the supervisor to its end. It kills the command once `lifeline` closes, so that is held open until then."""
    made = []
    for folder in launch.placeholders:
        with suppress(OSError):
            folder.mkdir()
            made.append(folder)
    with lifeline, supervisor_end:
        try:
            subprocess.call(
                [sys.executable, "-I", "-S", _SUPERVISOR, str(output), *launch.arguments],
                stdin=supervisor_end.fileno(),
                stdout=sink,
                stderr=sink,
                cwd=launch.folder,
                env=launch.environment,
                pass_fds=[output],
                start_new_session=True,
            )
        except (OSError, ValueError) as error:
            with suppress(OSError):
                os.write(sink, f"The command could not start: {error}.".encode(errors="replace"))
                supervisor_end.send(b"126")
        finally:
            os.close(sink)
            os.close(output)
    for folder in made:
        with suppress(OSError):
            folder.rmdir()
