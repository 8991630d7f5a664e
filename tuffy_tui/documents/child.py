"""The child process that reads documents and runs queries. A small file can unpack to gigabytes, or hang a parser."""

import faulthandler
import os
import sys
from pathlib import Path
from queue import SimpleQueue
from threading import Thread
from typing import Any

from tuffy_tui.core.bounds import bound_own_memory
from tuffy_tui.core.errors import UsageError
from tuffy_tui.documents.document import UnreadableError
from tuffy_tui.documents.process import receive, send


def _path(encoded: bytes) -> Path:
    return Path(os.fsdecode(encoded))


def _read(data: bytes, kind: str, name: str) -> object:
    from tuffy_tui.documents.formats.dispatch import parse

    return parse(data, kind, name)


def _load(path: bytes, name: str, database: bytes, taken: list[str]) -> object:
    from tuffy_tui.documents.sql.loading import load

    return load(_path(path), name, _path(database), set(taken))


def _query(databases: list[bytes], sql: str, room: int) -> object:
    from tuffy_tui.documents.sql.querying import query

    return query(list(map(_path, databases)), sql, room)


def _outcome(job: str, arguments: list[Any]) -> list[object]:
    jobs: dict[str, Any] = {"read": _read, "load": _load, "query": _query}
    try:
        return ["done", jobs[job](*arguments)]
    except UnreadableError as error:
        return ["unreadable", error.cause, error.remedy, error.reason]
    except UsageError as error:
        return ["usage", error.cause, error.remedy]
    except MemoryError:
        return ["memory"]


def _listen(jobs: SimpleQueue[Any]) -> None:
    """Pass jobs on, and end the process as soon as the parent has gone, even in the middle of one."""
    try:
        while True:
            jobs.put(receive(sys.stdin.buffer))
    finally:
        os._exit(0)


def main() -> None:
    bound_own_memory()
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # What a library prints must not be taken for an answer.
    jobs: SimpleQueue[Any] = SimpleQueue()
    Thread(target=_listen, args=[jobs], daemon=True).start()
    while True:
        job, seconds, arguments = jobs.get()
        faulthandler.dump_traceback_later(seconds, exit=True)  # This watchdog does not need the GIL.
        outcome = _outcome(job, arguments)
        faulthandler.cancel_dump_traceback_later()
        send(answers, outcome)
        del arguments, outcome


if __name__ == "__main__":
    main()
