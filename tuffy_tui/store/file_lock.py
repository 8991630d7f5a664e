"""A lock on the store's folder, which keeps other windows out while a damaged store is replaced.

SQLite's own locks cannot do that: they are on the file, which is moved. Windows has no such lock and needs none, as
it refuses to move a file that is open.
"""

import errno
import os
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

_TIMEOUT_SECONDS = 60


@contextmanager
def folder_lock(folder: Path, *, exclusive: bool = False) -> Iterator[None]:
    with ExitStack() as stack:
        if sys.platform != "win32":
            with suppress(FileNotFoundError, PermissionError):
                descriptor = os.open(folder, os.O_RDONLY)
                stack.callback(os.close, descriptor)
                _lock(descriptor, exclusive)
        yield


def _lock(descriptor: int, exclusive: bool) -> None:
    if sys.platform == "win32":
        return
    import fcntl

    deadline = time.monotonic() + _TIMEOUT_SECONDS
    while True:
        try:
            fcntl.flock(descriptor, (fcntl.LOCK_EX if exclusive else fcntl.LOCK_SH) | fcntl.LOCK_NB)
        except BlockingIOError:
            if time.monotonic() > deadline:
                raise TimeoutError(errno.ETIMEDOUT, "another window is busy with it") from None
            time.sleep(0.005)
        except OSError:  # Some network file systems have no locks.
            return
        else:
            return
