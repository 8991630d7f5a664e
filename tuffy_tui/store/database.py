"""Runs transactions on the store's file, and copes with one that is locked, full, read-only, replaced or damaged."""

import errno
import sqlite3
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Literal, TypeVar

from tuffy_tui.core.errors import StoreError, TuffyError
from tuffy_tui.core.paths import abbreviated
from tuffy_tui.store import opening, writing
from tuffy_tui.store.file_lock import folder_lock

T = TypeVar("T")
Work = Callable[[sqlite3.Connection], T]
_Mode = Literal["read", "write", "durable", "bare"]
_UNWRITABLE = (sqlite3.SQLITE_READONLY, sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_IOERR, sqlite3.SQLITE_FULL)
_BYTES_NEEDED_TO_OPEN = 1 << 16


class Database:
    """A connection that opens on first use. After a recovery, the failed work is run again on the new store.

    If `is_incognito`, it only reads: it creates, migrates and repairs nothing.
    """

    def __init__(self, path: Path, *, is_incognito: bool = False) -> None:
        self.path = path
        self._is_incognito = is_incognito
        self._db: sqlite3.Connection | None = None
        self._is_read_only = False
        self._stamp_at_open: tuple[int, ...] = ()

    def read(self, work: Work[T]) -> T:
        """Run `work` in a read transaction, so that it sees one state of the store."""
        return self._run(work, "read")

    def write(self, work: Work[T], *, durable: bool = False) -> T:
        """Run `work` in a write transaction. All survive a crash; a `durable` one is synced, against a power cut."""
        return self._run(work, "durable" if durable else "write")

    def erase(self, work: Work[T]) -> tuple[T, bool]:
        """Run a delete and clear its bytes from the files. Returns its result, and False if a reader prevents that."""
        return self._run(work, "durable"), self._run(writing.scrub, "bare")

    def close(self) -> None:
        """Finish clearing deleted bytes, if the store is open and can take it, and disconnect."""
        if self._db:
            with suppress(OSError), folder_lock(self.path.parent):
                with suppress(sqlite3.Error):
                    writing.finish_scrubbing(self._db)
                self._disconnect()

    def _run(self, work: Work[T], mode: _Mode) -> T:
        if self._is_incognito and mode != "read":
            raise StoreError("Nothing is saved or changed while Tuffy is incognito.", "Start it without --incognito.")
        try:
            if self._is_incognito:
                return self._attempt(work, mode)
            with suppress(opening.DamageError):
                return self._attempt(work, mode)
            self._recover()
            return self._attempt(work, mode)
        except (sqlite3.Error, OSError) as error:
            raise _explained(error, self.path) from error

    def _attempt(self, work: Work[T], mode: _Mode) -> T:
        with folder_lock(self.path.parent):
            try:
                return self._transact(self._connected(mode), work, mode)
            except (TuffyError, OSError):
                raise
            except Exception as error:
                if opening.code_of(error) == sqlite3.SQLITE_READONLY:
                    self._disconnect()  # A connection that has found itself read-only stays so.
                if not opening.comes_from_damage(error, self.path):
                    raise
                if self._db:
                    opening.close_without_checkpoint(self._db, self.path)
                    self._db = None
                raise opening.DamageError(str(error)) from error

    def _transact(self, db: sqlite3.Connection, work: Work[T], mode: _Mode) -> T:
        if mode == "bare":
            return work(db)
        if mode != "read":
            db.execute(f"PRAGMA synchronous = {'FULL' if mode == 'durable' else 'NORMAL'}")
        with db:
            db.execute("BEGIN" if mode == "read" else "BEGIN IMMEDIATE")
            opening.refuse_newer(db.execute("PRAGMA user_version").fetchone()[0], self.path)
            return work(db)

    def _connected(self, mode: _Mode) -> sqlite3.Connection:
        if self._db and self._stamp_at_open == self._stamp() and (mode == "read" or not self._is_read_only):
            return self._db
        self._disconnect()
        self._is_read_only = self._is_incognito
        self._stamp_at_open = self._stamp()
        if self._is_incognito:
            self._db = (
                opening.connect_read_only_upgraded(self.path) if self._stamp_at_open else opening.connect_in_memory()
            )
            return self._db
        if not self._stamp_at_open and opening.copies(self.path, "recovered"):
            raise opening.DamageError("its recovery was cut short")
        try:
            self._db = opening.connect(self.path)
        except (sqlite3.Error, OSError) as error:
            is_unwritable = isinstance(error, OSError) or opening.code_of(error) in _UNWRITABLE
            if mode != "read" or not is_unwritable or not self.path.is_file():
                raise
            self._db = opening.connect_read_only_upgraded(self.path)
            self._is_read_only = True
        self._stamp_at_open = self._stamp()
        return self._db

    def _stamp(self) -> tuple[int, ...]:
        """Identifies the file. A read-only connection may miss writes, so its stamp changes with each of them."""
        try:
            file = self.path.stat()
        except FileNotFoundError:
            return ()
        if self._is_read_only:
            return file.st_ino, file.st_mtime_ns, opening.size_of(opening.beside(self.path, "-wal"))
        return (file.st_ino,)

    def _disconnect(self) -> None:
        if self._db:
            self._db.close()
            self._db = None

    def _recover(self) -> None:
        from tuffy_tui.store.recovery import recover

        with folder_lock(self.path.parent, exclusive=True):
            if self._stamp()[:1] in (self._stamp_at_open[:1], ()):  # Otherwise another window has already replaced it.
                recover(self.path)


def _explained(error: sqlite3.Error | OSError, path: Path) -> StoreError:
    """The error for the user, with a remedy."""
    code = opening.code_of(error)
    remedy = "Check that it and its folder can be written, and that the disk has space."
    reason = error.strerror if isinstance(error, OSError) else error
    if code in (sqlite3.SQLITE_IOERR, sqlite3.SQLITE_CANTOPEN) and _is_full(path.parent):
        reason, remedy = "the disk is full", "Free some disk space."
    elif code == sqlite3.SQLITE_FULL or getattr(error, "errno", 0) in (errno.ENOSPC, errno.EDQUOT):
        remedy = "Free some disk space."
    elif code == sqlite3.SQLITE_BUSY or isinstance(error, TimeoutError):
        remedy = "Wait for the program that holds it locked, or close it."
    return StoreError(f"The chat store {abbreviated(path)} cannot be used: {reason}.", remedy)


def _is_full(folder: Path) -> bool:
    """Whether the disk is full. SQLite reports that itself only if it got as far as writing a page."""
    import shutil

    try:
        return shutil.disk_usage(folder).free < _BYTES_NEEDED_TO_OPEN
    except OSError:
        return False
