"""Sessions as append-only trees of entries. Every method blocks, and all are called from one thread."""

import json
import sqlite3
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from tuffy_tui.core.entries import Entry, Prompt, Reply, SessionInfo, new_id
from tuffy_tui.core.errors import StoreError, UsageError
from tuffy_tui.core.paths import abbreviated
from tuffy_tui.store import codec, owners
from tuffy_tui.store.schema import connect

_INFO = "id, title, folder, model, created, updated, messages"
_ABANDONED = "Tuffy was closed before this reply was finished."


class SavedSession(NamedTuple):
    """A session's current branch, oldest entry first. `skipped` counts damaged records."""

    info: SessionInfo
    entries: tuple[Entry, ...] = ()
    leaf: str | None = None
    skipped: int = 0
    is_being_answered: bool = False


class Draft(NamedTuple):
    """`place` is a session's id or, for a chat that has no message yet, a folder."""

    place: str
    text: str


class Store:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._connection: sqlite3.Connection | None = None

    def close(self) -> None:
        if self._connection:
            self._connection.close()
            self._connection = None

    def append(self, info: SessionInfo, entries: Sequence[Entry], leaf: str | None = None) -> SessionInfo:
        """Add a chain of entries, make its end the leaf, and return the session that now holds it.

        `leaf` is where the caller last saw the leaf, if that is not at the chain's parent. If another window has
        moved it, the chain goes into a new session with a copy of its ancestors, so that both keep their work.
        """
        with self._transaction(durable=True) as db:
            return self._append(db, info, entries, leaf)

    def save_pending(self, session: str, reply: Entry) -> None:
        """Keep a reply that is still being written. Appending the entry with the same id seals it, for good."""
        _, body = codec.encode(reply.body)
        with self._transaction() as db:
            db.execute(
                "INSERT OR REPLACE INTO pending SELECT ?, ?, ?, ?, ?, ?"
                " WHERE NOT EXISTS (SELECT 1 FROM entries WHERE session = ? AND id = ?)",
                (reply.id, session, reply.parent, reply.created, body, owners.this_process(), session, reply.id),
            )

    def load(self, session: str) -> SavedSession:
        """Open a session by its id, or by a start of the id that no other shares."""
        self._recover_abandoned()
        with self._reading() as db:
            rows = db.execute(
                f"SELECT {_INFO}, leaf FROM sessions WHERE substr(id, 1, ?) = ? LIMIT 2",
                (len(session), session.lower()),
            ).fetchall()
            if len(rows) != 1 or not session:
                cause = f"Several sessions start with {session}." if rows else f"No session has the id {session}."
                raise UsageError(cause, "See the ids with: tuffy sessions list")
            *fields, leaf = rows[0]
            info = SessionInfo(*fields)
            entries, skipped = self._branch(db, info.id, leaf)
            pending = db.execute("SELECT 1 FROM pending WHERE session = ?", (info.id,)).fetchall()
        return SavedSession(info, entries, leaf, skipped, bool(pending))

    def sessions(self, limit: int = -1) -> list[SessionInfo]:
        """The sessions, latest first."""
        self._recover_abandoned()
        with self._reading() as db:
            rows = db.execute(f"SELECT {_INFO} FROM sessions ORDER BY updated DESC LIMIT ?", (limit,))
            return [SessionInfo(*row) for row in rows]

    def latest(self, folder: str) -> str | None:
        """The id of the folder's latest session."""
        with self._reading() as db:
            row = db.execute("SELECT id FROM sessions WHERE folder = ? ORDER BY updated DESC", (folder,)).fetchone()
        return row[0] if row else None

    def recent_prompts(self, limit: int) -> list[str]:
        """What was last sent in any session, oldest first."""
        with self._reading() as db:
            rows = db.execute("SELECT body FROM entries WHERE kind = 'prompt' ORDER BY number DESC LIMIT ?", (limit,))
            bodies = [codec.decode("prompt", body) for (body,) in rows]
        return [body.text for body in reversed(bodies) if isinstance(body, Prompt)]

    def drafts(self, place: str) -> list[Draft]:
        with self._reading() as db:
            return [Draft(*row) for row in db.execute("SELECT * FROM drafts WHERE place = ? ORDER BY rowid", (place,))]

    def replace_drafts(self, old: Sequence[Draft], new: Sequence[Draft]) -> None:
        with self._transaction() as db:
            db.executemany("DELETE FROM drafts WHERE place = ? AND text = ?", [*old, *new])
            db.executemany("INSERT INTO drafts VALUES (?, ?)", new)

    def state(self, key: str) -> str:
        """A small fact that belongs to no session, such as the last model used. Empty if there is none."""
        with self._reading() as db:
            row = db.execute("SELECT value FROM state WHERE key = ?", (key,)).fetchone()
        return row[0] if row else ""

    def set_state(self, key: str, value: str) -> None:
        with self._transaction() as db:
            db.execute("INSERT OR REPLACE INTO state VALUES (?, ?)", (key, value))

    def names(self, key: str) -> list[str]:
        """A state that is a list."""
        with suppress(ValueError, TypeError):
            return [each for each in json.loads(self.state(key)) if isinstance(each, str)]
        return []

    def change_names(self, key: str, change: Callable[[list[str]], Iterable[str]]) -> None:
        with self._transaction() as db:
            changed = json.dumps(list(dict.fromkeys(change(self.names(key)))))
            db.execute("INSERT OR REPLACE INTO state VALUES (?, ?)", (key, changed))

    def _append(
        self, db: sqlite3.Connection, info: SessionInfo, entries: Sequence[Entry], leaf: str | None = None
    ) -> SessionInfo:
        parent = entries[0].parent
        found = db.execute("SELECT leaf FROM sessions WHERE id = ?", (info.id,)).fetchone()
        is_stale = found is not None and found[0] != (leaf or parent)
        if is_stale:
            ancestors, _ = self._branch(db, info.id, parent)
            chain = [*ancestors, *entries]
            parents = [None, *(entry.id for entry in chain)]
            entries = [replace(entry, parent=parent) for entry, parent in zip(chain, parents, strict=False)]
            info = replace(info, id=new_id(), title=f"{info.title} (branch)")
        if is_stale or found is None:
            db.execute(
                f"INSERT INTO sessions ({_INFO}) VALUES (?, ?, ?, ?, ?, ?, 0)",
                (info.id, info.title, info.folder, info.model, info.created, info.updated),
            )
        for entry in entries:
            db.execute(
                "INSERT INTO entries (session, id, parent, created, kind, body) VALUES (?, ?, ?, ?, ?, ?)",
                (info.id, entry.id, entry.parent, entry.created, *codec.encode(entry.body)),
            )
            db.execute("DELETE FROM pending WHERE id = ?", (entry.id,))
        # A reply that is under way stays at the end, whatever its writer records meanwhile.
        db.execute(
            "UPDATE pending SET parent = ? WHERE session = ? AND parent IS ? AND owner = ?",
            (entries[-1].id, info.id, parent, owners.this_process()),
        )
        if leaf and leaf != parent:  # The leaf has gone back, so the count starts over.
            db.execute("UPDATE sessions SET messages = 0 WHERE id = ?", (info.id,))
            entries, _ = self._branch(db, info.id, entries[-1].id)
        messages = sum(isinstance(entry.body, Prompt | Reply) for entry in entries)
        db.execute(
            "UPDATE sessions SET leaf = ?, model = ?, updated = ?, messages = messages + ? WHERE id = ?",
            (entries[-1].id, info.model, entries[-1].created, messages, info.id),
        )
        return info

    @staticmethod
    def _branch(db: sqlite3.Connection, session: str, leaf: str | None) -> tuple[tuple[Entry, ...], int]:
        rows = db.execute(
            "SELECT id, parent, created, kind, body FROM entries WHERE session = ? ORDER BY number DESC", (session,)
        ).fetchall()
        known = {row[0] for row in rows}
        entries: list[Entry] = []
        skipped, wanted = 0, leaf
        for entry_id, parent, created, kind, data in rows:
            if wanted is None:
                break
            if wanted not in known:
                skipped += 1  # A record is gone. The one written before it is the best guess at its parent.
            elif entry_id != wanted:
                continue
            if body := codec.decode(kind, data):
                entries.append(Entry(body, parent, entry_id, created))
            else:
                skipped += 1
            wanted = parent
        return tuple(reversed(entries)), skipped

    def _recover_abandoned(self) -> None:
        """Seal the replies whose writers died, so that what they had written is part of the history."""
        with self._reading() as db:
            abandoned = [row[0] for row in db.execute("SELECT id, owner FROM pending") if not owners.is_alive(row[1])]
        for entry_id in abandoned:
            with self._transaction(durable=True) as db:
                row = db.execute(
                    "DELETE FROM pending WHERE id = ? RETURNING session, parent, created, body", (entry_id,)
                ).fetchall()
                for session, parent, created, data in row:  # None, if another window recovered it first.
                    if isinstance(reply := codec.decode("reply", data), Reply):
                        fields = db.execute(f"SELECT {_INFO} FROM sessions WHERE id = ?", (session,)).fetchone()
                        reply = replace(reply, outcome="interrupted", problem=_ABANDONED)
                        self._append(db, SessionInfo(*fields), [Entry(reply, parent, entry_id, created)])

    @contextmanager
    def _reading(self) -> Iterator[sqlite3.Connection]:
        try:
            self._connection = self._connection or connect(self._path)
            yield self._connection
        except (sqlite3.Error, OSError) as error:
            raise self._explained(error) from error

    @contextmanager
    def _transaction(self, *, durable: bool = False) -> Iterator[sqlite3.Connection]:
        """Every write survives a crash of Tuffy. A durable one also survives a power cut, for an fsync."""
        with self._reading() as db:
            db.execute(f"PRAGMA synchronous = {'FULL' if durable else 'NORMAL'}")
            with db:
                db.execute("BEGIN IMMEDIATE")
                yield db

    def _explained(self, error: sqlite3.Error | OSError) -> StoreError:
        remedies = {
            sqlite3.SQLITE_FULL: "Free some disk space.",
            sqlite3.SQLITE_BUSY: "Close the program that holds it locked.",
            sqlite3.SQLITE_CORRUPT: "It is damaged. Move it aside, and Tuffy starts a new one.",
            sqlite3.SQLITE_NOTADB: "It is damaged. Move it aside, and Tuffy starts a new one.",
        }
        code = getattr(error, "sqlite_errorcode", 0) & 0xFF
        reason = error.strerror if isinstance(error, OSError) else error
        remedy = remedies.get(code, "Check that its folder can be written and that the disk has space.")
        return StoreError(f"The session store {abbreviated(self._path)} cannot be used: {reason}.", remedy)
