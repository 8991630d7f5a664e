"""The files that a chat's tools have changed: what they were, and putting them back. All of it reads the disk."""

import base64
import hashlib
import os
import zlib
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote, unquote_to_bytes

from tuffy_tui.core.entries import Changed, Entry


def change_of(path: Path, before: bytes | None, after: bytes) -> Changed:
    packed = None if before is None else base64.b64encode(zlib.compress(before)).decode()
    return Changed(quote(os.fsencode(path), safe="/ "), packed, _digest(after))


def path_of(change: Changed) -> Path:
    """This one reads nothing."""
    return Path(os.fsdecode(unquote_to_bytes(change.path)))


def changes_in(entries: Iterable[Entry]) -> dict[Path, list[Changed]]:
    """Nor does this."""
    changes: dict[Path, list[Changed]] = {}
    for body in (entry.body for entry in entries if isinstance(entry.body, Changed)):
        changes.setdefault(path_of(body), []).append(body)
    return changes


def diff_since(first: Changed, name: str) -> str:
    """From before a change to the file as it is now."""
    from tuffy_tui.tools.files.diffs import unified

    return unified(name, _before(first), _contents(path_of(first)))


class Restoration(NamedTuple):
    """Puts `earlier` in place of `current`. `None` stands for no file."""

    path: Path
    current: bytes | None
    earlier: bytes | None

    def carry_out(self) -> bool:
        """False if the file has changed since this was planned."""
        from tuffy_tui.tools.files.write import write_atomically

        if _contents(self.path) != self.current:
            return False
        self.path.unlink() if self.earlier is None else write_atomically(self.path, self.earlier)
        return True


def plan_restoring(entries: Sequence[Entry]) -> tuple[list[Restoration], list[Path]]:
    """What can go back, and the files that someone else has changed since, which stay as they are."""
    possible, edited = [], []
    for path, changes in changes_in(entries).items():
        current = earlier = _contents(path)
        for change in reversed(changes):
            if earlier is not None and _digest(earlier) == change.after:
                earlier = _before(change)
            elif earlier != _before(change):  # If it is as it was before, that write never happened.
                break
        if earlier != current:
            possible.append(Restoration(path, current, earlier))
        elif current != _before(changes[0]):
            edited.append(path)
    return possible, edited


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def _before(change: Changed) -> bytes | None:
    return None if change.before is None else zlib.decompress(base64.b64decode(change.before))


def _contents(path: Path) -> bytes | None:
    try:
        return path.read_bytes() if path.is_file() and not path.is_symlink() else None
    except OSError:
        return None
