"""A folder's entries as git would see them."""

import os
import re
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from pathspec import GitIgnoreSpec

from tuffy_tui.core.text import decode_file

# Each set of patterns with the folder that it is relative to, the strongest last.
_Rules = tuple[tuple[Path, GitIgnoreSpec], ...]


def walk(root: Path, workspace: Path, *, deep: bool = True) -> Iterator[os.DirEntry[str]]:
    """Shallow entries come first, in order of name. A link is an entry, and is never entered."""
    waiting = deque([(root, _rules_above(root, workspace))])
    while waiting:
        folder, inherited = waiting.popleft()
        try:
            entries = sorted(os.scandir(folder), key=lambda entry: entry.name.lower())
        except OSError:
            if folder == root:
                raise
            continue
        rules = _rules_in(folder, inherited)
        for entry in entries:
            path, is_folder = Path(entry.path), entry.is_dir(follow_symlinks=False)
            if entry.name != ".git" and not _is_ignored(path, is_folder, rules):
                yield entry
                if is_folder and deep:
                    waiting.append((path, rules))


def _rules_above(root: Path, workspace: Path) -> _Rules:
    """They reach up to the repository's top, or else to the workspace's."""
    way = [root, *root.parents]
    top = next((folder for folder in way if os.path.lexists(folder / ".git")), workspace if workspace in way else root)
    rules: _Rules = ()
    for folder in reversed(way[1 : way.index(top) + 1]):
        rules = _rules_in(folder, rules)
    # Whoever names an ignored folder wants to see into it.
    return () if _is_ignored(root, True, rules) else rules


def _rules_in(folder: Path, inherited: _Rules) -> _Rules:
    lines = _lines_of(folder / ".gitignore")
    if os.path.lexists(git := folder / ".git"):
        # In a worktree or a submodule, `.git` is a file that says where the real one is.
        git = folder / "".join(_lines_of(git) or [".git"]).removeprefix("gitdir: ")
        git /= "".join(_lines_of(git / "commondir"))
        inherited, lines = (), _lines_of(git / "info" / "exclude") + lines
    # To pathspec `a/**` also matches the folder itself, which would hide what a later line takes back.
    usable = [f"{line}/*" if line.endswith("/**") else line for line in lines if _is_pattern(line)]
    return (*inherited, (folder, GitIgnoreSpec.from_lines(usable))) if usable else inherited


def _lines_of(path: Path) -> list[str]:
    with suppress(OSError, ValueError):
        if path.is_file() and not path.is_symlink():
            return decode_file(path.read_bytes()).splitlines()
    return []


def _is_pattern(line: str) -> bool:
    try:
        GitIgnoreSpec.from_lines([line])
    except (ValueError, re.error):
        return False
    return True


def _is_ignored(path: Path, is_folder: bool, rules: _Rules) -> bool:
    for base, patterns in reversed(rules):
        name = str(path)[len(str(base)) :].lstrip(os.sep) + "/" * is_folder
        if (verdict := patterns.check_file(name).include) is not None:
            return verdict
    return False
