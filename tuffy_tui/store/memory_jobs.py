"""The queue of memory jobs, in the `chores` table. A row refers to a message or a session, and holds no text."""

import time
from sqlite3 import Connection
from typing import Literal, NamedTuple

from tuffy_tui.store import owners

_MOST_FAILURES, _OLDEST_SECONDS = 3, 30 * 24 * 3600
_IS_THIS_JOB = "session = ? AND job = ? AND entry = ? AND queued = ?"


class MemoryJob(NamedTuple):
    """Facts to extract or a summary to write. `host` is the chat's server, the only one that may do the job."""

    session: str
    job: Literal["facts", "summary"]
    entry: str
    queued: float
    host: str


def add(db: Connection, session: str, job: str, entry: str, host: str, *, is_open: bool) -> None:
    """Queue a job. If its chat `is_open`, this process owns the job until it releases it or dies."""
    row = (session, job, entry, host, owners.this_process() if is_open else "", time.time(), session)
    db.execute("INSERT OR REPLACE INTO chores SELECT ?, ?, ?, ?, ?, ?, 0 FROM sessions WHERE id = ?", row)
    db.execute("DELETE FROM chores WHERE queued < ?", (time.time() - _OLDEST_SECONDS,))


def release(db: Connection, session: str) -> None:
    db.execute("UPDATE chores SET owner = '' WHERE session = ? AND owner = ?", (session, owners.this_process()))


def due(db: Connection) -> list[MemoryJob]:
    """The jobs that this process may run: facts, oldest first, then summaries of ended chats, latest first."""
    rows = db.execute(
        "SELECT session, job, entry, queued, host, owner FROM chores"
        " ORDER BY job, CASE job WHEN 'facts' THEN queued ELSE -queued END"
    ).fetchall()
    living = {owner for owner in {row[-1] for row in rows} if owner and owners.is_alive(owner)}
    return [
        MemoryJob._make(row[:-1])
        for row in rows
        if row[-1] not in living or (row[1] == "facts" and row[-1] == owners.this_process())
    ]


def is_on_branch(db: Connection, memory_job: MemoryJob) -> bool:
    """Whether the job's message is still on its chat's branch, and so was not undone or edited."""
    query = """WITH RECURSIVE branch (id) AS (
        SELECT leaf FROM sessions WHERE id = ?1
        UNION SELECT parent FROM entries JOIN branch USING (id) WHERE session = ?1)
        SELECT 1 FROM branch WHERE id = ?2 LIMIT 1"""
    return bool(db.execute(query, (memory_job.session, memory_job.entry)).fetchall())


def finish(db: Connection, memory_job: MemoryJob) -> bool:
    """Remove a job. False if its result is unwanted, because it was done, forgotten or queued again meanwhile."""
    return bool(db.execute(f"DELETE FROM chores WHERE {_IS_THIS_JOB}", memory_job[:4]).rowcount)


def fail(db: Connection, memory_job: MemoryJob) -> None:
    db.execute(f"UPDATE chores SET failures = failures + 1 WHERE {_IS_THIS_JOB}", memory_job[:4])
    db.execute("DELETE FROM chores WHERE failures >= ?", (_MOST_FAILURES,))
