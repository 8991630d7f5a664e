"""The `memory_vectors` table, whose vectors are all of one model. The caller holds the transaction."""

from collections.abc import Iterable
from sqlite3 import Connection

from tuffy_tui.store import state
from tuffy_tui.store.memories import scope_of

_MODEL = "memory_vectors_model"
_FIRST_MODEL = "Xenova/all-MiniLM-L6-v2"  # The only one before stores named theirs.


def model_of(db: Connection) -> str:
    return state.get(db, _MODEL) or _FIRST_MODEL


def due(db: Connection, model: str, most: int) -> list[tuple[int, str]]:
    """The numbers and texts of some memories that `model` has not embedded: facts first, and then the newest."""
    is_due = "is_embedded = 0" if model_of(db) == model else "1"
    query = f"SELECT number, text FROM memories WHERE {is_due}"
    newest = db.execute(f"{query} ORDER BY number DESC LIMIT {most}").fetchall()
    if len(newest) < most:
        return newest
    return db.execute(f"{query} AND kind = 'fact' ORDER BY updated DESC LIMIT {most}").fetchall() or newest


def save(db: Connection, model: str, rows: Iterable[tuple[int, str, bytes | None]]) -> None:
    """Save the vectors of memories that are unchanged. `None` is for one that the model cannot read.

    Another model's vectors are deleted first, and their memories become due.
    """
    if model_of(db) != model:
        db.execute("DELETE FROM memory_vectors")
        db.execute("UPDATE memories SET is_embedded = 0")
        state.put(db, _MODEL, model)
    done = "UPDATE memories SET is_embedded = 1 WHERE number = ? AND text = ? RETURNING kind, folder"
    for number, text, vector in rows:
        for kind, folder in db.execute(done, (number, text)).fetchall():
            if vector:
                row = (number, scope_of(kind == "fact", folder), vector)
                db.execute("INSERT OR IGNORE INTO memory_vectors VALUES (NULL, ?, ?, ?)", row)
