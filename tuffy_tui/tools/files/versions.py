"""What is at a path, be it a file, a link or a folder, and putting another version in its place. It all blocks."""

import os
import stat
from pathlib import Path
from typing import NamedTuple

from tuffy_tui.core.entries import PathKind


class Version(NamedTuple):
    """`data` is a file's bytes or a link's target. `mode` is 0 for a link, and where it is unknown."""

    data: bytes
    kind: PathKind = "file"
    mode: int = 0


def is_folder(version: Version | None) -> bool:
    return version is not None and version.kind == "folder"


def is_behind_a_link(path: Path) -> bool:
    return os.path.realpath(path.parent) != str(path.parent)


def version_at(path: Path) -> Version | None:
    """What is there now. `None` also stands for what is unreadable, special or behind a link."""
    try:
        if is_behind_a_link(path):
            return None
        mode = path.lstat().st_mode
        if stat.S_ISLNK(mode):
            return Version(os.readlink(os.fsencode(path)), "link")  # noqa: PTH115
        if stat.S_ISDIR(mode):
            return Version(b"", "folder", stat.S_IMODE(mode))
        return Version(path.read_bytes(), "file", stat.S_IMODE(mode)) if stat.S_ISREG(mode) else None
    except OSError:
        return None


def replace_version(path: Path, current: Version | None, wanted: Version | None) -> None:
    """Put `wanted` where `current` is. A folder that has to go must be empty."""
    from tuffy_tui.tools.files.write import write_atomically

    if current and (not wanted or wanted.kind != current.kind or current.kind == "link"):
        (path.rmdir if is_folder(current) else path.unlink)()
        current = None
    if not wanted:
        return
    mode = wanted.mode
    path.parent.mkdir(parents=True, exist_ok=True)
    if wanted.kind == "link":
        os.symlink(wanted.data, os.fsencode(path))  # noqa: PTH211
    elif is_folder(wanted) and not current:
        path.mkdir()
        mode |= stat.S_IRWXU  # Its files have yet to be put back.
    elif not current or current.data != wanted.data:
        if current and mode & ~current.mode & stat.S_IWUSR:
            path.chmod(mode)
        write_atomically(path, wanted.data, mode)
    if mode and mode != stat.S_IMODE(path.stat().st_mode):
        path.chmod(mode)
