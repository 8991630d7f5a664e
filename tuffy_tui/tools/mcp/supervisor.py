"""A script that runs one server, and kills all that it started once it exits or Tuffy's pipe closes (even by kill -9).

The first line of its input says what to start, and the rest is passed on to the server.
"""

import ctypes
import json
import os
import queue
import shlex
import shutil
import signal
import subprocess
import sys
import threading
import time
from contextlib import suppress
from typing import IO

import psutil

_PR_SET_CHILD_SUBREAPER = 36
_SECONDS_OF_GRACE = 0.12


def main() -> None:
    launch = json.loads(sys.stdin.buffer.readline() or "null")
    if not launch:
        return
    if sys.platform == "linux":
        # Orphans become this process's children, so that one which leaves the group is still found.
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    ending = threading.Event()
    signal.signal(signal.SIGTERM, lambda *_: ending.set())
    server = _start(**launch)
    # With a queue between, the end of the input is noticed even when the server has stopped reading.
    lines: queue.SimpleQueue[bytes] = queue.SimpleQueue()

    def listen() -> None:
        for line in sys.stdin.buffer:
            lines.put(line)
        lines.put(b"")
        time.sleep(_SECONDS_OF_GRACE)
        ending.set()

    def watch() -> None:
        if sys.platform == "linux":
            while (ended := os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOWAIT)) and ended.si_pid != server.pid:
                os.waitpid(ended.si_pid, 0)  # An adopted orphan would otherwise stay a zombie.
        server.wait()
        ending.set()

    assert server.stdin
    for job, arguments in ((listen, ()), (watch, ()), (_feed, (lines, server.stdin))):
        threading.Thread(target=job, args=arguments, daemon=True).start()
    ending.wait()
    _kill_all(server.pid)
    code = server.returncode or 0
    os._exit(code if code >= 0 else 128 - code)


def _start(command: list[str], env: dict[str, str], cwd: str) -> "subprocess.Popen[bytes]":
    try:
        os.chdir(cwd)
        if len(command) == 1 and not shutil.which(command[0], path=env.get("PATH")):
            # Cursor takes a whole command line here. On Windows, a backslash is part of a path.
            command = shlex.split(command[0].replace("\\", "\\\\") if os.name == "nt" else command[0]) or command
        program = shutil.which(command[0], path=env.get("PATH")) or command[0]
        return subprocess.Popen([program, *command[1:]], stdin=subprocess.PIPE, env=env, start_new_session=True)
    except (OSError, ValueError) as error:
        reason = f"{error.strerror}: {error.filename}" if isinstance(error, OSError) else error
        print(f"It could not start. {reason}", file=sys.stderr)
        sys.exit(127)


def _feed(lines: "queue.SimpleQueue[bytes]", pipe: IO[bytes]) -> None:
    with suppress(OSError), pipe:
        for line in iter(lines.get, b""):
            pipe.write(line)
            pipe.flush()


def _kill_all(group: int) -> None:
    kill = getattr(signal, "SIGKILL", signal.SIGTERM)
    # Killing twice catches a process that was forked during the first time.
    for signal_number in (signal.SIGTERM, kill, kill):
        descendants = psutil.Process().children(recursive=True)
        if sys.platform != "win32":
            with suppress(OSError):
                os.killpg(group, signal_number)
        for process in descendants:
            with suppress(psutil.Error):
                process.send_signal(signal_number)
        deadline = time.monotonic() + _SECONDS_OF_GRACE
        while any(map(_is_running, descendants)) and time.monotonic() < deadline:
            time.sleep(0.005)


def _is_running(process: psutil.Process) -> bool:
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return False


if __name__ == "__main__":
    main()
