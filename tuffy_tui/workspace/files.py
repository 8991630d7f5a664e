"""Finding and reading small files that someone else may have put there."""

import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from tuffy_tui.core.bounds import LARGEST_CONFIGURATION
from tuffy_tui.core.errors import UsageError
from tuffy_tui.core.paths import abbreviated
from tuffy_tui.core.secret_files import is_secret
from tuffy_tui.text.encoding import decode_file
from tuffy_tui.text.formatting import one_line, short_size, why_not_plain

MAX_ENTRIES = 500
_INSTRUCTIONS = {"agents.md", "agents.override.md", "agent.md", "claude.md", "gemini.md", "copilot-instructions.md"}


class FileError(UsageError):
    """A fault in a file, whose name `Reader.reporting` adds. `near` is a key to look for if `line` is unknown."""

    def __init__(self, cause: str, remedy: str, line: int | None = None, near: str = "") -> None:
        super().__init__(cause, remedy)
        self.line = line
        self.near = near


def find(folder: Path | None, *names: str) -> Path | None:
    """The first of these names that the folder holds, in any letter case, though the exact one is preferred."""
    if folder is None:
        return None
    try:
        held = {entry.lower(): entry for entry in sorted(os.listdir(folder))}  # noqa: PTH208
    except OSError:
        held = {}
    for name in names:
        if os.path.lexists(folder / name):
            return folder / name
        if name.lower() in held:
            return folder / held[name.lower()]
    return None


def real(path: Path) -> Path:
    """Resolve links. Unlike `Path.resolve`, this does not raise on a link loop."""
    return Path(os.path.realpath(path))


def read_text(path: Path) -> str:
    # Opening a device can have effects, and opening a pipe waits for a writer.
    if not stat.S_ISREG(path.stat().st_mode):
        raise FileError("it is not an ordinary file.", "Replace it with a text file.")
    with os.fdopen(os.open(path, os.O_RDONLY | getattr(os, "O_NONBLOCK", 0)), "rb") as file:
        data = file.read(LARGEST_CONFIGURATION + 1) or b""
    if len(data) > LARGEST_CONFIGURATION:
        raise FileError(f"it is larger than {short_size(LARGEST_CONFIGURATION)}.", "Shorten it.")
    text = decode_file(data)
    if fault := why_not_plain(text):
        raise FileError(*fault)
    return text


class Reader:
    """Reads the user's files or a project's, and collects their `problems`.

    For a project, `gated` lists what trusting it switches on, and `risks` is what its fingerprint is made of.
    """

    def __init__(self, root: Path | None = None) -> None:
        self.problems: list[UsageError] = []
        self.gated: list[str] = []
        self.risks: list[object] = []
        self._root = root
        self._texts: dict[Path, str] = {}

    def label(self, path: Path) -> str:
        is_inside = self._root and path.is_relative_to(self._root)
        return one_line(path.relative_to(self._root).as_posix() if self._root and is_inside else abbreviated(path))

    def leads_away(self, path: Path) -> bool:
        """Whether a link leads out of the project, or to a different kind of file than its name suggests."""
        target = real(path)
        if self._root is None or target == path:
            return False
        if not target.is_relative_to(self._root) or is_secret(target):
            return True
        if path.name.lower() in _INSTRUCTIONS and target.name.lower() not in _INSTRUCTIONS:
            return True
        return any(part == ".git" or part.startswith(".env") for part in target.relative_to(self._root).parts)

    def note_link(self, path: Path) -> None:
        if self.leads_away(path):
            self.gate(f"Link: {self.label(path)} leads to {abbreviated(real(path))}")

    def gate(self, line: str, *risk: object) -> None:
        """Record something that takes effect only in a trusted project."""
        self.gated.append(one_line(line, LARGEST_CONFIGURATION))
        self.risks.append(risk or line)

    def text(self, path: Path) -> str:
        self.note_link(path)
        self._texts[path] = read_text(path)
        return self._texts[path]

    def find(self, folder: Path | None, *names: str) -> Path | None:
        """Like `find`, but reports a match that has an extra .txt, which Notepad adds and Explorer hides."""
        found = find(folder, *names)
        if not found and (other := find(folder, *(f"{name}.txt" for name in names))):
            cause = f"{self.label(other)} has the wrong name, and is not read."
            self.problems.append(UsageError(cause, f"Rename it {other.stem}."))
        return found

    def entries(self, folder: Path | None) -> list[Path]:
        found: list[Path] = []
        if folder:
            with self.reporting(folder):
                found = sorted(path for path in folder.iterdir() if not path.name.startswith("."))
                if len(found) > MAX_ENTRIES:
                    raise FileError(f"only its first {MAX_ENTRIES} entries are read.", "Remove some.")
        return found[:MAX_ENTRIES]

    @contextmanager
    def reporting(self, path: Path, near: str = "") -> Iterator[None]:
        """Turn a fault in the block into an entry in `problems`, so that the other files still load."""
        try:
            yield
        except FileError as error:
            line = error.line or self._line_of(path, near, error.near)
            cause = f"{self.label(path)}{f', line {line}' if line else ''}: {one_line(error.cause, 300)}"
            self.problems.append(UsageError(cause, one_line(error.remedy, 600)))
        except OSError as error:
            remedy = "Check its permissions, and where it leads if it is a link."
            self.problems.append(UsageError(f"{self.label(path)} cannot be read: {error.strerror}.", remedy))

    def _line_of(self, path: Path, *keys: str) -> int | None:
        """Guess a key's line by finding each key after the one before it, since the parsers keep no positions."""
        text, offset = self._texts.get(path, ""), -1
        for key in filter(None, keys):
            offset = max(offset, *(text.find(form, max(offset, 0)) for form in (f'"{key}"', f"{key}:")))
        return text.count("\n", 0, offset) + 1 if offset >= 0 else None
