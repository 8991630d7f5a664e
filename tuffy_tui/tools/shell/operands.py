"""The files that a command's words may reach."""

import glob
import os
from collections.abc import Iterator
from fnmatch import fnmatchcase
from itertools import islice
from pathlib import Path

from tuffy_tui.tools.files.secrets import is_secret
from tuffy_tui.tools.shell.programs import Command, has_option, is_read_only
from tuffy_tui.tools.shell.words import Word

_MOST_MATCHES = 2000
_MOST_FILES_SEARCHED = 20_000
_TAKE_NO_FILES = {"echo", "printf", "tr", "basename", "dirname", "seq", "sleep", "which", "type", "exit"}
_SEARCHERS = {"grep", "egrep", "fgrep", "rg"}


class UnclearError(Exception):
    """What a word reaches cannot be told in advance."""


def paths_of(word: Word, folder: Path) -> list[Path]:
    """Their links are not resolved."""
    if not word.is_known:
        raise UnclearError
    path = _path(word.text, folder)
    if not word.glob:
        return [path]
    # Older shells match `..` with `.*`.
    if any(part.startswith(".") and part != ".." and fnmatchcase("..", part) for part in word.glob.split("/")):
        raise UnclearError
    pattern = glob.escape(str(Path.home())) + word.glob[1:] if word.glob.startswith("~/") else word.glob
    matches = list(islice(glob.iglob(pattern, root_dir=folder), _MOST_MATCHES))  # noqa: PTH207
    # A file named like an option would act as one.
    if len(matches) == _MOST_MATCHES or any(match.startswith("-") for match in matches):
        raise UnclearError
    return [path, *(folder / match for match in matches)]


def _path(text: str, folder: Path) -> Path:
    return Path.home() / text[2:].lstrip("/") if text == "~" or text.startswith("~/") else folder / text


def reached_by(command: Command, folder: Path) -> Iterator[Path]:
    """Any word may be a path, and so may the value of an option."""
    name, arguments, only_reads = command.name, command.arguments, is_read_only(command)
    words = list(command.words[1:])
    if only_reads and name in _TAKE_NO_FILES:
        # The output of a substitution could be printf's option that sets a variable.
        if any(word.has_variable for word in words) or (name == "printf" and words and not words[0].is_known):
            raise UnclearError
        words = [word for word in words if word.glob]
    elif name in _SEARCHERS and not has_option(arguments, "-e -f --regexp --file --files"):
        pattern = next((word for word in words if not word.text.startswith("-")), None)
        if pattern and pattern.is_known and not pattern.glob and not os.path.lexists(_path(pattern.text, folder)):
            words.remove(pattern)
    paths = [path for word in words if word.text != "/dev/null" for path in paths_of(word, folder)]
    yield from paths
    for text in (word.text for word in words):
        if "=" in text:
            yield _path(text.partition("=")[2], folder)
        if name == "git" and ":" in text and " " not in text and "://" not in text:
            yield folder / text.rpartition(":")[2].lstrip("/")
        if text.startswith("-") and not text.startswith("--"):
            letters = len(text) - len(text[1:].lstrip("abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"))
            for value in (text[start:] for start in range(2, min(letters + 1, len(text), 32))):
                if not (name in ("cut", "sort", "paste", "column") and value == "/"):
                    yield folder / value
    if name in ("rg", "diff") or (name in _SEARCHERS and has_option(arguments, "-r -d --recursive --directories")):
        # With fewer than one file for certain, it may search the current folder.
        roots = [path for path in paths if os.path.isdir(path)]  # noqa: PTH112
        is_aimed = len(arguments) > 1 and arguments[-2][:1] != "-" and os.path.lexists(folder / arguments[-1])
        sees_hidden = name != "rg" or has_option(arguments, "-u -. -g --hidden --unrestricted --glob --iglob")
        for root in roots if is_aimed or name == "diff" else [*roots, folder]:
            yield from _secrets_under(root, sees_hidden)


def _secrets_under(root: Path, sees_hidden: bool) -> Iterator[Path]:
    count = 0
    for parent, folders, files in os.walk(root):
        folders[:] = [name for name in folders if name != ".git" and (sees_hidden or not name.startswith("."))]
        count += len(files) + 1
        if count > _MOST_FILES_SEARCHED:
            raise UnclearError
        yield from filter(is_secret, (Path(parent, name) for name in files if sees_hidden or not name.startswith(".")))


def folders_after(command: Command, folder: Path) -> list[Path]:
    """Where a `cd` may lead: it drops `..` before following links, or failing that, after."""
    if len(command.words) != 2 or command.arguments[0].startswith("-"):
        raise UnclearError
    return [each for path in paths_of(command.words[1], folder) for each in (path, Path(os.path.normpath(path)))]
