"""The commands that pick, get and connect models."""

import asyncio
from collections.abc import Iterable
from importlib import import_module
from typing import TYPE_CHECKING

from tuffy_tui.core.errors import UsageError
from tuffy_tui.models import embedding
from tuffy_tui.models.catalog import CATALOG, CatalogEntry
from tuffy_tui.ui.commands.command import Command
from tuffy_tui.ui.downloads import STOP
from tuffy_tui.ui.keymap import KEYS
from tuffy_tui.ui.workers import start_worker

if TYPE_CHECKING:
    from tuffy_tui.models.hub_files import Reference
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
    screen.open_dialog(ModelsDialog(conductor.runtime, conductor.reach, screen.gauges.models, downloads, model))


def model_ids(screen: "ChatScreen") -> Iterable[str]:
    conductor = screen.conductor
    return dict.fromkeys(each.id for each in (*conductor.reach.listings, *conductor.runtime.directory.listings))


def _own_files(screen: "ChatScreen") -> Iterable[str]:
    runtime = screen.conductor.runtime
    files = (each for each in screen.conductor.reach.listings if each.id not in runtime.settings.models)
    return (each.id for each in files if each.model.startswith(str(runtime.paths.models)))


async def connect(screen: "ChatScreen", address: str) -> None:
    await asyncio.to_thread(import_module, "tuffy_tui.providers.remote.discovery")
    from tuffy_tui.ui.picker.connect import ConnectDialog

    screen.open_dialog(ConnectDialog(screen.conductor.runtime, screen.conductor.emit, address))


async def get(screen: "ChatScreen", wanted: str) -> None:
    if not wanted:
        await pick_model(screen, "")
    elif wanted == STOP:
        screen.app.workers.cancel_group(screen.app, "download")
    elif screen.downloads.progress:
        raise UsageError("Another download is running.", "Wait for it, or stop it with Esc.")
    else:
        from tuffy_tui.models.hub_files import download_named

        source = None if wanted == embedding.ID else download_named(wanted)
        start_worker(screen.app, _download, screen, source, group="download", exit_on_error=False)


async def _download(screen: "ChatScreen", source: "CatalogEntry | Reference | None") -> None:
    """A repository with several models asks which, since their sizes differ so much."""
    from tuffy_tui.models.free_memory import free_memory_now
    from tuffy_tui.ui.picker.variants import variants_dialog

    downloads = screen.downloads
    if source and not isinstance(source, CatalogEntry) and not source.choice:
        if (variants := await downloads.variants(source.repo)) is None:
            return
        if len(variants) > 1:
            screen.open_dialog(variants_dialog(source, variants, await asyncio.to_thread(free_memory_now)))
            return
    await downloads.fetch(source)


async def _id_of(screen: "ChatScreen", wanted: str) -> str:
    """With no name, the model in use."""
    runtime = screen.conductor.runtime
    if not wanted and not runtime.slot.provider:
        raise UsageError("No model is in use.", f"Name one, or pick one with {KEYS.label('model')}.")
    wanted = wanted or (runtime.slot.provider.id if runtime.slot.provider else "")
    await runtime.read_settings()
    return (await asyncio.to_thread(runtime.library.resolve, wanted, runtime.directory.listings))[0]


async def options(screen: "ChatScreen", wanted: str) -> None:
    from tuffy_tui.models.details import details_of
    from tuffy_tui.ui.picker.options import OptionsDialog

    conductor, runtime = screen.conductor, screen.conductor.runtime
    model_id = await _id_of(screen, wanted)
    sheet = await asyncio.to_thread(details_of, runtime.paths, runtime.settings, model_id)

    async def take_on() -> None:
        provider = runtime.slot.provider
        is_in_use = provider and provider.preset.model == sheet.listing.model
        screen.toast(f"Saved the options of {sheet.listing.name}.")
        await (conductor.apply_settings() if is_in_use else conductor.refresh_models())
        start_worker(screen.app, conductor.reach.search, exit_on_error=False)

    screen.open_dialog(OptionsDialog(sheet, runtime.paths, runtime.own.get("context"), take_on))


async def check(screen: "ChatScreen", wanted: str) -> None:
    conductor, model_id = screen.conductor, await _id_of(screen, wanted)
    conductor.enqueue(f"/check {model_id}", lambda: conductor.session.check_model(model_id, conductor.emit))


async def set_default(screen: "ChatScreen", wanted: str) -> None:
    from tuffy_tui.config.writing import set_values

    conductor = screen.conductor
    model_id = None if wanted == "none" else await _id_of(screen, wanted)
    await asyncio.to_thread(set_values, conductor.runtime.paths.settings, {"default_model": model_id})
    await conductor.refresh_models()
    here = conductor.runtime.workspace.default_model
    but = f" In this folder, .agents names {here}." if here and here != model_id else ""
    screen.toast(f"Tuffy now starts with {model_id or 'the model that was used last'}.{but}")


async def remove(screen: "ChatScreen", wanted: str) -> None:
    from tuffy_tui.models.removal import plan_removal
    from tuffy_tui.ui.choice import ChoiceDialog

    conductor, runtime = screen.conductor, screen.conductor.runtime
    if not wanted:
        raise UsageError("Name the model to remove.", "Or press Ctrl+O on it, in the list that /model shows.")
    in_use = runtime.slot.provider.preset.model if runtime.slot.provider else ""
    removal = await asyncio.to_thread(plan_removal, runtime.paths, runtime.settings, wanted, in_use)
    question = ChoiceDialog("Remove a model?", removal.question, ("Keep it", "Remove it"))
    if await screen.app.push_screen_wait(question) == "Remove it":
        screen.toast(await asyncio.to_thread(removal.carry_out))
        await conductor.refresh_models()
        await conductor.reach.search()


COMMANDS = (
    Command("model", "Switch to another model", pick_model, "ctrl+l", "NAME", model_ids),
    Command("options", "Show a model's details and options", options, argument="NAME", choices=model_ids),
    Command("check", "Try a model's chat, tool calls and reasoning", check, argument="NAME", choices=model_ids),
    Command("default", "Start with this model from now on", set_default, argument="NAME", choices=model_ids),
    Command("connect", "Add a server or a key", connect, argument="URL"),
    Command(
        "get",
        "Download a model, from the catalog or as OWNER/NAME",
        get,
        argument="ID",
        choices=lambda _: [*(entry.id for entry in CATALOG), embedding.ID],
    ),
    Command("remove", "Delete a model that Tuffy downloaded", remove, argument="NAME", choices=_own_files),
)
