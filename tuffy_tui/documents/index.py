"""The SQLite index of one set of documents. It is made from the files alone, so a damaged one is simply made again."""

import json
import os
import sqlite3
from collections.abc import Iterable, Sequence
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from tuffy_tui.documents.sets import DocumentSet, key_for
from tuffy_tui.retrieval.tables import Tables

TABLES = Tables("passages", "words_of_passages", "vectors", "passage")
# Raise it when reading, splitting or the terms change, and every index is made again.
VERSION = 1
_SCHEMA = f"""
CREATE TABLE files (
    number INTEGER PRIMARY KEY AUTOINCREMENT, name BLOB NOT NULL UNIQUE, signature TEXT NOT NULL,
    problem TEXT NOT NULL, characters INTEGER NOT NULL, is_a_table INTEGER NOT NULL);
CREATE TABLE passages (
    number INTEGER PRIMARY KEY, file INTEGER NOT NULL, place TEXT NOT NULL, heading TEXT NOT NULL,
    needs_vector INTEGER NOT NULL, words TEXT NOT NULL, text TEXT NOT NULL);
CREATE INDEX passages_by_file ON passages (file);
CREATE INDEX passages_to_embed ON passages (number) WHERE needs_vector = 1;
CREATE VIRTUAL TABLE words_of_passages USING fts5(words, content='', columnsize=0, detail=none, tokenize='ascii');
CREATE TABLE vectors (
    number INTEGER PRIMARY KEY AUTOINCREMENT, passage INTEGER NOT NULL UNIQUE, scope TEXT NOT NULL,
    vector BLOB NOT NULL);
CREATE TABLE state (name TEXT PRIMARY KEY, value TEXT NOT NULL);
PRAGMA user_version = {VERSION};
"""
_PASSAGES = """SELECT passages.number, files.name, signature, is_a_table, place, heading, text
    FROM passages JOIN files ON files.number = file"""


class Row(NamedTuple):
    """A passage in the index. `heading` is a title or a table's header, which helps to make sense of it."""

    number: int
    file: str
    signature: str
    is_a_table: bool
    place: str
    heading: str
    text: str


class Summary(NamedTuple):
    """What an index holds. `skipped` has each unreadable file with the reason.

    If its folder `is_missing`, as on a disk that is unplugged, the index is kept, and gives no passage.
    """

    files: int = 0
    characters: int = 0
    passages: int = 0
    without_vectors: int = 0
    skipped: tuple[tuple[str, str], ...] = ()
    is_partial: bool = False
    is_missing: bool = False


def index_path(documents: DocumentSet) -> Path:
    return documents.home / "index.db"


def tables_name(file: str) -> str:
    """The start of the names under which a file's tables are kept, beside the index."""
    return f"tables-{key_for(file)}"


def signature_of(path: Path) -> str:
    """Changes whenever the file does. Empty if it is gone."""
    try:
        status = path.lstat()
    except OSError:
        return ""
    return f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns} {status.st_ino}"


def connect(documents: DocumentSet, *, is_read_only: bool = False) -> sqlite3.Connection:
    """Open an index. Raises `sqlite3.Error` if there is none of this version."""
    uri = f"{index_path(documents).as_uri()}?mode={'ro' if is_read_only else 'rw'}"
    db = sqlite3.connect(uri, uri=True, timeout=30, check_same_thread=False)
    try:
        if db.execute("PRAGMA user_version").fetchone() != (VERSION,):
            raise sqlite3.DatabaseError("it is of another version")
        db.executescript("PRAGMA secure_delete = ON; PRAGMA synchronous = NORMAL")
    except sqlite3.Error:
        db.close()
        raise
    return db


def create(documents: DocumentSet) -> None:
    """Replace the index by an empty one."""
    for path in [*documents.home.glob("index.db*"), *documents.home.glob("tables-*")]:
        path.unlink(missing_ok=True)
    index_path(documents).touch(0o600)
    with closing(sqlite3.connect(index_path(documents))) as db:
        db.executescript(f"PRAGMA journal_mode = WAL; BEGIN; {_SCHEMA} COMMIT;")


def rows(db: sqlite3.Connection, condition: str, *values: object) -> list[Row]:
    found = db.execute(f"{_PASSAGES} WHERE {condition} ORDER BY passages.number", values)
    return [Row(number, os.fsdecode(name), *rest) for number, name, *rest in found]


def numbered(db: sqlite3.Connection, numbers: Iterable[int]) -> dict[int, Row]:
    found = rows(db, "passages.number IN (SELECT value FROM json_each(?))", json.dumps(list(numbers)))
    return {row.number: row for row in found}


def state(db: sqlite3.Connection, name: str) -> str:
    return "".join(value for (value,) in db.execute("SELECT value FROM state WHERE name = ?", (name,)))


def set_state(db: sqlite3.Connection, name: str, value: str) -> None:
    db.execute("INSERT OR REPLACE INTO state VALUES (?, ?)", (name, value))


def summary(db: sqlite3.Connection) -> Summary:
    files, characters = db.execute("SELECT count(*), total(characters) FROM files WHERE problem = ''").fetchone()
    (passages,) = db.execute("SELECT count(*) FROM passages").fetchone()
    (without_vectors,) = db.execute("SELECT count(*) FROM passages WHERE needs_vector = 1").fetchone()
    skipped = db.execute("SELECT name, problem FROM files WHERE problem != '' ORDER BY name")
    problems = tuple((os.fsdecode(name), problem) for name, problem in skipped)
    return Summary(files, int(characters), passages, without_vectors, problems, state(db, "complete") != "yes")


def to_embed(db: sqlite3.Connection, model: str, most: int) -> list[Row]:
    """Some passages that lack a vector of `model`. Another model's vectors are dropped."""
    if state(db, "model") != model:
        with db:
            db.execute("DELETE FROM vectors")
            db.execute("UPDATE passages SET needs_vector = 1 WHERE needs_vector = 2")
            set_state(db, "model", model)
    waiting = "SELECT number FROM passages WHERE needs_vector = 1 ORDER BY number LIMIT ?"
    return rows(db, f"passages.number IN ({waiting})", most)


def save_vectors(db: sqlite3.Connection, model: str, embedded: Sequence[tuple[Row, bytes]]) -> None:
    """Save each passage's vector, unless it has changed meanwhile. An empty vector means that it can have none.

    `needs_vector` is 0 for a passage that is never embedded, 1 while it waits, and 2 once it is done.
    """
    done = "UPDATE passages SET needs_vector = 2 WHERE number = ? AND text = ? AND needs_vector = 1"
    with db:
        for row, vector in embedded if state(db, "model") == model else ():
            if db.execute(done, (row.number, row.text)).rowcount and vector:
                db.execute("INSERT OR REPLACE INTO vectors VALUES (NULL, ?, '', ?)", (row.number, vector))
