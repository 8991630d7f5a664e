"""What sessions share: settings, the store, the library, the model and its lock."""

import asyncio
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

from tuffy_tui.agent.directory import Directory
from tuffy_tui.agent.slot import ModelSlot
from tuffy_tui.agent.trust import load_as_trusted
from tuffy_tui.core.errors import StoreError, UsageError
from tuffy_tui.core.events import Emit
from tuffy_tui.core.launch import Launch
from tuffy_tui.core.paths import Paths
from tuffy_tui.core.services import SERVICES
from tuffy_tui.core.settings import Settings, load_settings
from tuffy_tui.core.text import encodable
from tuffy_tui.core.tool_settings import Mode
from tuffy_tui.engine.client import ModelLock
from tuffy_tui.models.embedding import Embedder
from tuffy_tui.models.library import Library, Listing
from tuffy_tui.providers.base import Provider
from tuffy_tui.providers.registry import make_provider
from tuffy_tui.store.store import Store
from tuffy_tui.tools.builtin import builtin_tools
from tuffy_tui.tools.mcp.hub import McpHub
from tuffy_tui.tools.toolbox import Toolbox
from tuffy_tui.workspace.types import Workspace

T = TypeVar("T")
_LAST_MODEL, _FAVOURITES = "last_model", "favourites"


class Runtime:
    def __init__(self, launch: Launch) -> None:
        self.launch = launch
        self.folder = encodable(str(launch.folder))
        self.paths = Paths.for_user()
        self.settings = Settings()
        self.slot = ModelSlot(self._provider_for)
        self.directory = Directory(self.paths)
        self.toolbox = Toolbox(builtin_tools())
        self.embedder = Embedder(self.paths)
        self.workspace = Workspace()
        self.is_trusted = True
        self.sandbox_problem = ""
        self.on_change: Callable[[], None] = lambda: None
        self.mcp = McpHub(self.paths, launch.folder, lambda: self.on_change())
        self.chosen_mode = launch.permissions
        self._config = Settings()
        self._helpers: dict[str, Provider] = {}
        self.confirm: Callable[[str, str], Awaitable[bool]] = self._confirm_by_flag
        self._lock = ModelLock()
        self._store = Store(self.paths.store)
        self._store_thread = ThreadPoolExecutor(1, thread_name_prefix="store")
        self._seen_models: dict[str, None] = {}

    @property
    def library(self) -> Library:
        return Library(self.paths, self.settings)

    @property
    def mode(self) -> Mode:
        return self.chosen_mode or self.settings.permissions

    @property
    def secret_variables(self) -> frozenset[str]:
        presets = (*self._config.models.values(), *self.settings.models.values())
        usual = (name for service in SERVICES.values() for name in service.key_variables)
        return frozenset(filter(None, ("HF_TOKEN", *usual, *(preset.api_key_env for preset in presets))))

    async def read_settings(self) -> None:
        self._config = await asyncio.to_thread(load_settings, self.paths.settings)
        self._combine_settings()

    async def read_workspace(self) -> None:
        async def recall(key: str) -> str:
            with suppress(StoreError):
                return await self.store(lambda store: store.state(key))
            return ""

        self.workspace, self.is_trusted = await load_as_trusted(self.launch, self.paths, self._config, recall)
        self._combine_settings()
        self.sandbox_problem = await asyncio.to_thread(_sandbox_problem) if self.settings.tools.sandbox else ""
        await self.mcp.configure({} if self.launch.no_tools else self.workspace.mcp_servers)

    def _combine_settings(self) -> None:
        config, workspace = self._config, self.workspace
        of_profiles = {each.preset.name: each.preset for each in workspace.profiles.values() if each.preset}
        models = {**config.models, **workspace.presets, **of_profiles}
        self.settings = replace(config, models=models, default_model=workspace.default_model or config.default_model)
        self.directory.update(self.settings)

    def store(self, work: Callable[[Store], T]) -> asyncio.Future[T]:
        """Run `work` on the store's thread, in the order asked. It is done even if its caller is cancelled."""
        return asyncio.shield(asyncio.wrap_future(self._store_thread.submit(work, self._store)))

    async def listings(self) -> list[Listing]:
        """The library, with every model from outside it that is a favourite or that this launch has used."""
        return await asyncio.to_thread(self.library.listings, [*await self.favourites(), *self._seen_models])

    async def usual_model(self) -> str | None:
        """The default model, else the last one used if it is still there, else the first on this machine."""
        if self.settings.default_model:
            return self.settings.default_model
        with suppress(StoreError, UsageError):
            if last := await self.store(lambda store: store.state(_LAST_MODEL)):
                _, preset = await asyncio.to_thread(self.library.resolve, last)
                if preset.provider != "local" or await asyncio.to_thread(Path(preset.model).exists):
                    return last
        if listings := await self.listings():
            return listings[0].id
        await self.directory.probe()
        return next((listing.id for listing in self.directory.listings if listing.is_here), None)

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
        provider = self._helpers.get(wanted) or await self._provider_for(wanted, as_helper=True)
        if self.slot.provider and provider.id == self.slot.provider.id:
            return None
        if not provider.is_ready:
            await provider.load(emit)
        return self._helpers.setdefault(wanted, provider)

    async def remember_model(self, model_id: str, *, for_next_launch: bool) -> None:
        self._seen_models[model_id] = None
        if not for_next_launch:
            return
        with suppress(StoreError):  # The chat itself reports a store that cannot be written.
            await self.store(lambda store: store.set_state(_LAST_MODEL, encodable(model_id)))

    async def close(self) -> None:
        helpers = (each.unload() for each in self._helpers.values())
        await asyncio.gather(self.mcp.close(), self.slot.close(), self.embedder.close(), *helpers)
        await self.store(Store.close)
        self._store_thread.shutdown()

    async def _confirm_by_flag(self, _model: str, host: str) -> bool:
        if not self.launch.allow_remote:
            cause = f"This chat has been local, and would go to {host}."
            raise UsageError(cause, "To agree to that, add --allow-remote (in Python, allow_remote=True).")
        return True

    async def _provider_for(self, wanted: str, *, as_helper: bool = False) -> Provider:
        listed, current = self.directory.listings, None if as_helper else self.slot.provider

        def make() -> Provider:
            model_id, preset = self.library.resolve(
                wanted, listed, *((current.id, current.neighbours) if current else ())
            )
            sampling = self.launch.sampling.over(preset.sampling.over(self.settings.sampling))
            cap = preset.limits.max_cost if self.launch.max_cost is None else self.launch.max_cost
            limits = preset.limits._replace(max_cost=cap, max_turns=self.launch.max_turns or preset.limits.max_turns)
            context = self.launch.context or preset.context
            preset = replace(preset, context=context, sampling=sampling, limits=limits)
            return make_provider(model_id, preset, self._lock, self.paths, self.settings.speed)

        return await asyncio.to_thread(make)


def _sandbox_problem() -> str:
    from tuffy_tui.tools.shell import sandbox

    return sandbox.availability().problem
