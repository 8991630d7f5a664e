"""Lowers a child process's share of the processor."""

import os
from contextlib import suppress
from pathlib import Path


def give_way(niceness: int) -> None:
    """Let other programs go first. It is for a process with a session of its own."""
    if not hasattr(os, "nice"):
        return
    os.nice(niceness)
    if os.getsid(0) == os.getpid():
        # Linux can share the processor out equally among sessions, and `nice` then counts only within one.
        with suppress(OSError):
            Path("/proc/self/autogroup").write_text(str(niceness))
