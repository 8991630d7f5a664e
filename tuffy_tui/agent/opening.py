"""What every way into a chat does first: read the settings and the workspace, find the chat and pick its model."""

import asyncio
import os
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from tuffy_tui.agent import own_settings
from tuffy_tui.agent.journal import Journal
from tuffy_tui.agent.outfit import MAIN_PROFILE, Outfit
from tuffy_tui.agent.runtime import Runtime
from tuffy_tui.config.sections import narrowest
from tuffy_tui.core.entries import Profiled
from tuffy_tui.core.events import Emit, Notice
from tuffy_tui.core.paths import abbreviated
from tuffy_tui.text.formatting import encodable

_SECONDS_FOR_MCP_SERVERS = 5


async def use_profile(runtime: Runtime, journal: Journal, name: str, emit: Emit) -> str:
    """Returns the profile's model, if it names one."""
    outfit = Outfit(runtime, journal)
    profile = outfit.profile_named(name)
    if profile != outfit.profile or outfit.warnings():
        await journal.add(Profiled(profile.id if profile else MAIN_PROFILE), emit=emit)
    return profile.model if profile else ""


def settle_in(runtime: Runtime, journal: Journal, *, is_first: bool = True) -> None:
    """Give the runtime the chat's own settings, beneath this launch's flags. Its permissions can only narrow."""
    own = dict(own_settings.stored_in(journal.entries))
    flag = runtime.launch.permissions
    usual = flag or runtime.settings.permissions
    mode = narrowest(own.pop("permissions", usual), usual, runtime.mode)
    if journal.is_saved and mode != runtime.mode and not (is_first and flag):
        runtime.chosen_mode = mode
    runtime.use_own({**own, **own_settings.of_launch(runtime.launch)})
    journal.info = replace(journal.info, folder=runtime.folder)


async def other_folder(here: Path, journal: Journal, emit: Callable[[Notice], None]) -> Path | None:
    """The folder that the chat worked in, if that is not this one and is still there."""
    folder = Path(journal.info.folder)
    if journal.info.folder in ("", encodable(str(here))):
        return None
    if await asyncio.to_thread(os.path.isdir, folder):
        return None if await asyncio.to_thread(lambda: folder.resolve() == here.resolve()) else folder
    emit(Notice(f"This chat's folder, {abbreviated(folder)}, is gone.", f"It works in {abbreviated(here)}.", "warning"))
    return None


async def own_model(runtime: Runtime, journal: Journal, emit: Emit) -> str:
    """Empty for a chat that has none, or whose model is gone."""
    if (model := journal.info.model) and not await runtime.preset_of(model):
        emit(Notice(f"This chat's model, {abbreviated(model)}, is gone.", "Another one takes over.", "warning"))
        return ""
    return model


async def first_model(runtime: Runtime, journal: Journal, emit: Emit) -> str | None:
    launch = runtime.launch
    of_profile = await use_profile(runtime, journal, launch.profile, emit) if launch.profile else ""
    return launch.model or of_profile or await own_model(runtime, journal, emit) or await runtime.usual_model()


async def store_remarks(runtime: Runtime) -> list[Notice]:
    await asyncio.to_thread(runtime.clear_scratch)
    return await runtime.store(lambda store: store.take_notices())


def workspace_notices(runtime: Runtime, how_to_trust: str) -> list[Notice]:
    notices = [Notice(problem.cause, problem.remedy, "warning") for problem in runtime.workspace.problems]
    if runtime.settings.is_restricted:
        notices.append(Notice("Tools and paid models are off until config.toml is mended.", level="warning"))
    if runtime.sandbox_problem:
        notices.append(
            Notice("The sandbox does not work, so commands are refused.", runtime.sandbox_problem, "warning")
        )
    if not runtime.is_trusted:
        notices.append(Notice("This folder has agent settings, which are off until you trust it.", how_to_trust))
    return notices


async def open_unattended(runtime: Runtime, emit: Emit) -> tuple[Journal, str | None]:
    """With nobody at a screen, a mistake in config.toml is an error, and MCP servers get a moment to start."""
    await runtime.read_settings()
    if runtime.settings.problems:
        raise runtime.settings.problems[0]
    await runtime.read_workspace()
    journal = await Journal.at_launch(runtime)
    if folder := await other_folder(runtime.launch.folder, journal, emit):
        text = f"This chat was in {abbreviated(folder)}, and now works in {abbreviated(runtime.folder)}."
        emit(Notice(text, "To keep it there, start Tuffy in that folder.", "warning"))
    settle_in(runtime, journal)
    model = await first_model(runtime, journal, emit)
    await runtime.mcp.settled(_SECONDS_FOR_MCP_SERVERS)
    late = (state for state in runtime.mcp.states if state.state in ("starting", "failed"))
    for notice in (
        *await store_remarks(runtime),
        *journal.notices,
        *workspace_notices(runtime, "Use /trust in the app, or add --trust."),
        *Outfit(runtime, journal).warnings(),
        *(Notice(f"The MCP server {state.name} is not ready.", state.detail, "warning") for state in late),
    ):
        emit(notice)
    return journal, model
