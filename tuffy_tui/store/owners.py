"""Identifies the process that owns a streaming reply, a picture or a job, and checks whether it is alive."""

import os
from functools import cache

_CLOCK_SLACK_SECONDS = 2


@cache
def this_process() -> str:
    """The process id with its start time, since ids are reused."""
    import psutil

    return f"{os.getpid()}:{psutil.Process().create_time()}"


def is_alive(owner: str) -> bool:
    import psutil

    try:
        pid, started = owner.split(":")
        process = psutil.Process(int(pid))
        is_same = abs(process.create_time() - float(started)) < _CLOCK_SLACK_SECONDS
        return is_same and process.status() != psutil.STATUS_ZOMBIE
    except (ValueError, psutil.Error):
        return False
