"""Reading a session's tree of entries."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, suppress
from itertools import islice
from sqlite3 import Connection, Cursor, OperationalError
from typing import Any

from tuffy_tui.core.entries import Entry, Prompt
from tuffy_tui.core.gc_control import gc_paused
from tuffy_tui.core.pictures import text_of
from tuffy_tui.store import catalog, codec
from tuffy_tui.store.records import SavedSession

_Row = tuple[Any, ...]
_ENTRY = "id, parent, created, kind, body"
_MOST_ROWS_TO_PEEK = 500


@gc_paused()
def load(db: Connection, session: str) -> SavedSession:
    info = catalog.find(db, session)
    leaf = leaf_of(db, info.id)
    on_branch, others, missing = _partition(_latest_first(db, info.id, _ENTRY, _decoded), leaf)
    entries = _undamaged(on_branch)
    skipped = missing + len(on_branch) - len(entries)
    is_pending = db.execute("SELECT 1 FROM pending WHERE session = ?", (info.id,)).fetchall()
    return SavedSession(info, entries, leaf, skipped, bool(is_pending), _undamaged(others))


def leaf_of(db: Connection, session: str) -> str | None:
    leaf: str | None = db.execute("SELECT leaf FROM sessions WHERE id = ?", (session,)).fetchone()[0]
    return leaf


def has_entry(db: Connection, session: str, entry: str) -> bool:
    return bool(db.execute("SELECT 1 FROM entries WHERE session = ? AND id = ?", (session, entry)).fetchall())


def branch(db: Connection, session: str, leaf: str | None) -> tuple[Entry, ...]:
    return _undamaged(_partition(_latest_first(db, session, _ENTRY, _decoded), leaf)[0])


def count_messages(db: Connection, session: str, leaf: str | None) -> int:
    rows = _latest_first(db, session, "id, parent, kind IN ('prompt', 'reply')", list)
    return sum(row[2] for row in _partition(rows, leaf)[0])


def peek(db: Connection, session: str, around: str | None, count: int) -> list[Entry]:
    if not catalog.exists(db, session) or count < 1:
        return []
    after: list[Entry] = []
    if around and has_entry(db, session, around):
        after = list(islice(_messages(_descendants(db, session, around)), count - 1))
    else:
        around = leaf_of(db, session)
    wanted = count - min(len(after), count // 2)
    before = list(islice(_messages(_ancestors(db, session, around)), wanted))
    return [*reversed(before), *after][:count]


def recent_prompts(db: Connection, limit: int) -> list[str]:
    """The prompts that the user last typed, oldest first. A fork's copy has the same id, and counts once."""
    typed: dict[str, str] = {}
    query = (
        "SELECT id, body FROM entries WHERE kind = 'prompt'"
        " AND NOT (SELECT is_scripted FROM sessions WHERE sessions.id = session) ORDER BY created DESC"
    )
    with closing(db.execute(query)) as rows:
        for entry, data in rows:
            if len(typed) >= limit:
                break
            if isinstance(prompt := codec.decode("prompt", data), Prompt) and not prompt.is_automatic:
                typed[entry] = prompt.text
    return list(reversed(typed.values()))


def _latest_first(db: Connection, session: str, columns: str, collect: Callable[[Cursor], list[_Row]]) -> list[_Row]:
    """A session's rows. `collect` takes them as they are read, so that their JSON is never all in memory at once."""
    query = f"SELECT {columns} FROM entries WHERE session = ? ORDER BY number DESC"
    lenient, db.text_factory = db.text_factory, str  # A third faster, but it fails on invalid UTF-8.
    try:
        with suppress(OperationalError):
            return collect(db.execute(query, (session,)))
    finally:
        db.text_factory = lenient
    return collect(db.execute(query, (session,)))


def _partition(rows: Sequence[_Row], leaf: str | None) -> tuple[list[_Row], list[_Row], int]:
    """Split rows into the branch that ends at `leaf` and the rest, both oldest first, and count the branch's gaps."""
    known = {row[0] for row in rows}
    on_branch, others = [], []
    missing, wanted = 0, leaf
    for row in rows:
        if row[0] != wanted:
            if wanted is None or wanted in known:
                others.append(row)
                continue
            missing += 1  # A record is gone. The one written before it is the best guess at its parent.
        on_branch.append(row)
        wanted = row[1]
    return on_branch[::-1], others[::-1], missing


def _decoded(rows: Iterable[_Row]) -> list[_Row]:
    """For each row: its id, its parent, and its `Entry`, which is `None` if the record is damaged."""
    return [
        (entry, parent, Entry(body, parent, entry, created) if (body := codec.decode(kind, data)) else None)
        for entry, parent, created, kind, data in rows
    ]


def _undamaged(decoded: Iterable[_Row]) -> tuple[Entry, ...]:
    return tuple(entry for _, _, entry in decoded if entry)


def _messages(rows: Iterator[_Row]) -> Iterator[Entry]:
    return (entry for row in rows for entry in _undamaged(_decoded([row])) if text_of(entry.body))


# A tool's result can be large, and a preview shows none.
_PREVIEW = "id, parent, created, kind, CASE WHEN kind IN ('prompt', 'reply') THEN body END"


def _ancestors(db: Connection, session: str, entry: str | None) -> Iterator[_Row]:
    query = f"SELECT {_PREVIEW} FROM entries WHERE session = ? AND id = ?"
    for _ in range(_MOST_ROWS_TO_PEEK):
        if not (row := db.execute(query, (session, entry)).fetchone()):
            return
        yield row
        entry = row[1]


def _descendants(db: Connection, session: str, entry: str) -> Iterator[_Row]:
    """The entries that follow one, taking the latest child at each fork."""
    later = db.execute(
        "SELECT parent, id FROM entries WHERE session = :session"
        " AND number > (SELECT number FROM entries WHERE session = :session AND id = :entry)"
        " ORDER BY number LIMIT :most",
        {"session": session, "entry": entry, "most": _MOST_ROWS_TO_PEEK},
    )
    children = dict(later)
    while entry := children.pop(entry, None):
        yield next(_ancestors(db, session, entry))
