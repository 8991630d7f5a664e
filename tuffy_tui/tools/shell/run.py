"""The tools that run a shell command or Python code."""

import asyncio
import os
import shutil
import signal
import sys
from collections.abc import Callable, Collection
from pathlib import Path

from tuffy_tui.core.errors import TuffyError
from tuffy_tui.tools.base import Access, Arguments, Output, ToolContext
from tuffy_tui.tools.shell.capture import Capture
from tuffy_tui.tools.shell.process import Launch, execute
from tuffy_tui.tools.shell.sandbox import confined

_UNATTENDED = {
    **dict.fromkeys(("PAGER", "GIT_PAGER", "MANPAGER", "SYSTEMD_PAGER"), "cat"),
    **dict.fromkeys(("EDITOR", "VISUAL", "GIT_EDITOR", "GIT_SEQUENCE_EDITOR"), "true"),
    "GIT_TERMINAL_PROMPT": "0",
    "NO_COLOR": "1",
    "TERM": "dumb",
    "PYTHONUNBUFFERED": "1",
    "PYTHONIOENCODING": "utf-8",
}
# These force colour, or make the shell interpret a command differently from the policy.
_DROPPED = {"FORCE_COLOR", "CLICOLOR_FORCE", "COLORTERM", "CDPATH", "BASH_ENV", "BASHOPTS", "SHELLOPTS", "GLOBIGNORE"}


async def run_shell(arguments: Arguments, job: ToolContext) -> Output:
    await job.permit(Access("shell", arguments["command"]))
    return await _run(lambda: in_a_shell(arguments["command"]), job)


async def run_python(arguments: Arguments, job: ToolContext) -> Output:
    await job.permit(Access("python", arguments["code"]))
    return await _run(lambda: [_python(job.folder), "-c", arguments["code"]], job)


def in_a_shell(command: str) -> list[str]:
    """The arguments that run a command in bash. The policy parses commands as bash does, so no other shell will do."""
    shell = git_bash() if sys.platform == "win32" else shutil.which("bash") or "/bin/sh"
    return [shell, "-c", "--", command]


def git_bash() -> str:
    """Git for Windows' bash. The one on the PATH is usually WSL's, and `which` would also search the working folder."""
    folders = [Path(folder) for folder in os.get_exec_path() if Path(folder).is_absolute()]
    roots = (
        root for folder in folders if (folder / "git.exe").is_file() for root in (folder.parent, folder.parent.parent)
    )
    if found := next((root / "bin" / "bash.exe" for root in roots if (root / "bin" / "bash.exe").is_file()), None):
        return str(found)
    raise TuffyError("Commands need the bash of Git for Windows.", "Install it, and put git on the PATH.")


def _python(folder: Path) -> str:
    if sys.platform == "win32":  # There, python3 is often a link to the Store.
        own = folder / ".venv" / "Scripts" / "python.exe"
        return str(own) if own.is_file() else sys.executable
    return shutil.which(folder / ".venv" / "bin" / "python") or shutil.which("python3") or sys.executable


def unattended(arguments: list[str], folder: Path, secret_variables: Collection[str]) -> Launch:
    """A launch whose environment has no secrets, and starts no pager, editor or prompt."""
    dropped = {*_DROPPED, *secret_variables}
    environment = {name: value for name, value in os.environ.items() if name not in dropped}
    return Launch(arguments, folder, environment | _UNATTENDED | {"PWD": str(folder)})


def _launch(arguments: list[str], job: ToolContext) -> Launch:
    launch = unattended(arguments, job.folder, job.secret_variables)
    return confined(launch, job.paths) if job.settings.sandbox else launch


async def _run(find_arguments: Callable[[], list[str]], job: ToolContext) -> Output:
    launch = await asyncio.to_thread(lambda: _launch(find_arguments(), job))
    # More than a result holds, so that the rest of a cut one can be paged.
    capture = Capture(max(job.settings.max_output, 100_000))
    status = await execute(launch, job.settings.shell_timeout, capture, job.show)
    text = await asyncio.to_thread(capture.text)
    if status == 0:
        return Output(text or "(no output)", outcome="exit 0")
    if status is None:
        outcome, error = "timed out", "timeout"
        note = f"Timed out after {job.settings.shell_timeout:g} s and was stopped. Put a long job in the background."
    elif status < 0:
        name = next((known.name for known in signal.Signals if known == -status), f"signal {-status}")
        outcome, error, note = name, "exit_status", f"Killed by {name}."
    else:
        outcome, error, note = f"exit {status}", "exit_status", f"Exit status {status}."
    if job.settings.sandbox:
        note += " It ran in a sandbox, with no network and no writing outside the workspace."
    return Output(f"{text}\n[{note}]".lstrip("\n"), outcome=outcome, error=error)
