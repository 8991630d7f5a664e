"""The permission policy: whether an access is allowed, needs the user's approval, or is denied.

Grants are a stored format: `write`, `python`, `search`, `read:PATH`, `write:PATH`, `fetch:HOST`, `mcp:NAME`,
`shell:FIRST WORDS` and `command:A WHOLE LINE`.
"""

import os
from collections.abc import Callable, Collection, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Literal, NamedTuple
from urllib.parse import urlsplit

from tuffy_tui.config.sections import Mode, ToolSettings
from tuffy_tui.core.paths import Paths, abbreviated
from tuffy_tui.core.read_guard import SECRET, ReadGuard, real_path
from tuffy_tui.core.secret_files import is_secret
from tuffy_tui.text.formatting import one_line
from tuffy_tui.tools.base import Access

if TYPE_CHECKING:
    from tuffy_tui.tools.shell.parse import Script
    from tuffy_tui.tools.shell.programs import Command


class Decision(NamedTuple):
    """The policy's answer. `reason` is shown to the user with "ask", and to the model with "deny".

    `grants` are what to store if the user allows this from now on, and `scope` says what they cover.
    """

    verdict: Literal["allow", "ask", "deny"]
    reason: str = ""
    grants: tuple[str, ...] = ()
    scope: str = ""


_ALLOW = Decision("allow")
_READ_ONLY = Decision("deny", "The permission mode is read-only, and this could change something.")
_UNCLEAR = "What this command does cannot be told before it runs."
_ALWAYS_ASKED = {
    "capture": "The model would see whatever is in view.",
    "remember": "These are not your own words, and later chats would rely on them.",
}


def decide(
    access: Access,
    mode: Mode,
    folder: Path,
    paths: Paths,
    settings: ToolSettings,
    granted: Collection[str],
    is_own: Callable[[Path], bool] = lambda _: False,
) -> Decision:
    """Judge one access by the permission mode, the settings and the stored grants. Blocks, as it looks at the disk.

    `is_own` says whether the chat made a file, which it is then free to delete or overwrite.
    """
    path_rules = _PathRules(mode, real_path(folder), paths, granted)
    if access.kind == "shell":
        return _ShellRules(access.target.strip(" \t\n"), path_rules, settings).decide(is_own)
    if reason := _ALWAYS_ASKED.get(access.kind):
        return Decision("ask", reason)
    if mode == "allow-all":
        return _ALLOW
    if access.kind in ("read", "write"):
        return (path_rules.read if access.kind == "read" else path_rules.write)(folder / access.target)
    if mode == "read-only" and (access.kind == "python" or (access.kind == "mcp" and not access.is_read_only)):
        return _READ_ONLY
    match access.kind:
        case "python":
            reason, grant, scope = "Python code can do anything that you can.", "python", "all Python code"
        case "search":
            reason, grant, scope = "The query goes to a search service.", "search", "web searches"
        case "mcp":
            reason, grant, scope = "An MCP server runs this tool.", f"mcp:{access.target}", f"calls of {access.target}"
        case _:
            if not (host := _host(access.target)):
                return Decision("ask", "This address has no clear host.")
            reason, grant, scope = f"This contacts {host}.", f"fetch:{host}", f"pages from {host}"
    return path_rules.unless_granted(reason, grant, scope)


def _host(url: str) -> str:
    try:
        return "" if "\\" in url else (urlsplit(url).hostname or "").rstrip(".")
    except ValueError:
        return ""


def _shown(path: Path) -> str:
    return one_line(abbreviated(path), 80)


class _PathRules:
    """The rules for paths."""

    def __init__(self, mode: Mode, folder: Path, paths: Paths, granted: Collection[str]) -> None:
        self.mode, self.folder, self.granted = mode, folder, granted
        self._home = real_path(Path.home())
        self._guard = ReadGuard(folder, (*paths, paths.settings))
        on_path = [Path(entry) for entry in os.get_exec_path() if entry.startswith("/")]
        executed = (folder / ".git", folder / ".agents", self._home / ".agents", *on_path)
        self._executed = [path for path in map(real_path, executed) if not folder.is_relative_to(path)]

    def unless_granted(self, reason: str, grant: str, scope: str) -> Decision:
        return _ALLOW if grant in self.granted else Decision("ask", reason, (grant,), scope)

    def read(self, path: Path) -> Decision:
        real = real_path(path)
        if guarded := self.guard(path, is_write=False):
            return guarded
        return _ALLOW if real.is_relative_to(self.folder) else self._outside("read", real)

    def write(self, path: Path) -> Decision:
        real = real_path(path)
        if self.mode == "read-only":
            return _READ_ONLY
        if guarded := self.guard(path, is_write=True):
            return guarded
        if not real.is_relative_to(self.folder):
            return self._outside("write", real)
        if self.mode == "auto-edit":
            return _ALLOW
        return self.unless_granted(f"This changes {self._shortest(real)}.", "write", "edits in this folder")

    def guard(self, path: Path, *, is_write: bool) -> Decision | None:
        """An "ask" that no grant can cover, if the path needs approval every time."""
        real = real_path(path)
        base = self.folder if real.is_relative_to(self.folder) else Path("/")
        parts = [part.lower() for part in real.relative_to(base).parts]
        why = SECRET if is_secret(path) else self._guard.reason(real)
        if not why and is_write and ({".git", ".agents"} & set(parts) or any(map(real.is_relative_to, self._executed))):
            why = "decides what runs later"
        return Decision("ask", f"{self._shortest(real)} {why}.") if why else None

    def could_supply(self, program: str) -> bool:
        """Whether the PATH could find the program in the working folder."""
        if self._home.is_relative_to(self.folder):  # Programs under the home folder are the user's own.
            return False
        folders = (real_path(self.folder / entry) for entry in os.get_exec_path())
        return any(each.is_relative_to(self.folder) and os.path.lexists(each / program) for each in folders)

    def _shortest(self, real: Path) -> str:
        return _shown(real.relative_to(self.folder) if self.folder in real.parents else real)

    def _outside(self, kind: str, real: Path) -> Decision:
        if any(f"{kind}:{place}" in self.granted for place in (real, *real.parents)):
            return _ALLOW
        reason = f"{_shown(real)} is outside the workspace."
        place = real if os.path.isdir(real) or self._home.is_relative_to(real.parent) else real.parent  # noqa: PTH112
        if self._home.is_relative_to(place) or real.is_relative_to("/proc"):
            return Decision("ask", reason)
        scope = f"{'reading' if kind == 'read' else 'edits in'} {_shown(place)}"
        return Decision("ask", reason, (f"{kind}:{place}",), scope)


class _ShellRules:
    """The rules for a shell command line. The shell modules are imported late, because they load tree-sitter."""

    def __init__(self, source: str, path_rules: _PathRules, settings: ToolSettings) -> None:
        self._source, self._path_rules, self._settings = source, path_rules, settings
        self._exact = f"command:{source}"

    def decide(self, is_own: Callable[[Path], bool]) -> Decision:
        from tuffy_tui.tools.shell.destructive import why_destructive
        from tuffy_tui.tools.shell.parse import parse
        from tuffy_tui.tools.shell.rules import denies

        script, settings, mode = parse(self._source), self._settings, self._path_rules.mode
        commands = [*script.commands, *script.suspects]
        for entry in settings.shell_deny:
            if any(denies(entry, command) for command in commands):
                return Decision("deny", f'The user has forbidden commands that match "{entry}".')
        if mode == "read-only":
            if not script.only_reads:
                return _READ_ONLY
        elif settings.confirm_destructive and (why := why_destructive(script, self._path_rules.folder, is_own)):
            return Decision("ask", why)
        for entry in settings.shell_deny:
            if script.is_opaque or any(denies(entry, command, perhaps=True) for command in commands):
                return Decision("ask", "This could turn out to be a command that you have forbidden.")
        if mode == "allow-all" or (mode != "read-only" and "*" in settings.shell_allow):
            return _ALLOW
        return Decision("ask", _UNCLEAR) if script.is_opaque else self._combine(list(self._parts(script)))

    def _combine(self, decisions: list[Decision]) -> Decision:
        """One decision for the whole line from those for its parts. The strictest wins."""
        asks = [decision for decision in decisions if decision.verdict == "ask"]
        if _READ_ONLY in decisions:
            return _READ_ONLY
        if once := next((ask for ask in asks if not ask.grants), None):
            return once
        if not asks or (self._exact in self._path_rules.granted and self._path_rules.mode != "read-only"):
            return _ALLOW
        if exact := next((ask for ask in asks if self._exact in ask.grants), None):
            return exact
        grants = tuple(dict.fromkeys(grant for ask in asks for grant in ask.grants))
        return Decision("ask", asks[0].reason, grants, ", and ".join(dict.fromkeys(ask.scope for ask in asks)))

    def _ask_exactly(self, reason: str) -> Decision:
        if self._path_rules.mode == "read-only":
            return _READ_ONLY
        if "\n" in self._source:
            return Decision("ask", reason)
        return Decision("ask", reason, (self._exact,), "this exact command")

    def _parts(self, script: "Script") -> Iterator[Decision]:
        """Judge each command and each redirection."""
        from tuffy_tui.tools.shell.operands import MOST_FOLDERS, UnclearError, folders_after, paths_of

        if script.is_unclear:
            yield self._ask_exactly(_UNCLEAR)
        # Any `cd` may fail or be in a subshell, so the rest is judged in every folder that it could run in.
        folders = [self._path_rules.folder]
        for command in script.commands:
            try:
                if command.name == "cd" and command.is_standard:
                    entered = [path for folder in folders for path in folders_after(command, folder)]
                    yield from map(self._path_rules.read, entered)
                    if len(folders) + len(entered) > MOST_FOLDERS:
                        raise UnclearError
                    folders = list(dict.fromkeys([*folders, *entered]))
                elif command.is_transparent:
                    if self._path_rules.could_supply(command.name):
                        raise UnclearError
                else:
                    yield from self._command(command, folders)
            except UnclearError:
                yield self._ask_exactly(_UNCLEAR)
        for words, judge in ((script.reads, self._path_rules.read), (script.writes, self._path_rules.write)):
            for word in words:
                try:
                    for path in (path for folder in folders for path in paths_of(word, folder)):
                        # The shell opens a connection for /dev/tcp, and no grant for a folder should cover that.
                        is_device = real_path(path).is_relative_to("/dev")
                        yield Decision("ask", f"{_shown(path)} is a device.") if is_device else judge(path)
                except UnclearError:
                    yield self._ask_exactly(_UNCLEAR)

    def _command(self, command: "Command", folders: list[Path]) -> Iterator[Decision]:
        from tuffy_tui.tools.shell.git import is_safe_to_read
        from tuffy_tui.tools.shell.operands import reached_by
        from tuffy_tui.tools.shell.programs import grantable_prefix, is_read_only, is_reconfigured
        from tuffy_tui.tools.shell.rules import allows

        path_rules, name = self._path_rules, one_line(command.name, 40)
        reached = (path for folder in folders for path in reached_by(command, folder))
        if is_reconfigured(command) or (command.name == "git" and any(map(_is_in_bare_repository, folders))):
            yield self._ask_exactly("This gives git settings that can run other programs.")
        if path_rules.could_supply(command.name) and (is_read_only(command) or command.name == "git"):
            yield self._ask_exactly(f"This {name} comes from the working folder.")
            return
        if is_read_only(command):
            if command.name == "git" and not all(map(is_safe_to_read, folders)):
                yield self._ask_exactly("This repository has settings or hooks that can run other programs.")
                return
            for path in reached:
                yield (decision := path_rules.read(path))
                if decision.verdict == "ask" and not decision.grants:
                    return  # Nothing more can change the answer, and a search of the whole disk may be next.
            return
        if not any(allows(entry, command) for entry in self._settings.shell_allow):
            reason = f"{name} could change things."
            if prefix := grantable_prefix(command):
                yield path_rules.unless_granted(reason, f"shell:{prefix}", f"commands starting with {prefix}")
            else:
                yield self._ask_exactly(reason)
        for paths in (folders, reached):
            for path in paths:
                if guarded := path_rules.guard(path, is_write=True):
                    yield guarded
                elif not real_path(path).is_relative_to(path_rules.folder):
                    yield self._ask_exactly(f"{_shown(real_path(path))} is outside the workspace.")


def _is_in_bare_repository(folder: Path) -> bool:
    """Plain edits can make one, and git would obey its settings."""
    real = real_path(folder)
    return any(all(os.path.lexists(place / name) for name in ("HEAD", "refs")) for place in (real, *real.parents))
