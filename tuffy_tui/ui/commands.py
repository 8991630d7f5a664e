"""The slash commands. This one table also fills the completions, the palette, the keys and the help."""

import asyncio
import re
from collections.abc import Awaitable, Callable, Iterable
from importlib import import_module
from typing import TYPE_CHECKING, NamedTuple

from tuffy_tui.agent.thinking import THINK_SETTINGS
from tuffy_tui.context.conversation import think_setting
from tuffy_tui.core.errors import UsageError
from tuffy_tui.core.settings import suggestion
from tuffy_tui.core.text import counted
from tuffy_tui.models.catalog import CATALOG, entry_named
from tuffy_tui.ui.composer.completions import Completion

if TYPE_CHECKING:
    from tuffy_tui.ui.screen import ChatScreen

# A second slash makes it a path, and so a message.
_COMMAND_LINE = re.compile(r"/([A-Za-z-]*)(?: +(.*?))?\s*")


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


async def _new(screen: "ChatScreen", _: str) -> None:
    screen.conductor.open_chat(None)


async def _resume(screen: "ChatScreen", session: str) -> None:
    from tuffy_tui.ui.sessions.browser import SessionsDialog

    conductor = screen.conductor
    if session:
        conductor.open_chat(session)
    else:
        sessions = await conductor.runtime.store(lambda store: store.sessions())
        screen.open_dialog(SessionsDialog(sessions, conductor.session.id))


async def _model(screen: "ChatScreen", model: str) -> None:
    from tuffy_tui.ui.picker.dialog import ModelsDialog

    conductor, downloads = screen.conductor, screen.downloads
    if model and not model.endswith(":"):  # With nothing after its colon, it asks for that source's list.
        # A file dropped on a terminal arrives in quotes, or with its spaces escaped.
        conductor.switch(model.strip("'\"").replace("\\ ", " "))
        return
    await conductor.refresh_models()
    await downloads.size_up_machine()
    assert downloads.offer and downloads.machine
    screen.open_dialog(ModelsDialog(conductor.reach, screen.gauges.models, downloads.offer, downloads.machine, model))


def _model_ids(screen: "ChatScreen") -> Iterable[str]:
    conductor = screen.conductor
    return dict.fromkeys(each.id for each in (*conductor.reach.listings, *conductor.runtime.directory.listings))


async def _connect(screen: "ChatScreen", address: str) -> None:
    await asyncio.to_thread(import_module, "tuffy_tui.providers.remote.discovery")
    from tuffy_tui.ui.picker.connect import ConnectDialog

    screen.open_dialog(ConnectDialog(screen.conductor.runtime, screen.conductor.emit, address))


async def _retry(screen: "ChatScreen", _: str) -> None:
    screen.conductor.retry()
    screen.transcript.follow()


async def _think(screen: "ChatScreen", setting: str) -> None:
    if setting and setting.lower() not in THINK_SETTINGS:
        raise UsageError(f"Reasoning cannot be {setting}.", f"It can be {', '.join(THINK_SETTINGS)}.")
    screen.conductor.think(setting.lower())


async def _status(screen: "ChatScreen", _: str) -> None:
    from tuffy_tui.ui.status.report import StatusDialog

    conductor, journal = screen.conductor, screen.conductor.journal
    session = journal.info.id if journal.is_saved else "not saved yet"
    think = think_setting(journal.entries)
    screen.open_dialog(StatusDialog(conductor.session.status(), conductor.runtime.slot.provider, session, think))


async def _get(screen: "ChatScreen", wanted: str) -> None:
    if not wanted:
        await _model(screen, "")
    elif screen.downloads.progress:
        raise UsageError("Another download is running.", "Wait for it, or stop it with Esc.")
    else:
        entry = entry_named(wanted)
        await screen.downloads.size_up_machine()
        screen.app.run_worker(screen.downloads.fetch(entry), group="download", exit_on_error=False)


async def _compact(screen: "ChatScreen", _: str) -> None:
    screen.conductor.compact()


async def _copy(screen: "ChatScreen", which: str) -> None:
    from tuffy_tui.ui.chat.markdown.document import code_blocks

    if not (answer := screen.feed.last_answer):
        raise UsageError("There is no reply to copy yet.")
    if not which:
        await screen.copy(answer, "the reply")
        return
    blocks, wanted = code_blocks(answer), re.fullmatch(r"code(?: +(\d{1,4}))?", which)
    if not wanted or not 1 <= (number := int(wanted[1] or len(blocks))) <= len(blocks):
        remedy = "/copy code takes the last one, and /copy code 1 the first."
        raise UsageError(f"The last reply has {counted(len(blocks), 'code block')}.", remedy)
    await screen.copy(blocks[number - 1], "the code block")


async def _theme(screen: "ChatScreen", theme: str) -> None:
    if not theme:
        screen.app.search_themes()
    elif theme in screen.app.available_themes:
        screen.app.theme = theme
        screen.toast(f'To keep it, put theme = "{theme}" in config.toml.')
    else:
        raise UsageError(f"There is no theme {theme}.", suggestion(theme, list(screen.app.available_themes)))


async def _sidebar(screen: "ChatScreen", _: str) -> None:
    is_shown = screen.gauges.sidebar.display
    screen.set_class(is_shown, "-sidebar-hidden")
    screen.set_class(not is_shown and screen.has_class("-narrow"), "-sidebar-shown")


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
        Command("new", "Start a new chat", _new, "ctrl+n"),
        Command("resume", "Browse the saved sessions", _resume, "ctrl+r", "ID"),
        Command("model", "Switch to another model", _model, "ctrl+l", "NAME", _model_ids),
        Command("retry", "Try the last message again", _retry, "f5"),
        Command("think", "Switch reasoning on or off", _think, argument="EFFORT", choices=lambda _: THINK_SETTINGS),
        Command("status", "Show tokens, times and cost", _status),
        Command("connect", "Add a server or a key", _connect, argument="URL"),
        Command("get", "Download a model", _get, argument="ID", choices=lambda _: (entry.id for entry in CATALOG)),
        Command("compact", "Summarise the older turns now", _compact),
        Command(
            "copy", "Copy the last reply, or a code block of it", _copy, argument="code N", choices=lambda _: ["code"]
        ),
        Command("sidebar", "Show or hide the sidebar", _sidebar, "f2"),
        Command(
            "theme", "Change the colours", _theme, argument="NAME", choices=lambda screen: screen.app.available_themes
        ),
        Command("quit", "Quit", _quit, "ctrl+q"),
    )
}
_ALIASES = {"sessions": "resume", "models": "model", "exit": "quit"}


def is_command(text: str) -> bool:
    return bool(_COMMAND_LINE.fullmatch(text))


def parse(line: str) -> tuple[Command, str]:
    match = _COMMAND_LINE.fullmatch(line)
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
