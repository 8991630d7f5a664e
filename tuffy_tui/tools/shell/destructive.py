"""Detecting commands that can destroy work, which need approval even when they are allowed. Everything here blocks."""

import os
import re
import shlex
from collections.abc import Callable, Sequence
from itertools import filterfalse
from pathlib import Path

from tuffy_tui.core.read_guard import real_path
from tuffy_tui.text.formatting import one_line
from tuffy_tui.tools.shell.git import GIT_ERRORS, changed_files, git_output, is_in_repository, is_safe_to_read
from tuffy_tui.tools.shell.operands import possible_folders
from tuffy_tui.tools.shell.parse import Script, parse
from tuffy_tui.tools.shell.programs import DESTROYERS, FIND_ACTIONS, Command, has_option, is_read_only, split_git
from tuffy_tui.tools.shell.targets import replaced_by

_DEEPEST_ALIAS = 5
# Each subcommand with the options that make it lose work.
_GIT_LOSSES = {
    "reset": "--hard --merge",
    "push": "-f -d --force --force-with-lease --delete --mirror --prune",
    "branch": "-D -M -f --force",
    "checkout": "-f -p --force --patch --ours --theirs --pathspec-from-file",
    "checkout-index": "-f --force",
    "read-tree": "--reset",
    "apply": "-R --reverse",
    **dict.fromkeys(["mv", "worktree", "submodule"], "-f --force"),
    **dict.fromkeys(["merge", "rebase", "cherry-pick", "revert", "am"], "--abort --skip"),
    "switch": "-f --force --discard-changes",
    "rm": "-f --force",
}
_GIT_WIPES = re.compile(
    r"filter-(branch|repo)|stash (drop|clear)|reflog (expire|delete)|checkout (.* )?(--|\.)( |$)|push (.* )?[+:]"
    r"|submodule foreach .*\b(reset|clean|checkout|restore)\b"
)


def why_destructive(script: Script, start: Path, is_own: Callable[[Path], bool], depth: int = 0) -> str:
    """Why the script, begun in `start`, could destroy work, or "". An untracked file that `is_own` is no loss."""
    commands = [*script.commands, *script.suspects]
    folders = possible_folders(commands, start)
    for command in commands:
        if _is_destructive(command, folders):
            return f"This {one_line(command.name, 40)} command can destroy work for good."
        for folder in folders or [start]:
            alias = _alias_for(command, folder) if depth < _DEEPEST_ALIAS else ""
            if alias and (why := why_destructive(parse(alias), folder, is_own, depth + 1)):
                return why
    for path in dict.fromkeys(path for folder in folders or [start] for path in replaced_by(script, folder)):
        if why := _why_uncommitted(real_path(path), is_own):
            return why
    return ""


def _is_destructive(command: Command, folders: Sequence[Path]) -> bool:
    """Whether the command is a known destructive one. `folders` are where it may run, or empty if that is unknown."""
    name, arguments = command.name, command.arguments
    match name:
        case "rm":
            return has_option(arguments, "-r -R --recursive") or any(word.glob for word in command.words)
        case "chmod" | "chown" | "chgrp":
            return has_option(arguments, "-R --recursive")
        case "find":
            return "-delete" in arguments or ("rm" in arguments and any(map(FIND_ACTIONS.fullmatch, arguments)))
        case "xargs":
            return "rm" in arguments
        case "rsync":
            return any(argument.startswith(("--del", "--remove-source")) for argument in arguments)
        case "patch":
            return has_option(arguments, "-R --reverse")
        case "crontab":
            return has_option(arguments, "-r")
        case "git" if rest := split_git(arguments)[1]:
            if rest[0] == "clean":
                return rest[1:2] not in (["-n"], ["-nd"], ["-ndx"], ["--dry-run"])
            if rest[0] == "checkout" and _may_check_out_files(command, rest[1:], () if "-C" in arguments else folders):
                return True
            if rest[0] == "restore":
                return "--staged" not in rest or has_option(rest, "-W --worktree")
            return has_option(rest, _GIT_LOSSES.get(rest[0], "")) or bool(_GIT_WIPES.match(" ".join(rest)))
    return bool(DESTROYERS.fullmatch(name))


def _may_check_out_files(command: Command, arguments: list[str], folders: Sequence[Path]) -> bool:
    """Whether a checkout may overwrite files. One operand is a branch unless a file may match; xargs may add some."""
    operands = [each for each in arguments if each == "-" or not each.startswith("-")]
    if has_option(arguments, "-b -B -t --orphan --track --detach"):
        return False
    if len(operands) != 1 or not folders or not all(word.is_known for word in command.words):
        return True
    return bool(re.search(r"^~|[*?\[:]", operands[0])) or any(os.path.lexists(each / operands[0]) for each in folders)


def _alias_for(command: Command, folder: Path) -> str:
    """The command line that a git alias stands for."""
    options, rest = split_git(command.arguments)
    if command.name != "git" or not rest or is_read_only(command):
        return ""
    try:
        expansion = git_output(folder, *options, "config", "--get", f"alias.{rest[0]}").strip()
    except GIT_ERRORS:
        return ""
    return " ".join([expansion[1:] if expansion.startswith("!") else f"git {expansion}", *map(shlex.quote, rest[1:])])


def _why_uncommitted(path: Path, is_own: Callable[[Path], bool]) -> str:
    """What uncommitted work is at or under the path, or "". If git is unsafe to ask, any tracked file may have some."""
    folder = path if os.path.isdir(path) else path.parent  # noqa: PTH112
    if not (os.path.lexists(path) and is_in_repository(folder)):
        return ""

    def listed(*options: str) -> list[Path]:
        arguments = ("--literal-pathspecs", "ls-files", "-z", *options, "--", str(path))
        names = git_output(folder, *arguments, settings={"core.fsmonitor": "false"}).split("\0")
        return [folder / name for name in names if name]

    try:
        if untracked := next(filterfalse(is_own, listed("--others", "--exclude-standard")), None):
            return f"This can discard {one_line(untracked.name, 60)}, which has never been committed."
        if is_safe_to_read(folder):
            has_changes = any(each.is_relative_to(path) for each in changed_files(folder))
        else:
            has_changes = bool(listed())
    except GIT_ERRORS:
        has_changes = True
    return f"This can discard uncommitted changes to {one_line(path.name, 60)}." if has_changes else ""
