"""Putting back what a chat's changes replaced, wherever nobody has changed it since. It all blocks."""

import os
import stat
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from tuffy_tui.agent.history.file_changes import (
    all_changes_in,
    change_between,
    is_about_a_file,
    is_result_of,
    path_of,
    version_before,
)
from tuffy_tui.core.entries import Changed, Entry
from tuffy_tui.tools.files.versions import Version, is_behind_a_link, is_folder, replace_version, version_at


class Restoration(NamedTuple):
    """Puts `earlier` in place of `current`. If it `is_doubtful`, it may take back an edit of the user's."""

    path: Path
    current: Version | None
    earlier: Version | None
    is_partial: bool
    new_folders: int
    is_doubtful: bool

    @property
    def is_about_a_folder(self) -> bool:
        return all(is_folder(each) for each in (self.current, self.earlier) if each)

    def as_change(self) -> Changed:
        change = change_between(self.path, self.current, self.earlier)
        return replace(change, new_folders=sum(not each.exists() for each in self.path.parents))

    def carry_out(self) -> bool:
        """Restore the path. False, and nothing is written, if it has changed since this was planned."""
        path = self.path
        is_taken = self.current is None and (os.path.lexists(path) or is_behind_a_link(path))
        if is_taken or version_at(path) != self.current:
            return False
        if is_folder(self.current) and not is_folder(self.earlier) and any(path.iterdir()):
            return False
        replace_version(path, self.current, self.earlier)
        with suppress(OSError):  # It holds something else by now.
            for folder in () if self.earlier else path.parents[: self.new_folders]:
                folder.rmdir()
        return True


def plan_restoring(entries: Sequence[Entry]) -> tuple[list[Restoration], list[Path]]:
    """The restorations that undo `entries`, and the files that stay because someone else has changed them."""
    return _plan(all_changes_in(entries))


def plan_reversing(reversals: Sequence[Changed]) -> tuple[list[Restoration], list[Path]]:
    """Like `plan_restoring`, for an undo's own writes."""
    return _plan({path_of(change): [change] for change in reversals})


def in_working_order(restorations: Iterable[Restoration]) -> list[Restoration]:
    """Sorted so that a folder is emptied before it goes, and exists and is writable before it is filled."""

    def rank(each: Restoration) -> tuple[int, int]:
        depth = len(each.path.parts)
        if not each.earlier:
            return 1, -depth
        if each.current and each.is_about_a_folder:
            return (0, depth) if each.earlier.mode & stat.S_IWUSR else (3, -depth)
        return 2, depth

    return sorted(restorations, key=rank)


def _plan(by_path: Mapping[Path, list[Changed]]) -> tuple[list[Restoration], list[Path]]:
    possible, edited, made_for_files = [], [], set[Path]()
    misspelled = _other_spellings(by_path)
    for path, changes in by_path.items():
        if path in made_for_files:  # It goes with the file that it was made for.
            continue
        made_for_files.update(path.parents[: changes[0].new_folders])
        current = earlier = None if path in misspelled else version_at(path)
        is_doubtful = False
        for change in reversed(changes):
            if is_result_of(change, earlier):
                earlier, is_doubtful = _step_back(change, earlier), is_doubtful or change.is_doubtful
            elif not _is_as_before(change, earlier):  # If it is as it was before, that write never happened.
                break
        is_partial = not _is_as_before(changes[0], earlier)
        if earlier != current:
            possible.append(Restoration(path, current, earlier, is_partial, changes[0].new_folders, is_doubtful))
        elif is_partial and any(map(is_about_a_file, changes)):
            edited.append(path)
    return possible, edited


def _step_back(change: Changed, version: Version | None) -> Version | None:
    """The version before the change. It keeps the later one's mode, unless the change is what set that."""
    before = version_before(change)
    is_same_kind = before and version and before.kind == version.kind
    if before and version and is_same_kind and not (change.mode and change.new_mode in (0, version.mode)):
        return before._replace(mode=version.mode)
    return before


def _is_as_before(change: Changed, version: Version | None) -> bool:
    before = version_before(change)
    if before and version:
        return (before.kind, before.data) == (version.kind, version.data)
    return before == version


def _other_spellings(paths: Collection[Path]) -> set[Path]:
    """The paths that only seem to exist, as `a` does after `mv a A` on a disk that ignores case."""
    counts = Counter(str(path).casefold() for path in paths)
    twins = (path for path in paths if counts[str(path).casefold()] > 1 and path.exists())
    return {path for path in twins if not all(map(_is_listed, (path, *path.parents[:-1])))}


def _is_listed(path: Path) -> bool:
    return not os.access(path.parent, os.R_OK) or path in path.parent.iterdir()
