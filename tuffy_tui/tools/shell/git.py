"""Querying git safely in a repository that someone else may have set up. Everything here blocks."""

import os
import re
import shutil
import subprocess
from collections.abc import Mapping
from pathlib import Path

GIT_ERRORS = (OSError, ValueError, subprocess.SubprocessError)
_SECONDS = 1
_SUBMODULE_MODE = "160000"
_DEEPEST_SUBMODULE = 3
# What init, clone and everyday work put in a repository's own configuration. Reading runs none of it.
_PLAIN_SETTING = re.compile(
    r"core\.(repositoryformatversion|filemode|bare|logallrefupdates|ignorecase|precomposeunicode|symlinks|autocrlf|eol"
    r"|sparsecheckout\w*|hookspath|worktree|editor|sshcommand|untrackedcache|longpaths|quotepath)"
    r"|(branch|user|pull|push|fetch|init|lfs|rerere|gui|gc|commit|tag|rebase|alias|advice|color|index|status)\..*"
    r"|(http|credential|maintenance|includeif)\..*|include\.path|merge\.(ff|conflictstyle)|diff\.(algorithm|renames)"
    r"|remote\..*\.(url|pushurl|fetch|push|prune|tagopt|gh-resolved)|submodule\.(.*\.)?(url|active)"
    r"|(diff|merge)\.(gui)?tool|(diff|merge)tool\..*|extensions\.(objectformat|worktreeconfig|refstorage)"
)


def git_output(folder: Path, *arguments: str, settings: Mapping[str, str] | None = None) -> str:
    """Run git without taking a lock or contacting a server, and return its output. Raises one of `GIT_ERRORS`."""
    settings = settings or {}
    # Unlike -c, these take a name with an equals sign in it.
    environment = {"GIT_CONFIG_COUNT": str(len(settings)), "GIT_OPTIONAL_LOCKS": "0", "GIT_NO_LAZY_FETCH": "1"}
    for number, (key, value) in enumerate(settings.items()):
        environment |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value}
    outside = (
        each for each in os.get_exec_path() if Path(each).is_absolute() and not Path(each).is_relative_to(folder)
    )
    if not (git := shutil.which("git", path=os.pathsep.join(outside))):
        raise FileNotFoundError("git")
    done = subprocess.run(
        [git, *arguments],
        cwd=folder,
        env=os.environ | environment | {"GIT_ALLOW_PROTOCOL": "none"},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        timeout=_SECONDS,
        check=True,
    )
    return os.fsdecode(done.stdout)


def is_in_repository(folder: Path) -> bool:
    real = Path(os.path.realpath(folder))
    return any(os.path.lexists(each / ".git") for each in (real, *real.parents))


def is_safe_to_read(folder: Path, depth: int = 0) -> bool:
    """Whether git can read this repository and its submodules without running a program that they name."""
    if not is_in_repository(folder):
        return True
    try:
        fields = git_output(folder, "config", "--list", "--name-only", "--show-scope", "-z").split("\0")
        own = (name for scope, name in zip(fields[::2], fields[1::2], strict=False) if scope in ("local", "worktree"))
        if not all(map(_PLAIN_SETTING.fullmatch, own)):
            return False
        # `status` and `diff` refresh the index, which runs this hook.
        hook = git_output(folder, "rev-parse", "--git-path", "hooks/post-index-change").removesuffix("\n")
        top = top_of(folder)
        if os.path.lexists(folder / hook) or not Path(os.path.realpath(folder)).is_relative_to(top):
            return False
        entries = git_output(top, "ls-files", "--stage", "-z").split("\0")
    except GIT_ERRORS:
        return False
    submodules = (top / entry.partition("\t")[2] for entry in entries if entry.startswith(_SUBMODULE_MODE))
    present = (each for each in submodules if os.path.lexists(each / ".git"))
    return all(depth < _DEEPEST_SUBMODULE and is_safe_to_read(each, depth + 1) for each in present)


def top_of(folder: Path) -> Path:
    return Path(git_output(folder, "rev-parse", "--show-toplevel").removesuffix("\n"))


def changed_files(folder: Path) -> set[Path]:
    """The tracked files that differ between the last commit, the index and the disk."""
    top, listed = top_of(folder), git_output(folder, "status", "--porcelain", "--no-renames", "-uno", "-z")
    return {top / entry[3:] for entry in listed.split("\0") if entry}


def files_ever_tracked(folder: Path) -> set[Path]:
    top = top_of(folder)
    options = ("--all", "--reflog", "--root", "-m", "--no-renames", "--name-only", "--format=", "-z")
    listed = git_output(top, "log", *options) + "\0" + git_output(top, "ls-files", "-z")
    return {top / name for name in {each.lstrip("\n") for each in listed.split("\0")} if name}
