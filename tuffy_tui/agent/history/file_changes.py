"""The files that a chat has changed: what they held before, and putting that back."""

import base64
import hashlib
import os
import stat
import zlib
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote, unquote_to_bytes

from tuffy_tui.core.entries import AutoCall, Changed, Checkpoint, Entry
from tuffy_tui.core.messages import ToolResult


def change_of(
    path: Path, before: bytes | None, after: bytes | None, mode: int = 0, new_folders: int | None = None
) -> Changed:
    """The entry that records a write. Without `new_folders`, the write has yet to happen."""
    packed = None if before is None else base64.b64encode(zlib.compress(before)).decode()
    if new_folders is None:
        new_folders = sum(not each.exists() for each in path.parents)
    return Changed(quote(os.fsencode(path), safe="/ "), packed, _digest(after), new_folders, mode)


def path_of(change: Changed) -> Path:
    """The path of the changed file."""
    return Path(os.fsdecode(unquote_to_bytes(change.path)))


def changes_in(entries: Iterable[Entry]) -> dict[Path, list[Changed]]:
    """The changes that `entries` record, by file and oldest first. It does not read the disk."""
    changes: dict[Path, list[Changed]] = {}
    last: list[Changed] = []
    for body in (entry.body.result if isinstance(entry.body, AutoCall) else entry.body for entry in entries):
        if isinstance(body, Changed):
            (last := changes.setdefault(path_of(body), [])).append(body)
        elif isinstance(body, Checkpoint):
            last = []
            for change in body.changes:
                changes.setdefault(path_of(change), []).append(change)
        elif isinstance(body, ToolResult) and last:
            # After a stop, the write may have happened or not.
            del last[len(last) - (body.error not in ("", "interrupted")) :]
            last = []
    return {path: edits_of_file for path, edits_of_file in changes.items() if edits_of_file}


def versions_of(path: Path, data: bytes, entries: Iterable[Entry]) -> Iterator[bytes | None]:
    """`data`, then what the file held before each edit that led to it with no other change in between."""
    version: bytes | None = data
    yield version
    edits = changes_in(entry for entry in entries if not isinstance(entry.body, Checkpoint))
    for change in reversed(edits.get(path, [])):
        if _digest(version) != change.after:
            return
        yield (version := _before(change))


def diff_since(first: Changed, name: str) -> str:
    """The diff from before the change `first` to the file as it is now."""
    from tuffy_tui.tools.files.diffs import unified

    return unified(name, _before(first), _contents(path_of(first)))


class Restoration(NamedTuple):
    """Puts `earlier` in place of `current`. `None` stands for no file."""

    path: Path
    current: bytes | None
    earlier: bytes | None
    is_partial: bool
    new_folders: int
    current_mode: int
    earlier_mode: int

    def as_change(self) -> Changed:
        return change_of(self.path, self.current, self.earlier, self.current_mode)

    def carry_out(self) -> bool:
        """Restore the file. False, and nothing is written, if it has changed since this was planned."""
        from tuffy_tui.tools.files.write import write_atomically

        # A link or a folder may have taken the place of a deleted file.
        is_replaced = self.current is None and (os.path.lexists(self.path) or _is_behind_a_link(self.path))
        if is_replaced or _contents(self.path) != self.current:
            return False
        if self.earlier is not None:
            write_atomically(self.path, self.earlier, self.earlier_mode)
            if self.earlier_mode and self.earlier_mode != _mode(self.path):
                self.path.chmod(self.earlier_mode)
            return True
        self.path.unlink()
        with suppress(OSError):  # It holds something else by now.
            for folder in self.path.parents[: self.new_folders]:
                folder.rmdir()
        return True


def plan_restoring(entries: Sequence[Entry]) -> tuple[list[Restoration], list[Path]]:
    """The restorations that undo `entries`, and the files that stay because someone else has changed them."""
    possible, edited, by_path = [], [], changes_in(entries)
    misspelled = _other_spellings(by_path)
    for path, changes in reversed(by_path.items()):  # So that a folder is emptied before it goes.
        current = earlier = None if path in misspelled else _contents(path)
        mode = 0
        for change in reversed(changes):
            if _digest(earlier) == change.after:
                earlier, mode = _before(change), change.mode or mode
            elif earlier != _before(change):  # If it is as it was before, that write never happened.
                break
        if earlier != current:
            is_partial, new_folders = earlier != _before(changes[0]), changes[0].new_folders
            possible.append(Restoration(path, current, earlier, is_partial, new_folders, _mode(path), mode))
        elif current != _before(changes[0]):
            edited.append(path)
    return possible, edited


def plan_reversing(reversals: Sequence[Changed]) -> tuple[list[Restoration], list[Path]]:
    """Like `plan_restoring`, for an undo's own writes, of which each file has one."""
    possible, edited, misspelled = [], [], _other_spellings([path_of(change) for change in reversals])
    for change in reversed(reversals):
        current = None if (path := path_of(change)) in misspelled else _contents(path)
        if _digest(current) == change.after:
            possible.append(Restoration(path, current, _before(change), False, change.new_folders, 0, change.mode))
        elif current != _before(change):
            edited.append(path)
    return possible, edited


def _other_spellings(paths: Collection[Path]) -> set[Path]:
    """The paths that only seem to exist, as `a` does after `mv a A` on a disk that ignores case."""
    counts = Counter(str(path).casefold() for path in paths)
    twins = (path for path in paths if counts[str(path).casefold()] > 1 and path.exists())
    return {path for path in twins if not all(map(_is_listed, (path, *path.parents[:-1])))}


def _is_listed(path: Path) -> bool:
    return not os.access(path.parent, os.R_OK) or path in path.parent.iterdir()


def _digest(data: bytes | None) -> str:
    return "" if data is None else hashlib.sha256(data).hexdigest()


def _before(change: Changed) -> bytes | None:
    return None if change.before is None else zlib.decompress(base64.b64decode(change.before))


def _mode(path: Path) -> int:
    try:
        return stat.S_IMODE(path.stat().st_mode)
    except OSError:
        return 0


def _is_behind_a_link(path: Path) -> bool:
    return os.path.realpath(path) != str(path)


def _contents(path: Path) -> bytes | None:
    try:
        return path.read_bytes() if path.is_file() and not _is_behind_a_link(path) else None
    except OSError:
        return None
