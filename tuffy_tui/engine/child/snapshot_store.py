"""KV cache snapshots on disk: small immutable files, each a segment or a checkpoint, in their session's folder.

A file's name says which model and which tokens it is for, so there is no index to go stale, and a chat can read from
any session that starts as it does. It writes only to its own folder, so deleting that removes all its text.
"""

import hashlib
import os
import shutil
import time
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from tuffy_tui.engine.child.kv_copies import State
from tuffy_tui.engine.protocol import SnapshotSettings

SEGMENT, CHECKPOINT, SPELLING = "stretch", "checkpoint", "spelling"  # As they stand in file names.
_WORD = 4
SPARE_DISK = 2 * 10**9
_UNFINISHED, _SECONDS_TO_FINISH = ".part", 600
_NOTHING: State = np.empty(0, np.uint8)

Digests = Callable[[int], str]


class SnapshotFile(NamedTuple):
    """One file, for the tokens from `start` to `end`. `before` and `through` hash all tokens up to those two."""

    session: str
    kind: str
    start: int
    end: int
    before: str
    through: str


class SnapshotStore:
    """Reads and writes the files, and never raises a disk error. Each has a checksum, tokens and llama.cpp's bytes."""

    def __init__(self, snapshots: SnapshotSettings, key: str) -> None:
        self.budget = snapshots.most_bytes
        self._root = Path(snapshots.folder)
        self._key = key

    def digests(self, tokens: Sequence[int]) -> Digests:
        data = np.array(tokens, "<i4")
        return cache(lambda length: hashlib.blake2b(data[:length].tobytes(), digest_size=12).hexdigest())

    def open(self, session: str) -> bool:
        """Create a session's folder, and say if it is new. Nothing else does, so a late save brings no chat back."""
        with suppress(OSError):
            self._root.mkdir(mode=0o700, parents=True, exist_ok=True)
            (self._root / session).mkdir(mode=0o700)
            return True
        return False

    def parts(self) -> list[SnapshotFile]:
        found = []
        for session, file in self._files():
            match file.name.split("-"):
                case [self._key, kind, start, end, before, through] if (start + end).isdecimal() and start and end:
                    found.append(SnapshotFile(session, kind, int(start), int(end), before, through))
        return found

    def tokens(self, part: SnapshotFile) -> list[int]:
        """A file's tokens, read quickly and unchecked. `read` has to confirm them."""
        with suppress(OSError, ValueError):
            return list(np.fromfile(self._path(part), "<i4", part.end - part.start, offset=_WORD).tolist())
        return []

    def read(self, part: SnapshotFile) -> tuple[list[int], State] | None:
        """A file's tokens and state. `None` if it is missing or damaged, and a damaged one is deleted."""
        path, edge = self._path(part), _WORD * (1 + part.end - part.start)
        with suppress(OSError):
            data = np.fromfile(path, np.uint8)
            if len(data) >= edge and data[:_WORD].tobytes() == _checksum(path, [data[_WORD:].data]):
                return data[_WORD:edge].view("<i4").tolist(), data[edge:]
        self.remove([part])
        return None

    def write(self, part: SnapshotFile, tokens: Sequence[int], state: State = _NOTHING) -> bool:
        path, contents = self._path(part), [np.array(tokens, "<i4").data, state.data]
        unfinished = path.with_name(f"{os.urandom(6).hex()}{_UNFINISHED}")
        try:
            if shutil.disk_usage(path.parent).free - len(state) < SPARE_DISK:
                return False
            flags = os.O_WRONLY | os.O_CREAT | os.O_EXCL | getattr(os, "O_BINARY", 0)
            with os.fdopen(os.open(unfinished, flags, 0o600), "wb") as file:
                file.writelines([_checksum(path, contents), *contents])
            unfinished.replace(path)  # With no fsync: what a power cut spoils fails its checksum.
        except OSError:
            _unlink(unfinished)
            return False
        return True

    def share(self, part: SnapshotFile, session: str) -> bool:
        """Hard-link another session's file into `session`."""
        with suppress(OSError):
            os.link(self._path(part), self._path(part._replace(session=session)))
            return True
        return False

    def touch(self, parts: Iterable[SnapshotFile]) -> None:
        """Mark files as just used. A later one is useless without the earlier ones, so it is marked as older."""
        now = time.time_ns()
        for index, part in enumerate(parts):
            with suppress(OSError):
                os.utime(self._path(part), ns=(now, now - index * 1000))

    def newest_first(self, parts: Iterable[SnapshotFile]) -> list[SnapshotFile]:
        def used(part: SnapshotFile) -> int:
            with suppress(OSError):
                return self._path(part).stat().st_mtime_ns
            return 0

        return sorted(parts, key=used, reverse=True)

    def remove(self, parts: Iterable[SnapshotFile]) -> None:
        for part in parts:
            _unlink(self._path(part))

    def keep_within_budget(self) -> None:
        """Delete the least recently used files, of any model, while over budget or short of disk space."""
        with suppress(OSError):
            files = sorted(
                ((file.stat(), file.path) for _, file in self._files()), key=lambda each: each[0].st_mtime_ns
            )
            used = sum(status.st_size // max(status.st_nlink, 1) for status, _ in files)
            excess = max(used - self.budget, 2 * SPARE_DISK - shutil.disk_usage(self._root).free)
            newest = Path(files[-1][1]).parent if files else None
            for status, name in files:
                is_abandoned = name.endswith(_UNFINISHED) and time.time() - status.st_mtime > _SECONDS_TO_FINISH
                is_spared = used <= self.budget and Path(name).parent == newest
                if is_abandoned or (excess > 0 and not is_spared):
                    _unlink(Path(name))
                    size = status.st_size // max(status.st_nlink, 1)
                    used, excess = used - size, excess - size

    def _files(self) -> Iterator[tuple[str, os.DirEntry[str]]]:
        for folder in _entries(self._root):
            if folder.is_dir(follow_symlinks=False):
                yield from ((folder.name, file) for file in _entries(Path(folder.path)))

    def _path(self, part: SnapshotFile) -> Path:
        return self._root / part.session / "-".join(map(str, (self._key, *part[1:])))


def _checksum(path: Path, contents: Iterable[memoryview]) -> bytes:
    total = zlib.crc32(os.fsencode(path.name))
    for each in contents:
        total = zlib.crc32(each, total)
    return total.to_bytes(_WORD, "little")


def _entries(folder: Path) -> list[os.DirEntry[str]]:
    with suppress(OSError), os.scandir(folder) as entries:
        return list(entries)
    return []


def _unlink(path: Path) -> None:
    with suppress(OSError):
        path.unlink()
