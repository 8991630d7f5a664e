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

MOST_ENTRIES, LARGEST_FILE, MOST_BYTES, MOST_SECONDS = 30_000, 8_000_000, 64_000_000, 2.0
# Their programs regenerate these, or keep them consistent.
_NEVER_COPIED = {".git", ".hg", ".svn", ".jj", "__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache"}
_DEPENDENCIES = {"node_modules", ".venv", "site-packages"}
_READING = os.O_RDONLY | getattr(os, "O_BINARY", 0) | getattr(os, "O_NONBLOCK", 0)
_signature = attrgetter("st_mode", "st_size", "st_ino", "st_mtime_ns", "st_ctime_ns")
_SECOND_NS, _CLOCK_TICK_NS = 10**9, 2 * 10**7


class FileChange(NamedTuple):
    """An undoable change. `None` means no file, `mode` is the old one, and `new_folders` counts new parents."""

    path: Path
    before: bytes | None
    after: bytes | None
    mode: int
    new_folders: int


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
        most, deadline = MOST_ENTRIES + len(earlier.statuses if earlier else ()), time.monotonic() + MOST_SECONDS
        waiting = deque([(root, rules_above(Path(root), Path(root)))])
        while waiting and len(self.statuses) < most and time.monotonic() < deadline:
            folder, inherited = waiting.popleft()
            with suppress(OSError):
                if len(names := os.listdir(folder)) > most:  # noqa: PTH208
                    waiting.append((folder, inherited))
                    break
                statuses = _statuses(folder, names)
                self.statuses |= statuses
                has_rules = ".gitignore" in names or ".git" in names
                rules = self.folders[folder] = rules_in(Path(folder), inherited) if has_rules else inherited
                for path in (path for path, status in statuses.items() if stat.S_ISDIR(status.st_mode)):
                    if earlier and _is_folder(earlier.statuses.get(path)):
                        is_wanted = path in earlier.folders
                    else:
                        as_path = Path(path)
                        is_output = as_path.name in _DEPENDENCIES or is_ignored(as_path, True, rules)
                        is_wanted = (as_path in wanted or not is_output) and not is_private(as_path)
                    waiting += [(path, rules)] if is_wanted else []
        self.is_partial = bool(waiting)

    def is_unchanged(self, path: str, now: os.stat_result | None) -> bool:
        """Whether the status is as listed. False for a file just written: a write in the same tick leaves no trace."""
        if not (then := self.statuses.get(path)) or not now or _signature(then) != _signature(now):
            return False
        return self.time_ns - then.st_ctime_ns > (_CLOCK_TICK_NS if then.st_ctime_ns % _SECOND_NS else 2 * _SECOND_NS)

    def lacks(self, path: str) -> bool:
        """Whether the path is known not to exist. That is unknown inside a folder that was not entered."""
        if path in self.statuses or path in self.folders or (parent := os.path.dirname(path)) == path:  # noqa: PTH120
            return False
        if parent in self.statuses and not _is_folder(self.statuses[parent]):
            return True
        return parent in self.folders or self.lacks(parent)


class Snapshot:
    """Copies of a folder's files, newest first, up to a budget. Those unchanged since `previous` are not read again.

    A folder that `is_private` is not entered, and nor is an ignored one unless it is `wanted`.
    """

    def __init__(
        self, root: Path, is_private: Callable[[Path], bool], wanted: Container[Path], previous: "Snapshot | None"
    ) -> None:
        self._root, self._is_private = str(root), is_private
        self._listing = _Listing(self._root, is_private, wanted)
        self._copies: dict[str, bytes] = {}
        self.is_partial = self._listing.is_partial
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

    def changes(self) -> tuple[list[FileChange], list[Path]]:
        """What has changed since: the files that can be restored, deletions first, and the paths that cannot."""
        then, now = self._listing, _Listing(self._root, self._is_private, (), self._listing)
        self.is_partial = then.is_partial or now.is_partial
        changes, uncopied, budget = list[FileChange](), list[Path](), MOST_BYTES
        differing = list(self._differing(now))
        parents = set(map(os.path.dirname, differing))
        for path in differing:
            old, new, as_path = then.statuses.get(path), now.statuses.get(path), Path(path)
            if _is_folder(old) or _is_folder(new):
                uncopied += [] if path in parents else [as_path]  # Nothing in it is recorded.
                old, new = (None if _is_folder(each) else each for each in (old, new))
            if not (old or new):
                continue
            before, after = self._copies.get(path), _read(path, new) if new and _fits(new, budget) else None
            if (old and before is None) or (new and after is None) or as_path.parent != as_path.parent.resolve():
                uncopied += [] if old and new and _signature(old) == _signature(new) else [as_path]
            elif before != after:
                budget -= len(after or b"")
                new_folders = [str(each) in then.folders for each in as_path.parents].index(True)
                changes.append(FileChange(as_path, before, after, stat.S_IMODE(old.st_mode) if old else 0, new_folders))
            elif old and new and old.st_mode != new.st_mode:
                uncopied.append(as_path)
        # An old file at a new path was moved there, and what is gone may have been packed into a new one. Unless the
        # original can be put back, such a file may be the only copy.
        restorable, start = {each.before for each in changes}, then.time_ns - 2 * _SECOND_NS
        created = (each for each in changes if each.before is None and each.after not in restorable)
        is_anything_gone = any(str(path) not in now.statuses for path in uncopied)
        moved_in = {
            each.path for each in created if is_anything_gone or now.statuses[str(each.path)].st_mtime_ns < start
        }
        kept = sorted((each for each in changes if each.path not in moved_in), key=lambda each: each.after is not None)
        return kept, sorted({*uncopied, *moved_in})

    def _differing(self, now: _Listing) -> Iterator[str]:
        then = self._listing
        for path in then.statuses | now.statuses:
            old, new = then.statuses.get(path), now.statuses.get(path)
            if then.is_unchanged(path, new) or not (old or then.lacks(path)) or not (new or now.lacks(path)):
                continue
            is_same_folder = _is_folder(old) and _is_folder(new)
            if is_same_folder and (path in then.folders or then.is_partial or _signature(old) == _signature(new)):
                continue
            if not self._is_private(Path(path)):
                yield path


def _statuses(folder: str, names: list[str]) -> dict[str, os.stat_result]:
    prefix, statuses = folder.rstrip(os.sep) + os.sep, {}
    for name in names:
        try:
            if name not in _NEVER_COPIED:
                statuses[prefix + name] = os.lstat(prefix + name)
        except FileNotFoundError:
            continue
    return statuses


def _is_folder(status: os.stat_result | None) -> bool:
    return status is not None and stat.S_ISDIR(status.st_mode)


def _fits(status: os.stat_result, budget: int) -> bool:
    return stat.S_ISREG(status.st_mode) and status.st_size <= min(budget, LARGEST_FILE)


def _read(path: str, status: os.stat_result) -> bytes | None:
    """The file's bytes, or `None` if it is unreadable or still being written."""
    try:
        descriptor = os.open(path, _READING)
        try:
            data = os.read(descriptor, status.st_size + 1)
        finally:
            os.close(descriptor)
    except OSError:
        return None
    return data if len(data) == status.st_size else None
