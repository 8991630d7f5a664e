"""The paths that a command line is known to write to. Everything here blocks."""

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from tuffy_tui.core.read_guard import real_path
from tuffy_tui.tools.shell.operands import UnclearError, paths_of, possible_folders
from tuffy_tui.tools.shell.parse import Script
from tuffy_tui.tools.shell.programs import Command, has_option, is_read_only
from tuffy_tui.tools.shell.words import Word

_COPIERS = ("cp", "mv", "ln", "install", "rsync")
# These write to their operands, and to nothing else.
_FILE_UTILITIES = {"rm", "rmdir", "unlink", "cp", "mv", "ln", "mkdir", "touch", "chmod", "truncate", "tee"}
_OUTPUT_OPTIONS = {
    **dict.fromkeys(("curl", "sort", "shuf", "iconv", "pandoc"), ("-o", "--output")),
    "wget": ("-O", "--output-document"),
}


class Targets(NamedTuple):
    """The paths that a script writes to or beneath. If it `is_complete`, it writes nowhere else."""

    paths: set[Path]
    is_complete: bool


def targets_of(script: Script, start: Path) -> Targets:
    words, folders = list(script.writes), possible_folders(script.commands, start)
    is_complete = bool(folders) and not (script.is_opaque or script.is_unclear)
    for command in script.commands:
        if command.name in _FILE_UTILITIES and command.is_standard:
            is_a_copy = command.name in ("cp", "ln")
            words += _destinations(command) if is_a_copy else _operands(command)
            # With one operand, `ln` writes to the current folder. A destination can also be part of an option.
            is_complete &= command.name != "ln" and not has_option(command.arguments, "-t --target-directory")
        elif not (command.is_transparent or is_read_only(command)):
            is_complete = False
    paths = set[Path]()
    for word, folder in ((word, folder) for word in words for folder in folders or [start]):
        try:
            for path in paths_of(word, folder):  # It may change a link, or what the link leads to.
                paths |= {real_path(path), Path(os.path.normpath(real_path(path.parent) / path.name))}
        except UnclearError:
            is_complete = False
    return Targets(paths, is_complete)


def replaced_by(script: Script, folder: Path) -> list[Path]:
    """The files that the script deletes or overwrites whole. A folder stands for unknown files in it."""
    replaced = _paths(script.overwrites, folder)
    moves: list[tuple[Path, Path]] = []
    for command in (*script.commands, *script.suspects):
        if command.name in _COPIERS:
            copies = list(_copies(command, folder))
            paths = [target for _, target in copies]
        else:
            copies, paths = [], _replaced_in_place(command, folder)
        # To delete a file under its new name is to delete the original.
        replaced += [*paths, *(source for source, target in moves if target in paths)]
        moves += copies if command.name == "mv" else []
    return replaced


def _replaced_in_place(command: Command, folder: Path) -> list[Path]:
    name, arguments, operands = command.name, command.arguments, _operands(command)
    if name in ("rm", "unlink") or (name == "tee" and not has_option(arguments, "-a --append")):
        files = [path for path in _paths(operands, folder) if not os.path.isdir(path)]  # noqa: PTH112
        return files if name == "tee" or all(word.is_known for word in operands) else [*files, folder]
    if name == "tar" and arguments and ("x" in arguments[0] or has_option(arguments, "-x --extract --get")):
        return _paths(_values_of(command, "-C", "--directory"), folder) or [folder]
    if name == "unzip" and has_option(arguments, "-o"):
        return _paths(_values_of(command, "-d", "-d"), folder) or [folder]
    return _paths(_values_of(command, *_OUTPUT_OPTIONS[name]), folder) if name in _OUTPUT_OPTIONS else []


def _copies(command: Command, folder: Path) -> Iterator[tuple[Path, Path]]:
    """Each source of `cp`, `mv` or the like, with the path that it would replace."""
    operands, is_rsync = _operands(command), command.name == "rsync"
    targets = _destinations(command)
    for target in _paths(targets, folder):
        for word in (each for each in operands if each not in targets):
            is_merged = word.text.endswith(("/", "/.") if is_rsync else "/.") or has_option(command.arguments, "-T")
            if not (sources := _paths([word], folder)):  # It may have any name.
                yield target, target
            for source in sources:
                yield source, target / source.name if os.path.isdir(target) and not is_merged else target  # noqa: PTH112


def _destinations(command: Command) -> list[Word]:
    named = [] if command.name == "rsync" else _values_of(command, "-t", "--target-directory")
    return named or _operands(command)[-1:]


def _operands(command: Command) -> list[Word]:
    words = command.words[1:]
    end = command.arguments.index("--") if "--" in command.arguments else len(words)
    return [*(word for word in words[:end] if not word.text.startswith("-")), *words[end + 1 :]]


def _values_of(command: Command, short: str, long: str) -> list[Word]:
    """The values of an option, as in `-o x`, `-so x`, `--output x` and `--output=x`."""
    values = []
    for before, word in pairwise(command.words):
        is_short = before.text.startswith("-") and not before.text.startswith("--") and before.text.endswith(short[1])
        if is_short or before.text == long:
            values.append(word)
        elif word.text.startswith(f"{long}="):
            values.append(word._replace(text=word.text.partition("=")[2], glob=""))
    return values


def _paths(words: Sequence[Word], folder: Path) -> list[Path]:
    paths = []
    for word in words:
        with suppress(UnclearError):
            paths += paths_of(word, folder)
    return paths
