"""Changes a session's tree: appends entries, moves the leaf and deletes. The caller holds the transaction."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from sqlite3 import Connection, OperationalError
from typing import TYPE_CHECKING

from tuffy_tui.core.entries import Entry, Prompt, Reply, new_id
from tuffy_tui.core.session_info import SessionInfo
from tuffy_tui.store import catalog, codec, index, owners, pictures, reading, state
from tuffy_tui.store.records import SessionGoneError
from tuffy_tui.text.formatting import encodable

if TYPE_CHECKING:
    from tuffy_tui.store.forgetting import Forgotten

_GONE = "This chat is no longer in the store."
_ABANDONED = "Tuffy was closed before this reply was finished."
MOST_BYTES_TO_VACUUM_AT_ONCE = 64_000_000
_NEEDS_VACUUM = "needs_vacuum"


def append(db: Connection, info: SessionInfo, entries: Sequence[Entry], leaf: str | None = None) -> SessionInfo:
    parent = entries[0].parent
    seen = leaf or parent
    found = db.execute("SELECT leaf FROM sessions WHERE id = ?", (info.id,)).fetchone()
    if found is None:
        if seen:
            raise SessionGoneError(_GONE)
        catalog.insert(db, info)
    elif found[0] != seen:
        if parent and not reading.has_entry(db, info.id, parent):
            raise SessionGoneError("A part of this chat is no longer in the store.")
        chain = [*reading.branch(db, info.id, parent), *entries]
        parents = [None, *(entry.id for entry in chain)]
        entries = [replace(entry, parent=parent) for entry, parent in zip(chain, parents, strict=False)]
        info = replace(info, id=new_id(), title=f"{info.title} (branch)", is_pinned=False, is_archived=False)
        catalog.insert(db, info)
    _insert(db, info.id, entries)
    db.executemany("DELETE FROM pending WHERE id = ?", [(entry.id,) for entry in entries])
    # A streaming reply stays at the end of the branch, whatever its process appends meanwhile.
    db.execute(
        "UPDATE pending SET parent = ? WHERE session = ? AND parent IS ? AND owner = ?",
        (entries[-1].id, info.id, parent, owners.this_process()),
    )
    messages = sum(isinstance(entry.body, Prompt | Reply) for entry in entries)
    has_prompt = any(isinstance(entry.body, Prompt) for entry in entries)
    db.execute(
        "UPDATE sessions SET leaf = ?, model = ?, folder = ?, updated = ?, messages = messages + ?,"
        " is_archived = is_archived AND NOT ?, is_scripted = is_scripted AND ? WHERE id = ?",
        (
            entries[-1].id,
            encodable(info.model),
            encodable(info.folder),
            entries[-1].created,
            messages,
            has_prompt,
            info.is_scripted,
            info.id,
        ),
    )
    if seen != parent:  # This is another branch, so count its messages again.
        set_leaf(db, info.id, entries[-1].id)
    return info


def add_tree(db: Connection, info: SessionInfo, entries: Sequence[Entry], leaf: str | None) -> int:
    found = db.execute("SELECT leaf FROM sessions WHERE id = ?", (info.id,)).fetchone()
    if found is None:
        catalog.insert(db, info)
    stored = {entry for (entry,) in db.execute("SELECT id FROM entries WHERE session = ?", (info.id,))}
    offered = {entry.id: entry for entry in entries}
    lacking = [entry for entry in offered.values() if entry.id not in stored]
    if lacking:
        last_message = [entry.id for entry in reading.peek(db, info.id, None, 1)]
        _insert(db, info.id, lacking)
        if found is None or found[0] is None or not offered.keys().isdisjoint([found[0], *last_message]):
            set_leaf(db, info.id, leaf)
        db.execute("UPDATE sessions SET updated = max(updated, ?) WHERE id = ?", (info.updated, info.id))
    return len(lacking)


def set_leaf(db: Connection, session: str, leaf: str | None) -> None:
    messages = reading.count_messages(db, session, leaf)
    db.execute("UPDATE sessions SET leaf = ?, messages = ? WHERE id = ?", (leaf, messages, session))


def save_pending(db: Connection, session: str, reply: Entry) -> None:
    if not catalog.exists(db, session):
        raise SessionGoneError(_GONE)
    if not reading.has_entry(db, session, reply.id):
        row = (reply.id, session, reply.parent, reply.created, codec.encode(reply.body)[1], owners.this_process())
        db.execute("INSERT OR REPLACE INTO pending VALUES (?, ?, ?, ?, ?, ?)", row)


def abandoned(db: Connection) -> list[str]:
    """The ids of the pending replies whose processes have died."""
    return [entry for entry, owner in db.execute("SELECT id, owner FROM pending") if not owners.is_alive(owner)]


def seal_abandoned(db: Connection) -> None:
    """Append each abandoned reply to its session, marked as interrupted."""
    for entry in abandoned(db):
        rows = db.execute("DELETE FROM pending WHERE id = ? RETURNING session, parent, created, body", (entry,))
        for session, parent, created, data in rows.fetchall():
            reply = codec.decode("reply", data)
            if isinstance(reply, Reply) and not reading.has_entry(db, session, entry):
                if parent and not reading.has_entry(db, session, parent):
                    parent = reading.leaf_of(db, session)
                reply = replace(reply, outcome="interrupted", problem=_ABANDONED)
                leaf = reading.leaf_of(db, session) if reply.is_spare else None  # Its rival may have moved that.
                append(db, catalog.find(db, session), [Entry(reply, parent, entry, created)], leaf)


def _insert(db: Connection, session: str, entries: Sequence[Entry]) -> None:
    (first,) = db.execute("SELECT ifnull(max(number), 0) + 1 FROM entries").fetchone()
    numbered = list(enumerate(entries, first))
    db.executemany(
        "INSERT INTO entries (number, session, id, parent, created, kind, body) VALUES (?, ?, ?, ?, ?, ?, ?)",
        ((number, session, each.id, each.parent, each.created, *codec.encode(each.body)) for number, each in numbered),
    )
    pictures.record_uses(db, session, (entry.body for entry in entries))
    index.add(db, session, ((number, entry.body) for number, entry in numbered))


def delete(db: Connection, session: str) -> "Forgotten":
    from tuffy_tui.store.forgetting import forget_session

    forgotten = forget_session(db, session)
    if catalog.exists(db, session):
        index.remove(db, session)
    delete_rows(db, session)
    return forgotten


def delete_rows(db: Connection, session: str) -> None:
    pictures.release(db, session)
    for table, column in (("entries", "session"), ("pending", "session"), ("drafts", "place"), ("sessions", "id")):
        db.execute(f"DELETE FROM {table} WHERE {column} = ?", (session,))


def scrub(db: Connection) -> bool:
    """Clear deleted bytes from the files, outside any transaction. False if a reader keeps old pages in the log.

    `secure_delete` misses the copy that a row leaves in a page's unused space when SQLite moves it. Only VACUUM
    clears that. It would block a large store for seconds, so there it is left to `finish_scrubbing`.
    """
    (size,) = db.execute("SELECT page_count * page_size FROM pragma_page_count, pragma_page_size").fetchone()
    with suppress(OperationalError):  # A full disk is a reason to delete, and must not make it fail.
        state.put(db, _NEEDS_VACUUM, "yes")
        if size <= MOST_BYTES_TO_VACUUM_AT_ONCE:
            _vacuum(db)
    return _empty_log(db)


def finish_scrubbing(db: Connection) -> None:
    """Vacuum the store if a delete has left that for later."""
    if state.get(db, _NEEDS_VACUUM):
        _vacuum(db)
        _empty_log(db)


def _vacuum(db: Connection) -> None:
    db.execute("VACUUM")
    db.execute("DELETE FROM state WHERE key = ?", (_NEEDS_VACUUM,))


def _empty_log(db: Connection) -> bool:
    return not db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]
