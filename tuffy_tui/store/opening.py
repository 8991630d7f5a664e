"""Opens the store's file: checks that it is Tuffy's, recognises damage, and migrates older formats."""

import os
import sqlite3
import time
from contextlib import closing
from pathlib import Path

from tuffy_tui.core.errors import StoreError
from tuffy_tui.core.events import Notice
from tuffy_tui.core.paths import abbreviated, open_private
from tuffy_tui.store import state
from tuffy_tui.store.schema import APPLICATION_ID, FORMAT_VERSION, upgrade

BUSY_SECONDS = 10.0
# Damage to the header or to the list of tables, which SQLite reports as a plain error.
_SIGNS_OF_DAMAGE = ("unsupported file format", "no such table", "vtable constructor failed", "invalid fts5 file format")


class DamageError(sqlite3.DatabaseError):
    """Damage that SQLite itself does not notice."""


def code_of(error: Exception) -> int:
    return int(getattr(error, "sqlite_errorcode", 0)) & 0xFF


def is_damage(error: Exception) -> bool:
    if code_of(error) == sqlite3.SQLITE_ERROR:
        return str(error).startswith(_SIGNS_OF_DAMAGE)
    return isinstance(error, DamageError) or code_of(error) in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)


def comes_from_damage(error: Exception, path: Path) -> bool:
    """Whether damage caused an error. A wrong type or a broken constraint may, so then the file is checked."""
    if is_damage(error):
        return True
    if code_of(error) not in (0, sqlite3.SQLITE_ERROR, sqlite3.SQLITE_CONSTRAINT, sqlite3.SQLITE_TOOBIG):
        return False  # Locked, full or read-only.
    try:
        with closing(connect_read_only(path)) as db:
            return bool(db.execute("PRAGMA integrity_check(1)").fetchone()[0] != "ok")
    except sqlite3.Error as failure:
        return is_damage(failure)
    except UnicodeDecodeError:  # SQLite's complaint quotes the garbled bytes.
        return True


def beside(path: Path, suffix: str) -> Path:
    return path.with_name(path.name + suffix)


def copies(path: Path, kind: str) -> list[Path]:
    """The store's copies of a kind (`backup`, `damaged` or `recovered`), oldest first."""
    start = f"{path.name}.{kind}-"
    return sorted(each for each in path.parent.glob("*.db") if each.name.startswith(start))


def size_of(path: Path) -> int:
    try:
        return path.stat().st_size
    except FileNotFoundError:
        return 0


def open_file(path: Path, options: str = "mode=rw") -> sqlite3.Connection:
    db = sqlite3.connect(f"{path.absolute().as_uri()}?{options}", BUSY_SECONDS, isolation_level=None, uri=True)
    db.text_factory = _lenient_text
    return db


def create_private(path: Path) -> None:
    # Only a new file is opened here: closing any descriptor of a live one drops SQLite's locks on it.
    if not path.exists():
        os.close(open_private(path, os.O_WRONLY))


def connect(path: Path) -> sqlite3.Connection:
    """Open the store for reading and writing, and create or migrate it if need be."""
    # The marker tells an empty file that a first launch is creating, or died creating, from a store that was emptied.
    marker = beside(path, ".new")
    if not path.exists():
        create_private(marker)
        create_private(path)
    was_emptied = not size_of(path) and not marker.exists()
    if not os.access(path, os.W_OK):  # SQLite would create its log read-only too, and leave it so.
        raise PermissionError(0, "it is read-only")
    _check_before_opening(path)
    db = open_file(path)
    try:
        version = format_of(db, path)
        _use_write_ahead_log(db)
        db.execute("PRAGMA foreign_keys = ON")
        db.execute("PRAGMA secure_delete = ON")
        db.execute(f"PRAGMA journal_size_limit = {16 << 20}")
        if version < FORMAT_VERSION:
            _migrate(db, path, was_emptied=was_emptied)
            marker.unlink(missing_ok=True)
    except BaseException:
        close_without_checkpoint(db, path)
        raise
    return db


def connect_read_only(path: Path) -> sqlite3.Connection:
    """Open the store as it is. This changes nothing, and works where nothing can be written."""
    has_log = size_of(beside(path, "-wal")) > 0
    if has_log and not size_of(path):
        raise DamageError("the file is empty")  # SQLite would delete the log.
    if os.access(path, os.W_OK) or beside(path, "-shm").exists():
        db = open_file(path, "mode=ro")
        try:
            db.execute("PRAGMA user_version")
        except sqlite3.Error as error:
            db.close()
            if is_damage(error) or code_of(error) == sqlite3.SQLITE_BUSY:
                raise
        else:
            return db
    if not has_log:
        return open_file(path, "immutable=1")
    db = open_file(path, f"mode=ro&vfs={'win32' if os.name == 'nt' else 'unix'}-none")
    db.execute("PRAGMA locking_mode = EXCLUSIVE")  # The log's index is then kept in memory.
    return db


def connect_read_only_upgraded(path: Path) -> sqlite3.Connection:
    """Open a store that cannot be written. An older format is migrated in a temporary copy."""
    db = connect_read_only(path)
    try:
        if (version := format_of(db, path)) == FORMAT_VERSION:
            return db
        copy = sqlite3.connect("", isolation_level=None)
        copy.text_factory = _lenient_text
        db.backup(copy)
    except BaseException:
        db.close()
        raise
    db.close()
    with copy:
        copy.execute("BEGIN")
        upgrade(copy, version)
    return copy


def connect_in_memory() -> sqlite3.Connection:
    """An empty store."""
    db = sqlite3.connect(":memory:", isolation_level=None)
    upgrade(db, 0)
    return db


def close_without_checkpoint(db: sqlite3.Connection, path: Path) -> None:
    """Close, and leave the log as it is. The last connection checkpoints, unless it is read-only."""
    try:
        with closing(open_file(path, "mode=ro")) as last:
            last.execute("PRAGMA busy_timeout = 0")
            try:
                last.execute("PRAGMA user_version")
            finally:
                db.close()
    except (sqlite3.Error, UnicodeDecodeError):
        db.close()


def format_of(db: sqlite3.Connection, path: Path) -> int:
    """The format's version, or 0 for a new file. Raises for a newer store or another program's database."""
    version, application, names = db.execute(
        "SELECT user_version, application_id, (SELECT group_concat(name, ' ') FROM sqlite_master)"
        " FROM pragma_user_version, pragma_application_id"
    ).fetchone()
    if application == APPLICATION_ID:
        refuse_newer(version, path)
    elif names and "sessions_by_update" not in names.split():
        raise StoreError(f"{abbreviated(path)} is another program's database.", "Move it away, or set TUFFY_HOME.")
    if names and (application != APPLICATION_ID or version < 1):
        raise DamageError("its header is wrong")
    return int(version)


def refuse_newer(version: int, path: Path) -> None:
    if version > FORMAT_VERSION:
        raise StoreError(
            f"{abbreviated(path)} is from a newer Tuffy (format {version}; this one reads {FORMAT_VERSION}).",
            "Update Tuffy. The file was not changed.",
        )


def _lenient_text(data: bytes) -> str:
    return data.decode("utf-8", "replace")


def _check_before_opening(path: Path) -> None:
    """Check the format read-only. If there is a log, opening and closing would change even a bad file."""
    if size_of(beside(path, "-wal")):
        with closing(connect_read_only(path)) as db:
            format_of(db, path)


def _use_write_ahead_log(db: sqlite3.Connection) -> None:
    """Switch to WAL. SQLite skips its busy handler for this, so two first launches have to retry."""
    deadline = time.monotonic() + BUSY_SECONDS
    while True:
        try:
            db.execute("PRAGMA journal_mode = WAL")
        except sqlite3.OperationalError as error:
            if code_of(error) != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                raise
            time.sleep(0.02)
        else:
            return


def _migrate(db: sqlite3.Connection, path: Path, *, was_emptied: bool) -> None:
    with db:
        db.execute("BEGIN IMMEDIATE")
        if (version := format_of(db, path)) == FORMAT_VERSION:  # Another window was quicker.
            return
        backup = _back_up(path, version) if version else None
        upgrade(db, version)
        if was_emptied:
            text = f"{abbreviated(path)} was empty, so any chats that it held are gone. A new store has been started."
            state.add_notice(db, Notice(text, "If you have a backup, quit Tuffy and put it in that place.", "warning"))
        if backup:
            text = f"The chat store was brought from format {version} to {FORMAT_VERSION}."
            state.add_notice(db, Notice(text, f"A copy from before is {abbreviated(backup)}. Delete it when you like."))


def _back_up(path: Path, version: int) -> Path:
    """Copy the store before a migration. The caller holds the write lock, so the copy is exact."""
    backup, partial = beside(path, f".backup-format-{version}.db"), beside(path, ".partial")
    try:
        for stale in (partial, beside(partial, "-journal")):
            stale.unlink(missing_ok=True)
        create_private(partial)
        with closing(open_file(path, "mode=ro")) as source, closing(open_file(partial)) as copy:
            source.backup(copy)
            copy.execute("PRAGMA journal_mode = DELETE")
        partial.replace(backup)
    finally:
        partial.unlink(missing_ok=True)
    return backup
