"""Running a command on Windows, which has no process groups or descriptors for `supervisor` to work with.

The code itself is portable. Background jobs that the command leaves are not killed, nor is the command if Tuffy is.
"""

import asyncio
import io
import queue
import subprocess
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import psutil

_CHUNK_BYTES = 65536
_MOST_QUEUED_CHUNKS = 16
_POLL_SECONDS = 0.01
_SECONDS_FOR_LAST_OUTPUT = 0.2
_NO_CONSOLE = getattr(subprocess, "CREATE_NO_WINDOW", 0)  # So that it cannot take over Tuffy's.


async def run(
    arguments: list[str], folder: Path, environment: dict[str, str], timeout: float, on_output: Callable[[bytes], None]
) -> int | None:
    """Return the exit status, or `None` if time ran out."""
    chunks: queue.Queue[bytes] = queue.Queue(_MOST_QUEUED_CHUNKS)
    is_over = threading.Event()
    starting = asyncio.ensure_future(asyncio.to_thread(_start, arguments, folder, environment))
    try:
        process = await asyncio.shield(starting)
    except (OSError, ValueError) as error:
        on_output(f"The command could not start: {error}.".encode(errors="replace"))
        return 126
    except asyncio.CancelledError:
        with suppress(OSError, ValueError):
            await asyncio.to_thread(_kill_tree, await starting)
        raise
    reader = threading.Thread(target=_read, args=(process, chunks, is_over), name="command", daemon=True)
    reader.start()

    async def follow(condition: Callable[[], bool], seconds: float) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                while condition():
                    for _ in range(chunks.qsize()):
                        on_output(chunks.get())
                    await asyncio.sleep(_POLL_SECONDS)

    try:
        await follow(lambda: process.poll() is None, timeout)
        status = process.returncode
        # A job in the background can hold the pipe open for good.
        await follow(lambda: reader.is_alive() or not chunks.empty(), _SECONDS_FOR_LAST_OUTPUT)
        return status
    finally:
        is_over.set()
        if process.poll() is None:
            await asyncio.to_thread(_kill_tree, process)


def _start(arguments: list[str], folder: Path, environment: dict[str, str]) -> "subprocess.Popen[bytes]":
    return subprocess.Popen(
        arguments,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        cwd=folder,
        env=environment,
        creationflags=_NO_CONSOLE,
    )


def _read(process: "subprocess.Popen[bytes]", chunks: queue.Queue[bytes], is_over: threading.Event) -> None:
    assert isinstance(process.stdout, io.BufferedReader)
    with process.stdout as output:
        while data := output.read1(_CHUNK_BYTES):
            while not is_over.is_set():
                with suppress(queue.Full):
                    chunks.put(data, timeout=_SECONDS_FOR_LAST_OUTPUT)
                    break


def _kill_tree(process: "subprocess.Popen[bytes]") -> None:
    descendants = []
    with suppress(psutil.Error):
        descendants = psutil.Process(process.pid).children(recursive=True)
    process.kill()
    for each in descendants:
        with suppress(psutil.Error):
            each.kill()
    process.wait()
