"""The store's file: its tables, its format version, and how it is opened."""

import os
import sqlite3
import time
from pathlib import Path

from tuffy_tui.core.errors import StoreError
from tuffy_tui.core.paths import abbreviated, open_private

FORMAT_VERSION = 1
_APPLICATION_ID = int.from_bytes(b"TUFY")
_BUSY_SECONDS = 10

_TABLES = (
    """CREATE TABLE sessions (
        id TEXT PRIMARY KEY, title TEXT NOT NULL, folder TEXT NOT NULL, model TEXT NOT NULL,
        created REAL NOT NULL, updated REAL NOT NULL, messages INTEGER NOT NULL DEFAULT 0,
        leaf TEXT)""",
    "CREATE INDEX sessions_by_update ON sessions (updated)",
    """CREATE TABLE entries (
        number INTEGER PRIMARY KEY, session TEXT NOT NULL REFERENCES sessions ON DELETE CASCADE,
        id TEXT NOT NULL, parent TEXT, kind TEXT NOT NULL, created REAL NOT NULL, body TEXT NOT NULL,
        UNIQUE (session, id))""",
    """CREATE TABLE pending (
        id TEXT PRIMARY KEY, session TEXT NOT NULL REFERENCES sessions ON DELETE CASCADE,
        parent TEXT, created REAL NOT NULL, body TEXT NOT NULL, owner TEXT NOT NULL)""",
    "CREATE TABLE drafts (place TEXT NOT NULL, text TEXT NOT NULL)",
    "CREATE TABLE state (key TEXT PRIMARY KEY, value TEXT NOT NULL)",
)


def connect(path: Path) -> sqlite3.Connection:
    if not path.exists():
        # Only a new file is opened here: closing any descriptor of a live one drops SQLite's locks on it.
        os.close(open_private(path, os.O_WRONLY))
    connection = sqlite3.connect(path, timeout=_BUSY_SECONDS, isolation_level=None)
    connection.text_factory = lambda data: data.decode("utf-8", "replace")
    try:
        is_new = _needs_tables(connection, path)
        _use_write_ahead_log(connection)
        connection.execute("PRAGMA foreign_keys = ON")
        connection.execute("PRAGMA secure_delete = ON")
        if is_new:
            _create_tables(connection, path)
    except BaseException:
        connection.close()
        raise
    return connection


def _needs_tables(connection: sqlite3.Connection, path: Path) -> bool:
    version, application, tables = connection.execute(
        "SELECT user_version, application_id, (SELECT count(*) FROM sqlite_master)"
        " FROM pragma_user_version, pragma_application_id"
    ).fetchone()
    if tables and application != _APPLICATION_ID:
        raise StoreError(f"{abbreviated(path)} is another program's database.", "Move it away, or set TUFFY_HOME.")
    if version > FORMAT_VERSION:
        raise StoreError(
            f"{abbreviated(path)} is from a newer Tuffy (format {version}; this one reads {FORMAT_VERSION}).",
            "Update Tuffy. The file was not changed.",
        )
    return not tables


def _use_write_ahead_log(connection: sqlite3.Connection) -> None:
    """SQLite skips its busy handler for this change, so two first launches at once need a wait of their own."""
    deadline = time.monotonic() + _BUSY_SECONDS
    while True:
        try:
            connection.execute("PRAGMA journal_mode = WAL")
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                raise
            time.sleep(0.02)
        else:
            return


def _create_tables(connection: sqlite3.Connection, path: Path) -> None:
    with connection:
        connection.execute("BEGIN IMMEDIATE")
        if _needs_tables(connection, path):  # Another window may have been quicker.
            for statement in _TABLES:
                connection.execute(statement)
            connection.execute(f"PRAGMA application_id = {_APPLICATION_ID}")
            connection.execute(f"PRAGMA user_version = {FORMAT_VERSION}")
