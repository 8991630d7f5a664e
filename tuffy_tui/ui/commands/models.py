"""The commands that pick, get and connect models."""

import asyncio
from collections.abc import Iterable
from importlib import import_module
from typing import TYPE_CHECKING

from tuffy_tui.core.errors import UsageError
from tuffy_tui.models import embedding
from tuffy_tui.models.catalog import CATALOG, entry_named
from tuffy_tui.ui.commands.command import Command

if TYPE_CHECKING:
    from tuffy_tui.ui.screen import ChatScreen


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


async def get(screen: "ChatScreen", wanted: str) -> None:
    if not wanted:
        await pick_model(screen, "")
    elif screen.downloads.progress:
        raise UsageError("Another download is running.", "Wait for it, or stop it with Esc.")
    else:
        entry = None if wanted == embedding.ID else entry_named(wanted)
        await screen.downloads.size_up_machine()
        screen.app.run_worker(screen.downloads.fetch(entry), group="download", exit_on_error=False)


COMMANDS = (
    Command("model", "Switch to another model", pick_model, "ctrl+l", "NAME", model_ids),
    Command("connect", "Add a server or a key", connect, argument="URL"),
    Command(
        "get",
        "Download a model",
        get,
        argument="ID",
        choices=lambda _: [*(entry.id for entry in CATALOG), embedding.ID],
    ),
)
