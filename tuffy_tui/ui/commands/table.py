"""The slash commands. This one table also fills the completions, the palette, the keys and the help."""

import re
from collections.abc import Awaitable, Callable, Iterable
from typing import TYPE_CHECKING, NamedTuple

from tuffy_tui.agent.thinking import THINK_SETTINGS
from tuffy_tui.core.errors import UsageError
from tuffy_tui.core.settings import suggestion
from tuffy_tui.core.tool_settings import MODES
from tuffy_tui.models.catalog import CATALOG
from tuffy_tui.ui.commands import agent, chat, workspace
from tuffy_tui.ui.composer.completions import Completion

if TYPE_CHECKING:
    from tuffy_tui.ui.screen import ChatScreen

# A second slash makes it a path, and so a message.
_COMMAND_LINE = re.compile(r"/([A-Za-z-]*)(?: +(.*?))?\s*")
_LONG_COMMAND = re.compile(r"/(goal|later)\s+(.+?)\s*", re.DOTALL)


class Command(NamedTuple):
    name: str
    help: str
    run: Callable[["ChatScreen", str], Awaitable[None]]
    key: str = ""
    argument: str = ""
    choices: Callable[["ChatScreen"], Iterable[str]] = lambda _: ()

    @property
    def usage(self) -> str:
        return f"/{self.name} [{self.argument}]" if self.argument else f"/{self.name}"


async def _help(screen: "ChatScreen", _: str) -> None:
    from tuffy_tui.ui.help import HelpDialog

    rows = [(each.usage, each.help + (f" ({each.key.title()})" if each.key else "")) for each in COMMANDS.values()]
    screen.open_dialog(HelpDialog(rows))


async def _quit(screen: "ChatScreen", _: str) -> None:
    screen.app.exit()


COMMANDS = {
    command.name: command
    for command in (
        Command("help", "Show the keys and commands", _help, "f1"),
        Command("new", "Start a new chat", chat.new, "ctrl+n"),
        Command("resume", "Browse the saved sessions", chat.resume, "ctrl+r", "ID"),
        Command("model", "Switch to another model", chat.pick_model, "ctrl+l", "NAME", chat.model_ids),
        Command("retry", "Try the last message again", chat.retry, "f5"),
        Command("think", "Switch reasoning on or off", chat.think, argument="EFFORT", choices=lambda _: THINK_SETTINGS),
        Command("status", "Show tokens, times and cost", chat.status),
        Command("connect", "Add a server or a key", chat.connect, argument="URL"),
        Command("undo", "Take back the last turn, and its edits", agent.take_back),
        Command(
            "diff", "See the files that this chat has changed", agent.diff, argument="FILE", choices=agent.changed_names
        ),
        Command(
            "tools",
            "Switch tools on or off",
            agent.tools,
            argument="NAME",
            choices=lambda screen: ["on", "off", *agent.tool_names(screen)],
        ),
        Command(
            "permissions",
            "Choose what runs unasked",
            agent.permissions,
            argument="MODE",
            choices=lambda _: [*MODES, "forget"],
        ),
        Command(
            "goal", "Work on until something is true", agent.goal, argument="CRITERIA", choices=lambda _: ["clear"]
        ),
        Command("later", "Send a message once the turn is over", agent.later, argument="TEXT"),
        Command(
            "profile", "Switch to another agent", workspace.profile, argument="NAME", choices=workspace.profile_names
        ),
        Command(
            "skills",
            "List the skills",
            workspace.skills,
            argument="NAME",
            choices=lambda screen: screen.conductor.runtime.workspace.skills,
        ),
        Command("mcp", "Show the MCP servers", workspace.mcp),
        Command("trust", "Let this folder's .agents take effect", workspace.trust, argument="off"),
        Command("reload", "Read the settings and .agents again", workspace.reload),
        Command("get", "Download a model", chat.get, argument="ID", choices=lambda _: (entry.id for entry in CATALOG)),
        Command("compact", "Summarise the older turns now", chat.compact),
        Command(
            "copy",
            "Copy the last reply, or a code block of it",
            chat.copy,
            argument="code N",
            choices=lambda _: ["code"],
        ),
        Command("sidebar", "Show or hide the sidebar", chat.sidebar, "f2"),
        Command(
            "theme",
            "Change the colours",
            chat.pick_theme,
            argument="NAME",
            choices=lambda screen: screen.app.available_themes,
        ),
        Command("quit", "Quit", _quit, "ctrl+q"),
    )
}
_ALIASES = {"sessions": "resume", "models": "model", "exit": "quit"}


def is_command(text: str) -> bool:
    return bool(_COMMAND_LINE.fullmatch(text) or _LONG_COMMAND.fullmatch(text))


def parse(line: str) -> tuple[Command, str]:
    match = _COMMAND_LINE.fullmatch(line) or _LONG_COMMAND.fullmatch(line)
    name, argument = (match[1].lower(), match[2] or "") if match else (line, "")
    command = COMMANDS.get(_ALIASES.get(name, name))
    if command and (command.argument or not argument):
        return command, argument
    cause = f"/{name} takes nothing after it." if command else f"There is no command /{name}."
    near = "" if command else suggestion(f"/{name}", [f"/{known}" for known in COMMANDS])
    raise UsageError(cause, near or "To send it as a message, start with a space.")


def complete(screen: "ChatScreen", text: str) -> list[Completion]:
    if not (match := _COMMAND_LINE.fullmatch(text)):
        return []
    name, typed = match[1].lower(), (match[2] or "").lower()
    if match[2] is None:
        names = [known for known in COMMANDS if known.startswith(name)]
        names = names or [known for alias, known in _ALIASES.items() if alias.startswith(name)]
        return [Completion(f"/{known}", COMMANDS[known].help) for known in names]
    if not (command := COMMANDS.get(name)):
        return []
    choices = sorted(
        (choice for choice in command.choices(screen) if typed in choice.lower()),
        key=lambda choice: choice.lower() != typed,
    )
    # With nothing typed, Enter still runs the bare command.
    bare = [Completion(f"/{name}", command.help)] if choices and not typed else []
    return bare + [Completion(f"/{name} {choice}") for choice in choices]
