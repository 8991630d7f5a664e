"""The slash commands. This one table also fills the completions, the palette, the keys and the help."""

import re
from typing import TYPE_CHECKING

from tuffy_tui.config.settings import suggestion
from tuffy_tui.core.errors import UsageError
from tuffy_tui.text.formatting import counted
from tuffy_tui.ui.commands import (
    agent,
    branches,
    chat,
    composing,
    context,
    engine,
    library,
    memory,
    models,
    vision,
    voice,
    workspace,
)
from tuffy_tui.ui.commands.command import Command
from tuffy_tui.ui.composer.completions import Completion

if TYPE_CHECKING:
    from tuffy_tui.ui.screen import ChatScreen

QUIT_QUESTION = "quit-question"  # The key that quits also answers it.
# A second slash makes it a path, and so a message.
_COMMAND_LINE = re.compile(r"/([A-Za-z-]*)(?: +(.*?))?\s*")
_LONG_COMMAND = re.compile(r"/(goal|later)\s+(.+?)\s*", re.DOTALL)
# Not an image in Markdown, nor a row of exclamation marks, nor several lines.
_SHELL_LINE = re.compile(r"!(?![!\[=]) *\S.*+\s*")


async def _help(screen: "ChatScreen", _: str) -> None:
    from tuffy_tui.ui.help import HelpDialog

    screen.open_dialog(HelpDialog())


async def _quit(screen: "ChatScreen", _: str) -> None:
    from tuffy_tui.ui.choice import ChoiceDialog

    answers, busy = ("Stay", "Quit"), sum(state != "finished" for state in screen.desk.background)
    text = f"That stops the turn of {counted(busy, 'other chat')}. What has been written so far is kept."
    question = ChoiceDialog("Quit?", text, answers)
    question.id = QUIT_QUESTION
    if not busy or await screen.app.push_screen_wait(question) == answers[1]:
        screen.app.exit()


_HELP = Command("help", "Show the keys and commands", _help, "f1")
TOPICS = {
    "Writing": composing.WRITING,
    "Reading": composing.READING,
    "This chat": chat.COMMANDS,
    "Going back": branches.COMMANDS,
    "Saved chats": library.COMMANDS,
    "Models": (*models.COMMANDS, *engine.COMMANDS),
    "Context": context.COMMANDS,
    "Memory": memory.COMMANDS,
    "Pictures and voice": (*vision.COMMANDS, *voice.COMMANDS),
    "Tools and goals": agent.COMMANDS,
    "Workspace": workspace.COMMANDS,
    "The app": (*composing.SETTINGS, _HELP, Command("quit", "Quit", _quit, "ctrl+q")),
}
# Where two start alike, Enter takes the earlier, so the commonest come first.
_FIRST = (_HELP, *library.COMMANDS, *models.COMMANDS, *branches.COMMANDS, *chat.COMMANDS)
COMMANDS = {command.name: command for commands in (_FIRST, *TOPICS.values()) for command in commands}
_ALIASES = {"sessions": "resume", "models": "model", "exit": "quit"}


def is_command(text: str) -> bool:
    return bool(_COMMAND_LINE.fullmatch(text) or _LONG_COMMAND.fullmatch(text))


def carries_a_message(text: str) -> bool:
    return bool(_LONG_COMMAND.fullmatch(text))


def is_shell_line(text: str) -> bool:
    return bool(_SHELL_LINE.fullmatch(text))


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
        names = sorted((known for known in COMMANDS if known.startswith(name)), key=lambda known: known != name)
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
