"""A script that runs one command, and kills all that it started once Tuffy disconnects or dies.

Its stdin is a socket, on which it reports the command's status. A byte from Tuffy means that Tuffy has stopped reading
the output. It starts before every command, so it imports little.
"""

import os
import select
import signal
import sys
import time
from contextlib import suppress

assert sys.platform != "win32"  # Windows uses `windows`.

_CONTROL = 0
_PR_SET_CHILD_SUBREAPER = 36
_SECONDS_TO_TIDY_UP = 0.05


def _adopt_orphans() -> bool:
    """Become the parent of whatever leaves the command's group, such as a daemon. Only Linux can."""
    with suppress(ImportError, OSError, AttributeError):
        import ctypes

        return bool(ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) == 0)
    return False


def _children() -> list[int]:
    children = []
    for name in filter(str.isdigit, os.listdir("/proc")):  # noqa: PTH208
        with suppress(OSError, IndexError), open(f"/proc/{name}/stat", "rb") as file:  # noqa: PTH123
            if int(file.read().rpartition(b")")[2].split()[1]) == os.getpid():
                children.append(int(name))
    return children


def _send(pid: int, number: int) -> bool:
    try:
        os.kill(pid, number)
    except OSError:
        return False
    return True


def _report(status: int) -> None:
    with suppress(OSError):
        os.write(_CONTROL, b"%d" % status)


def _reap(leader: int) -> bool:
    """Collect the children that have ended, and say whether any are left."""
    try:
        while (ended := os.waitpid(-1, os.WNOHANG))[0]:
            if ended[0] == leader:
                _report(os.waitstatus_to_exitcode(ended[1]))
    except ChildProcessError:
        return False
    return True


def _supervise(output: int, command: list[str]) -> None:
    adopts = _adopt_orphans()
    signals, wake = os.pipe()
    os.set_blocking(wake, False)
    signal.set_wakeup_fd(wake)
    for number in (signal.SIGCHLD, signal.SIGTERM, signal.SIGHUP, signal.SIGINT):
        signal.signal(number, lambda *_: None)
    if select.select([_CONTROL], [], [], 0)[0]:
        return  # Cancelled already.
    try:
        leader = os.posix_spawnp(
            command[0],
            command,
            os.environ,
            file_actions=[(os.POSIX_SPAWN_OPEN, 0, os.devnull, os.O_RDONLY, 0), (os.POSIX_SPAWN_CLOSE, output)],
            setpgroup=0,
            setsigdef=(signal.SIGPIPE, signal.SIGXFSZ),
        )
    except OSError as error:
        print(f"{command[0]} could not start: {error.strerror}.", flush=True)
        _report(126)
        return
    # Under a low number, because select() takes no high ones.
    os.dup2(output, 1)
    watched, has_group = [_CONTROL, signals], True
    try:
        while True:
            has_children = _reap(leader)
            # Once the group is empty, its id can be reused by another process.
            has_group = has_group and _send(-leader, 0)
            if not has_children and not has_group:
                return
            ready = select.select(watched, [], [], 1)[0]
            if signals in ready and set(os.read(signals, 4096)) != {signal.SIGCHLD}:
                return
            if _CONTROL in ready:
                if not os.read(_CONTROL, 1):
                    return
                watched.append(1)
            if 1 in ready:
                os.read(1, 65536)  # A server left in the background must not stall on a full pipe.
    finally:
        if has_group and _send(-leader, signal.SIGTERM):
            time.sleep(_SECONDS_TO_TIDY_UP)  # For git to remove its lock, say.
            _send(-leader, signal.SIGKILL)
        # Each round orphans the next generation.
        while adopts and _reap(leader) and [child for child in _children() if _send(child, signal.SIGKILL)]:
            time.sleep(0.002)


if __name__ == "__main__":
    with suppress(ConnectionError):
        _supervise(int(sys.argv[1]), sys.argv[2:])
