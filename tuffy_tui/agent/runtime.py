"""What one chat runs with: its settings, its folder and its model."""

import asyncio
import math
import os
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from tuffy_tui.agent import own_settings
from tuffy_tui.agent.calendar import Calendar
from tuffy_tui.agent.commons import Commons
from tuffy_tui.agent.slot import ModelSlot
from tuffy_tui.agent.trust import load_as_trusted
from tuffy_tui.config.known_services import SERVICES
from tuffy_tui.config.launch import LaunchOptions
from tuffy_tui.config.presets import Preset
from tuffy_tui.config.sections import Mode, narrowest
from tuffy_tui.config.settings import Settings, load_settings
from tuffy_tui.core.entries import Note
from tuffy_tui.core.errors import StoreError, UsageError
from tuffy_tui.core.events import Emit
from tuffy_tui.core.paths import kind_of
from tuffy_tui.core.secret_variables import secret_variables_in
from tuffy_tui.models.library import Library, Listing
from tuffy_tui.providers.base import Provider
from tuffy_tui.providers.registry import make_provider
from tuffy_tui.text.formatting import encodable
from tuffy_tui.tools.builtin import builtin_tools
from tuffy_tui.tools.toolbox import Toolbox
from tuffy_tui.workspace.types import Workspace

if TYPE_CHECKING:
    from tuffy_tui.agent.early_summary import EarlySummary
    from tuffy_tui.memory.search import MemorySearch

_LAST_MODEL, _FAVOURITES = "last_model", "favourites"


class Runtime:
    """`own` holds the chat's own settings. `helper` and `mcp` are shared with other chats in the same folder."""

    def __init__(self, launch: LaunchOptions, commons: Commons | None = None) -> None:
        _refuse_what_would_save(launch)
        self._commons = commons = commons or Commons(is_incognito=launch.incognito)
        self.launch = launch
        self.folder = encodable(str(launch.folder))
        self.paths, self.directory, self.embedder = commons.paths, commons.directory, commons.embedder
        self.store, self.lock = commons.store, commons.lock
        self.early_summary: EarlySummary | None = None
        self.standing_notes: tuple[Note, ...] = ()  # They ride on each new message.
        self.overview, self.overview_time = "", -math.inf  # The folder's files and git state.
        self.calendar = Calendar()
        self.farewells = commons.farewells
        self.album = commons.album
        self.told, self.clear_scratch = commons.told, commons.clear_scratch
        # Puts a heading, a text and answers to the user. There is none in a script.
        self.choose: Callable[[str, str, Sequence[str]], Awaitable[str | None]] | None = None
        self.settings = Settings()
        self.own = own_settings.of_launch(launch)
        self.slot = ModelSlot(self.provider_for)
        self.toolbox = Toolbox(builtin_tools())
        self.workspace = Workspace()
        self.is_trusted = True
        self.sandbox_problem = ""
        self.on_change: Callable[[], None] = lambda: None
        self.chosen_mode = launch.permissions
        self.confirm: Callable[[str, str], Awaitable[bool]] = self._confirm_by_flag
        self._config = Settings()
        self._site = commons.enter(launch.folder, self._note_change)
        self.mcp = self._site.mcp
        self._closing: asyncio.Task[None] | None = None
        commons.runtimes.append(self)
        if launch.permissions and not commons.last_chosen:
            self.choose_mode(launch.permissions)

    def sibling(self, launch: LaunchOptions) -> "Runtime":
        """For another chat, with no model yet. It has the mode last chosen, unless that widens another folder's."""
        other = Runtime(launch, self._commons)
        other._learn_from(self)
        if self._commons.last_chosen:
            folder, mode = self._commons.last_chosen
            carries_over = folder == launch.folder or mode == narrowest(mode, other.settings.permissions)
            other.chosen_mode = mode if carries_over else None
        return other

    def choose_mode(self, mode: Mode) -> None:
        self.chosen_mode, self._commons.last_chosen = mode, (self.launch.folder, mode)

    def use_own(self, own: own_settings.Own) -> None:
        """A model that is loaded takes them on when it is next switched to."""
        self.own = own
        self._combine_settings()

    @property
    def library(self) -> Library:
        return Library(self.paths, self.settings)

    @property
    def finder(self) -> "MemorySearch":
        return self._commons.finder

    @property
    def has_memory(self) -> bool:
        return self.settings.memory.enabled and not self.launch.incognito

    @property
    def mode(self) -> Mode:
        return self.chosen_mode or self.settings.permissions

    @property
    def to_keep(self) -> own_settings.Own:
        """What is saved with the chat."""
        return {**self.own, "permissions": self.chosen_mode} if self.chosen_mode else self.own

    @property
    def secret_variables(self) -> frozenset[str]:
        presets = (*self._config.models.values(), *self.settings.models.values())
        usual = (name for service in SERVICES.values() for name in service.key_variables)
        names = (*secret_variables_in(os.environ), *usual, *(preset.api_key_env for preset in presets))
        return frozenset(filter(None, names)) - set(self.settings.tools.pass_env)

    async def read_settings(self) -> None:
        """A fault that may have lost a restriction leaves the last good settings in force."""
        config, commons = await asyncio.to_thread(load_settings, self.paths.settings), self._commons
        if not config.is_restricted:
            commons.good_settings = config
        elif commons.good_settings:
            config = replace(commons.good_settings, problems=config.problems)
        self._config = config
        self._tell_the_others()

    async def read_workspace(self) -> None:
        async def recall(key: str) -> str:
            with suppress(StoreError):
                return await self.store(lambda store: store.state(key))
            return ""

        self.workspace, self.is_trusted = await load_as_trusted(self.launch, self.paths, self._config, recall)
        self._combine_settings()
        self.sandbox_problem = await asyncio.to_thread(_sandbox_problem) if self.settings.tools.sandbox else ""
        self._tell_the_others()
        await self.mcp.configure({} if self.launch.no_tools else self.workspace.mcp_servers)

    def _tell_the_others(self) -> None:
        """A rule that was just tightened holds for the chats in the background too."""
        for runtime in sorted(self._commons.runtimes, key=lambda each: each is self):
            runtime._learn_from(self)

    def _learn_from(self, other: "Runtime") -> None:
        self._config = other._config
        if other.launch.folder == self.launch.folder:
            self.workspace, self.is_trusted = other.workspace, other.is_trusted
            self.sandbox_problem = other.sandbox_problem
        self._combine_settings()

    def _combine_settings(self) -> None:
        config, workspace = self._config, self.workspace
        of_profiles = {each.preset.name: each.preset for each in workspace.profiles.values() if each.preset}
        models = {**config.models, **workspace.presets, **of_profiles}
        default = workspace.default_model or config.default_model
        compaction = own_settings.over_compaction(self.own, config.compaction)
        self.settings = replace(config, models=models, default_model=default, compaction=compaction)
        if self.launch.incognito:
            self.settings = replace(self.settings, titles=False, speed=config.speed._replace(snapshot_gb=0))
        self.directory.update(self.settings)

    async def listings(self) -> list[Listing]:
        """The library, with every model from outside it that is a favourite or that this launch has used."""
        return await asyncio.to_thread(self.library.listings, [*await self.favourites(), *self._commons.seen_models])

    async def usual_model(self) -> str | None:
        """The default model, else the last one used if it is still there, else the first on this machine."""
        if self.settings.default_model:
            return self.settings.default_model
        with suppress(StoreError):
            if (last := await self.store(lambda store: store.state(_LAST_MODEL))) and await self.preset_of(last):
                return last
        if listings := await self.listings():
            return listings[0].id
        await self.directory.probe()
        served = next((listing.id for listing in self.directory.listings if listing.is_here), None)
        return served or await asyncio.to_thread(self.library.first_choice)

    async def preset_of(self, wanted: str) -> Preset | None:
        """`None` if its preset or its file is gone. A server is not asked."""
        try:
            _, preset = await asyncio.to_thread(self.library.resolve, wanted)
        except UsageError:
            return None
        is_gone = preset.provider == "local" and not await asyncio.to_thread(kind_of, Path(preset.model))
        return None if is_gone else preset

    async def favourites(self) -> list[str]:
        with suppress(StoreError):
            return await self.store(lambda store: store.names(_FAVOURITES))
        return []

    async def toggle_favourite(self, model_id: str) -> None:
        def toggled(before: list[str]) -> list[str]:
            return [each for each in before if each != model_id] if model_id in before else [*before, model_id]

        await self.store(lambda store: store.change_names(_FAVOURITES, toggled))

    async def helper(self, wanted: str | None, emit: Emit) -> Provider | None:
        """A model with a job of its own beside the chat's, loaded on first use. `None` if the chat's will do."""
        if not wanted:
            return None
        provider = self._site.helpers.get(wanted) or await self.provider_for(wanted, as_helper=True)
        if self.slot.provider and provider.id == self.slot.provider.id:
            return None
        if not provider.is_ready:
            await provider.load(emit)
        return self._site.helpers.setdefault(wanted, provider)

    async def remember_model(self, model_id: str, *, for_next_launch: bool) -> None:
        self._commons.seen_models[model_id] = self._commons.seen_models.pop(model_id, None)  # The latest is last.
        if not for_next_launch:
            return
        with suppress(StoreError):  # The chat itself reports a store that cannot be written.
            await self.store(lambda store: store.set_state(_LAST_MODEL, encodable(model_id)))

    async def close(self) -> None:
        """It goes on if its caller is cancelled, and the next caller waits for the same close."""
        if not self._closing:
            self._commons.runtimes.remove(self)
            self._closing = asyncio.create_task(self._close())
        await asyncio.shield(self._closing)

    async def _close(self) -> None:
        await self.slot.close()
        await self._commons.leave(self._site, self._note_change)

    def _note_change(self) -> None:
        self.on_change()

    async def _confirm_by_flag(self, _model: str, host: str) -> bool:
        if not self.launch.allow_remote:
            cause = f"This chat has been local, or has recalled memories, and would go to {host}."
            raise UsageError(cause, "To agree to that, add --allow-remote (in Python, allow_remote=True).")
        return True

    async def provider_for(self, wanted: str, *, as_helper: bool = False) -> Provider:
        listed, current = self.directory.listings, None if as_helper else self.slot.provider

        def make() -> Provider:
            model_id, preset = self.library.resolve(
                wanted, listed, *((current.id, current.neighbours) if current else ())
            )
            preset = replace(preset, sampling=preset.sampling.over(self.settings.sampling))
            preset = preset if as_helper else own_settings.over_preset(self.own, preset)  # Chats share a helper.
            return make_provider(model_id, preset, self._commons.lock, self.paths, self.settings.speed)

        return await asyncio.to_thread(make)


def _refuse_what_would_save(launch: LaunchOptions) -> None:
    if launch.incognito and (launch.resume or launch.resume_latest):
        raise UsageError(
            "An incognito chat cannot go on from a saved one.", "Leave out --incognito, or start a new chat."
        )
    if launch.incognito and launch.debug:
        raise UsageError("--debug saves each request, and --incognito saves nothing.", "Leave out one of them.")


def _sandbox_problem() -> str:
    from tuffy_tui.tools.shell import sandbox

    return sandbox.availability().problem
