"""Slash commands: declaring one, telling it from a message, and finding it in a table."""

import re
from collections.abc import Awaitable, Callable, Iterable, Mapping
from types import MappingProxyType
from typing import Any, Generic, NamedTuple, TypeVar

from tuffy_tui.config.settings import suggestion
from tuffy_tui.core.errors import UsageError
from tuffy_tui.core.frozen import frozen

C = TypeVar("C")
D = TypeVar("D")
_NONE: Mapping[str, Any] = MappingProxyType({})
ALIASES = {"sessions": "resume", "models": "model", "exit": "quit"}
# A second slash makes it a path, and so a message.
_COMMAND_LINE = re.compile(r"/((?:[A-Za-z-][\w-]*(?::[\w-]+)*)?)(?: +(.*?))?\s*")
CUSTOM_LINE = re.compile(r"/([\w.:-]*)(\s.*)?", re.DOTALL)
_LONG_COMMAND = re.compile(r"/(goal|later|system)\s+(.+?)\s*", re.DOTALL)
# Not an image in Markdown, nor a row of exclamation marks, nor several lines.
_SHELL_LINE = re.compile(r"!(?![!\[=]) *\S.*+\s*")


def is_command(text: str, commands: Mapping[str, "Command[C]"] = _NONE) -> bool:
    """Whether it has a command's form, or starts with the name of a custom one among `commands`."""
    return bool(_COMMAND_LINE.fullmatch(text) or _LONG_COMMAND.fullmatch(text) or _custom_use(text, commands))


def carries_a_message(text: str, commands: Mapping[str, "Command[C]"] = _NONE) -> bool:
    """Whether it is a command whose argument is sent to the model."""
    return bool(_LONG_COMMAND.fullmatch(text) or ((use := _custom_use(text, commands)) and use[1]))


def takes_attachments(text: str, commands: Mapping[str, "Command[C]"]) -> bool:
    """Whether it is a command that sends a message, and with it the draft's attachments."""
    return bool(re.match(r"/(goal|later)\s", text) or _custom_use(text, commands))


def _custom_use(text: str, commands: Mapping[str, "Command[C]"]) -> "tuple[Command[C], str] | None":
    if (match := CUSTOM_LINE.fullmatch(text)) and (command := commands.get(match[1].lower())) and command.is_custom:
        return command, (match[2] or "").strip()
    return None


def is_shell_line(text: str) -> bool:
    return bool(_SHELL_LINE.fullmatch(text))


class Completion(NamedTuple):
    """A suggested line. One that `is_a_path` completes an `@`. Enter descends into one that `is_a_folder`."""

    line: str
    help: str = ""
    is_a_path: bool = False
    is_a_folder: bool = False


@frozen
class Command(Generic[C]):
    """A slash command. `run` gets a context and the argument. For a path, `files` matches the names to offer.

    One that `is_custom` is the user's, a skill or an MCP prompt. It takes any text, and its `argument` is only a hint.
    """

    name: str
    help: str
    run: Callable[[C, str], Awaitable[None]]
    key: str = ""
    argument: str = ""
    choices: Callable[[C], Iterable[str]] = lambda _: ()
    files: str = ""
    takes_folders: bool = False
    is_custom: bool = False

    @property
    def usage(self) -> str:
        if self.is_custom:
            return f"/{self.name} {self.argument}".rstrip()
        return f"/{self.name} [{self.argument}]" if self.argument else f"/{self.name}"

    def adapted(self, context_of: Callable[[D], C]) -> "Command[D]":
        """The same command, for a caller that has another kind of context."""
        return Command(
            self.name,
            self.help,
            lambda given, argument: self.run(context_of(given), argument),
            self.key,
            self.argument,
            lambda given: self.choices(context_of(given)),
            self.files,
            self.takes_folders,
            self.is_custom,
        )


def parse(line: str, commands: Mapping[str, Command[C]]) -> tuple[Command[C], str]:
    """The command that a line names, and its argument."""
    if use := _custom_use(line, commands):
        return use
    match = _COMMAND_LINE.fullmatch(line) or _LONG_COMMAND.fullmatch(line)
    name, argument = (match[1].lower(), match[2] or "") if match else (line, "")
    command = commands.get(ALIASES.get(name, name))
    if command and (command.argument or not argument):
        return command, argument
    cause = f"/{name} takes nothing after it." if command else f"There is no command /{name}."
    near = "" if command else suggestion(f"/{name}", [f"/{known}" for known in commands])
    raise UsageError(cause, near or "To send it as a message, start with a space.")


def complete(text: str, commands: Mapping[str, Command[C]], context: C) -> list[Completion]:
    if not (match := _COMMAND_LINE.fullmatch(text) or re.fullmatch(r"/([\w.:-]*)( )?", text)):
        return []
    name, typed = match[1].lower(), (match[2] or "").lower()
    if match[2] is None:
        names = sorted((known for known in commands if known.startswith(name)), key=lambda known: known != name)
        names = names or [known for alias, known in ALIASES.items() if alias.startswith(name)]
        names += [known for known in commands if name and f":{name}" in known and known not in names]
        return [Completion(f"/{known}", _described(commands[known])) for known in names]
    if not (command := commands.get(name)):
        return []
    choices = sorted(
        (choice for choice in command.choices(context) if typed in choice.lower()),
        key=lambda choice: choice.lower() != typed,
    )
    # With nothing typed, Enter still runs the bare command.
    bare = [Completion(f"/{name}", command.help)] if choices and not typed else []
    return bare + [Completion(f"/{name} {choice}") for choice in choices]


def _described(command: Command[C]) -> str:
    return f"{command.argument} · {command.help}" if command.is_custom and command.argument else command.help
