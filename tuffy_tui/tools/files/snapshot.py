"""An in-memory copy of a folder's files, for finding out later what a command changed. Everything here blocks."""

import os
import stat
import time
from collections import deque
from collections.abc import Callable, Container, Iterator
from contextlib import suppress
from operator import attrgetter
from pathlib import Path
from typing import NamedTuple

from tuffy_tui.core.walking import Rules, is_ignored, rules_above, rules_in
from tuffy_tui.tools.files.versions import Version, is_behind_a_link

MOST_ENTRIES, LARGEST_FILE, MOST_BYTES, MOST_SECONDS = 30_000, 8_000_000, 64_000_000, 2.0
# Their programs regenerate these, or keep them consistent.
_NEVER_COPIED = {".git", ".hg", ".svn", ".jj", "__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache"}
_DEPENDENCIES = {"node_modules", ".venv", "site-packages"}
_READING = os.O_RDONLY | getattr(os, "O_BINARY", 0) | getattr(os, "O_NONBLOCK", 0)
_signature = attrgetter("st_mode", "st_size", "st_ino", "st_mtime_ns", "st_ctime_ns")
_SECOND_NS, _CLOCK_TICK_NS = 10**9, 2 * 10**7


class FileChange(NamedTuple):
    """An undoable change. `None` means that nothing is there."""

    path: Path
    before: Version | None
    after: Version | None


class _Listing:
    """The status of each entry, by path, and the ignore rules of each folder that was entered.

    Paths are strings here, since `Path` would take most of the time. With an `earlier` listing, the same folders are
    entered as then, whatever the rules have become.
    """

    def __init__(
        self, root: str, is_private: Callable[[Path], bool], wanted: Container[Path], earlier: "_Listing | None" = None
    ) -> None:
        self.time_ns = time.time_ns()
        self.statuses: dict[str, os.stat_result] = {}
        self.folders: dict[str, Rules] = {}
        self.skipped: list[Path] = []
        self._root = root
        most, deadline = MOST_ENTRIES + len(earlier.statuses if earlier else ()), time.monotonic() + MOST_SECONDS
        waiting = deque([(root, rules_above(Path(root), Path(root)))])
        with suppress(OSError):
            self.statuses[root] = os.lstat(root)
        while waiting and len(self.statuses) < most and time.monotonic() < deadline:
            folder, inherited = waiting.popleft()
            with suppress(OSError):
                if len(names := os.listdir(folder)) > most:  # noqa: PTH208
                    waiting.append((folder, inherited))
                    break
                subfolders = self._add(folder, names)
                has_rules = ".gitignore" in names or ".git" in names
                rules = self.folders[folder] = rules_in(Path(folder), inherited) if has_rules else inherited
                for path in subfolders:
                    if earlier and _is_folder(earlier.statuses.get(path)):
                        waiting += [(path, rules)] if path in earlier.folders else []
                    elif is_private(as_path := Path(path)):
                        continue
                    elif as_path in wanted or not (as_path.name in _DEPENDENCIES or is_ignored(as_path, True, rules)):
                        waiting.append((path, rules))
                    else:
                        self.skipped.append(as_path)
        self.is_partial = bool(waiting)

    def _add(self, folder: str, names: list[str]) -> list[str]:
        """Record the status of a folder's entries, and return its subfolders."""
        prefix, subfolders = folder.rstrip(os.sep) + os.sep, []
        for name in names:
            if name in _NEVER_COPIED:
                continue
            path = prefix + name
            try:
                status = self.statuses[path] = os.lstat(path)
            except FileNotFoundError:
                continue
            if stat.S_ISDIR(status.st_mode):
                subfolders.append(path)
        return subfolders

    def is_unchanged(self, path: str, now: os.stat_result | None) -> bool:
        """Whether the status is as listed. False for a file just written: a write in the same tick leaves no trace."""
        if not (then := self.statuses.get(path)) or not now or _signature(then) != _signature(now):
            return False
        return self.time_ns - then.st_ctime_ns > (_CLOCK_TICK_NS if then.st_ctime_ns % _SECOND_NS else 2 * _SECOND_NS)

    def lacks(self, path: str) -> bool:
        """Whether the path is known not to exist. That is unknown inside a folder that was not entered."""
        if path in self.statuses or path == self._root:
            return path not in self.statuses
        parent = os.path.dirname(path)  # noqa: PTH120
        if parent in self.statuses and not _is_folder(self.statuses[parent]):
            return True
        return parent in self.folders or self.lacks(parent)

    def version(self, path: str, data: bytes | None) -> Version | None:
        """The entry with that copy of its contents. `None` if it is missing, or cannot be made again from that."""
        if not (status := self.statuses.get(path)):
            return None
        if stat.S_ISDIR(status.st_mode):
            return Version(b"", "folder", stat.S_IMODE(status.st_mode)) if path in self.folders else None
        if data is None:
            return None
        if stat.S_ISLNK(status.st_mode):
            return Version(data, "link")
        return Version(data, "file", stat.S_IMODE(status.st_mode))


class Snapshot:
    """Copies of a folder's files, newest first, up to a budget. Those unchanged since `previous` are not read again.

    A folder that `is_private` is not entered. Nor is an ignored one unless it is `wanted`, and `skipped` lists those.
    """

    def __init__(
        self, root: Path, is_private: Callable[[Path], bool], wanted: Container[Path], previous: "Snapshot | None"
    ) -> None:
        self._root, self._is_private = str(root), is_private
        self._listing = _Listing(self._root, is_private, wanted)
        self._copies: dict[str, bytes] = {}
        self.is_partial, self.skipped = self._listing.is_partial, self._listing.skipped
        budget, deadline = MOST_BYTES, time.monotonic() + MOST_SECONDS
        for path, status in sorted(self._listing.statuses.items(), key=lambda each: -each[1].st_mtime_ns):
            if not _fits(status, budget):
                continue
            data = previous._copies.get(path) if previous and previous._listing.is_unchanged(path, status) else None
            if data is None and time.monotonic() < deadline:
                data = _read(path, status)
            if data is not None:
                self._copies[path] = data
                budget -= len(data)

    def covers(self, path: Path) -> bool:
        """Whether a change to that entry would be noticed."""
        is_known = str(path) in self._listing.statuses or str(path.parent) in self._listing.folders
        return str(path) == self._root or (is_known and path.name not in _NEVER_COPIED and not self._is_private(path))

    def changes(self) -> tuple[list[FileChange], list[Path]]:
        """What has changed since: the entries that can be restored, and the paths that cannot."""
        then, now = self._listing, _Listing(self._root, self._is_private, (), self._listing)
        self.is_partial = then.is_partial or now.is_partial
        changes, uncopied, budget = list[FileChange](), list[Path](), MOST_BYTES
        for path in self._differing(now):
            old, new, as_path = then.statuses.get(path), now.statuses.get(path), Path(path)
            before = then.version(path, self._copies.get(path))
            after = now.version(path, _read(path, new) if new and _fits(new, budget) else None)
            if (old and not before) or (new and not after) or (new and is_behind_a_link(as_path)):
                uncopied += [] if old and new and _signature(old) == _signature(new) else [as_path]
            elif before != after:
                budget -= len(after.data if after else b"")
                changes.append(FileChange(as_path, before, after))
        # An old file at a new path was moved there, and what is gone may have been packed into a new one. Unless the
        # original can be put back, such a file may be the only copy.
        restorable, start = {each.before.data for each in changes if each.before}, then.time_ns - 2 * _SECOND_NS
        created = (
            path
            for path, before, after in changes
            if not before and after and after.kind == "file" and after.data not in restorable
        )
        is_anything_gone = any(str(path) not in now.statuses for path in uncopied)
        moved_in = {path for path in created if is_anything_gone or now.statuses[str(path)].st_mtime_ns < start}
        return [each for each in changes if each.path not in moved_in], sorted({*uncopied, *moved_in})

    def _differing(self, now: _Listing) -> Iterator[str]:
        then = self._listing
        for path in then.statuses | now.statuses:
            old, new = then.statuses.get(path), now.statuses.get(path)
            if then.is_unchanged(path, new) or not (old or then.lacks(path)) or not (new or now.lacks(path)):
                continue
            is_same_folder = old and new and _is_folder(old) and old.st_mode == new.st_mode
            if is_same_folder and (path in then.folders or then.is_partial):
                continue
            if not self._is_private(Path(path)):
                yield path


def _is_folder(status: os.stat_result | None) -> bool:
    return status is not None and stat.S_ISDIR(status.st_mode)


def _fits(status: os.stat_result, budget: int) -> bool:
    has_data = stat.S_ISREG(status.st_mode) or stat.S_ISLNK(status.st_mode)
    return has_data and status.st_size <= budget and status.st_size <= LARGEST_FILE


def _read(path: str, status: os.stat_result) -> bytes | None:
    """A file's bytes or a link's target. `None` if it is unreadable or still being written."""
    try:
        if stat.S_ISLNK(status.st_mode):
            return os.readlink(os.fsencode(path))  # noqa: PTH115
        descriptor = os.open(path, _READING)
        try:
            data = os.read(descriptor, status.st_size + 1)
        finally:
            os.close(descriptor)
    except OSError:
        return None
    return data if len(data) == status.st_size else None
