"""The `memories` table of facts and episodes, and its full-text index. The caller holds the transaction."""

import json
import time
import zlib
from collections.abc import Iterable, Sequence
from contextlib import suppress
from sqlite3 import Connection
from typing import Any

from tuffy_tui.core.errors import UsageError
from tuffy_tui.core.memories import FactVersion, Memory
from tuffy_tui.text.terms import terms_in

INDEX = "words_of_memories"
SINCE = "memory_since"
_COLUMNS = "id, kind, folder, key, value, text, source, session, entry, created, updated, history"


def scope_of(is_fact: bool, folder: str) -> str:
    """An index term that no text contains, for filtering by folder. It can collide, so check the rows too."""
    return f"§{'f' if is_fact else 'e'}{zlib.crc32(folder.encode()):x}"


def from_row(row: Sequence[Any]) -> Memory:
    history: tuple[FactVersion, ...] = ()
    with suppress(ValueError, TypeError):
        history = tuple(FactVersion(*each) for each in json.loads(row[11])) if row[11] else ()
    return Memory._make((*row[:11], history))


def where(db: Connection, condition: str, *values: object) -> list[Memory]:
    return [from_row(row) for row in db.execute(f"SELECT {_COLUMNS} FROM memories WHERE {condition}", values)]


def numbered(db: Connection, numbers: Iterable[int]) -> dict[int, Memory]:
    query = f"SELECT {_COLUMNS}, number FROM memories WHERE number IN (SELECT value FROM json_each(?))"
    return {row[-1]: from_row(row) for row in db.execute(query, (json.dumps(list(numbers)),))}


def find(db: Connection, wanted: str) -> Memory:
    """The only memory whose id starts with `wanted`."""
    found = where(db, "id >= ? AND id < ? LIMIT 2", wanted, wanted + "\uffff") if wanted else []
    if len(found) != 1:
        cause = f"Several memories have an id that starts with {wanted}." if found else f"There is no memory {wanted}."
        raise UsageError(cause, "`tuffy memory list` shows their ids.")
    return found[0]


def put(db: Connection, memory: Memory) -> None:
    """Add a memory, or replace the one with its id. It gets the highest number, and has to be embedded again."""
    remove(db, [memory.id])
    # "I moved to Lyon" is found by its subject too, as the sentence that it replaced was.
    subject = memory.key.split() if memory.value and not memory.key.startswith("=") else []
    words = " ".join(dict.fromkeys((scope_of(memory.kind == "fact", memory.folder), *terms_in(memory.text), *subject)))
    history = json.dumps(memory.history, ensure_ascii=False) if memory.history else ""
    row = (*memory[:-1], history, words)
    number = db.execute(f"INSERT INTO memories ({_COLUMNS}, words) VALUES ({', '.join('?' * len(row))})", row).lastrowid
    db.execute(f"INSERT INTO {INDEX} (rowid, words) VALUES (?, ?)", (number, words))


def remove(db: Connection, ids: Iterable[str]) -> None:
    """Delete memories. Their words stay in the index's pages until `compact_index`."""
    for each in ids:
        for row in db.execute("DELETE FROM memories WHERE id = ? RETURNING number, words", (each,)).fetchall():
            db.execute(f"INSERT INTO {INDEX} ({INDEX}, rowid, words) VALUES ('delete', ?, ?)", row)


def compact_index(db: Connection) -> None:
    db.execute(f"INSERT INTO {INDEX} ({INDEX}) VALUES ('optimize')")


def listed(
    db: Connection, query: str = "", *, facts: bool | None = None, folder: str | None = None, limit: int = -1
) -> list[Memory]:
    """The memories that match every word of `query`: facts first, latest first. `folder` includes global facts."""
    conditions, values = ["1"], list[object]()
    for word in query[:500].split()[:16]:
        terms = terms_in(word)
        by_terms = " AND ".join(["instr(words, ?)"] * len(terms)) or "0"
        conditions.append(f"(instr(lower(text), ?) OR {by_terms})")
        values += [word.lower(), *(f" {term}" for term in terms)]
    if folder is not None:
        conditions.append("folder IN ('', ?)")
        values.append(folder)
    found: list[Memory] = []
    for is_fact in (True, False) if facts is None else (facts,):
        condition = " AND ".join(["kind = 'fact'" if is_fact else "kind != 'fact'", *conditions])
        found += where(db, f"{condition} ORDER BY updated DESC LIMIT ?", *values, limit - len(found))
    return found


def has_any(db: Connection, scopes: Iterable[str], except_chat: str = "") -> bool:
    """Whether the scopes hold a fact, or an episode of another chat than `except_chat`."""
    rows = f"{INDEX} CROSS JOIN memories ON number = {INDEX}.rowid WHERE {INDEX} MATCH ?"
    query = f"SELECT 1 FROM {rows} AND (kind = 'fact' OR session != ?) LIMIT 1"
    return any(db.execute(query, (f'"{scope}"', except_chat)).fetchall() for scope in scopes)


def counts(db: Connection) -> tuple[int, int]:
    """How many facts and how many episodes there are."""
    everything, facts = (
        db.execute(f"SELECT count(*) FROM memories {each}").fetchone()[0] for each in ("", "WHERE kind = 'fact'")
    )
    return facts, everything - facts


def is_forgotten(db: Connection, entry: str, created: float) -> bool:
    """Whether a message was forgotten, or predates a purge, so that nothing may be learned from it."""
    query = "SELECT 1 FROM forgotten WHERE entry = ? UNION SELECT 1 FROM state WHERE key = ? AND value + 0 >= ?"
    return bool(db.execute(query, (entry, SINCE, created)).fetchall())


def mark_forgotten(db: Connection, entries: Iterable[str]) -> None:
    db.executemany("INSERT OR IGNORE INTO forgotten VALUES (?, ?)", [(each, time.time()) for each in entries if each])
