"""The commands for chats, models and the screen."""

import asyncio
import re
from collections.abc import Iterable
from importlib import import_module
from typing import TYPE_CHECKING

from tuffy_tui.agent.thinking import THINK_SETTINGS, set_thinking
from tuffy_tui.context.conversation import think_setting
from tuffy_tui.core.errors import UsageError
from tuffy_tui.core.settings import suggestion
from tuffy_tui.core.text import counted
from tuffy_tui.models.catalog import entry_named

if TYPE_CHECKING:
    from tuffy_tui.ui.screen import ChatScreen


async def new(screen: "ChatScreen", _: str) -> None:
    screen.conductor.open_chat(None)


async def resume(screen: "ChatScreen", session: str) -> None:
    from tuffy_tui.ui.sessions.browser import SessionsDialog

    conductor = screen.conductor
    if session:
        conductor.open_chat(session)
    else:
        sessions = await conductor.runtime.store(lambda store: store.sessions())
        screen.open_dialog(SessionsDialog(sessions, conductor.session.id))


async def pick_model(screen: "ChatScreen", model: str) -> None:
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


def model_ids(screen: "ChatScreen") -> Iterable[str]:
    conductor = screen.conductor
    return dict.fromkeys(each.id for each in (*conductor.reach.listings, *conductor.runtime.directory.listings))


async def connect(screen: "ChatScreen", address: str) -> None:
    await asyncio.to_thread(import_module, "tuffy_tui.providers.remote.discovery")
    from tuffy_tui.ui.picker.connect import ConnectDialog

    screen.open_dialog(ConnectDialog(screen.conductor.runtime, screen.conductor.emit, address))


async def retry(screen: "ChatScreen", _: str) -> None:
    screen.conductor.retry()
    screen.transcript.follow()


async def think(screen: "ChatScreen", setting: str) -> None:
    if setting and setting.lower() not in THINK_SETTINGS:
        raise UsageError(f"Reasoning cannot be {setting}.", f"It can be {', '.join(THINK_SETTINGS)}.")
    conductor = screen.conductor

    async def run() -> None:
        provider = await conductor.runtime.slot.ready(conductor.emit)
        await set_thinking(conductor.journal, provider, setting.lower(), conductor.emit)
        await conductor.remeasure()

    conductor.enqueue(f"/think {setting}".strip(), run)


async def status(screen: "ChatScreen", _: str) -> None:
    from tuffy_tui.ui.status.report import StatusDialog

    conductor, journal = screen.conductor, screen.conductor.journal
    session = journal.info.id if journal.is_saved else "not saved yet"
    think = think_setting(journal.entries)
    provider = conductor.runtime.slot.provider
    screen.open_dialog(StatusDialog(conductor.session.status(), provider, session, think, conductor.last_result))


async def get(screen: "ChatScreen", wanted: str) -> None:
    if not wanted:
        await pick_model(screen, "")
    elif screen.downloads.progress:
        raise UsageError("Another download is running.", "Wait for it, or stop it with Esc.")
    else:
        entry = entry_named(wanted)
        await screen.downloads.size_up_machine()
        screen.app.run_worker(screen.downloads.fetch(entry), group="download", exit_on_error=False)


async def compact(screen: "ChatScreen", _: str) -> None:
    conductor = screen.conductor
    conductor.enqueue("/compact", lambda: conductor.session.compact(conductor.emit))


async def copy(screen: "ChatScreen", which: str) -> None:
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


async def pick_theme(screen: "ChatScreen", theme: str) -> None:
    if not theme:
        screen.app.search_themes()
    elif theme in screen.app.available_themes:
        screen.app.theme = theme
        screen.toast(f'To keep it, put theme = "{theme}" in config.toml.')
    else:
        raise UsageError(f"There is no theme {theme}.", suggestion(theme, list(screen.app.available_themes)))


async def sidebar(screen: "ChatScreen", _: str) -> None:
    is_shown = screen.gauges.sidebar.display
    screen.set_class(is_shown, "-sidebar-hidden")
    screen.set_class(not is_shown and screen.has_class("-narrow"), "-sidebar-shown")
