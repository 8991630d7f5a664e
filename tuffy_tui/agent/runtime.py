"""What sessions share: settings, the store, the library, the model and its lock."""

import asyncio
import json
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

from tuffy_tui.agent.directory import Directory
from tuffy_tui.agent.slot import ModelSlot
from tuffy_tui.core.errors import StoreError, UsageError
from tuffy_tui.core.launch import Launch
from tuffy_tui.core.paths import Paths
from tuffy_tui.core.settings import Settings, load_settings
from tuffy_tui.core.text import encodable
from tuffy_tui.engine.client import ModelLock
from tuffy_tui.models.library import Library, Listing
from tuffy_tui.providers.base import Provider
from tuffy_tui.providers.registry import make_provider
from tuffy_tui.store.store import Store
from tuffy_tui.tools.toolbox import Toolbox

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
        self.toolbox = Toolbox()
        self.confirm: Callable[[str, str], Awaitable[bool]] = self._confirm_by_flag
        self._lock = ModelLock()
        self._store = Store(self.paths.store)
        self._store_thread = ThreadPoolExecutor(1, thread_name_prefix="store")
        self._seen_models: dict[str, None] = {}

    @property
    def library(self) -> Library:
        return Library(self.paths, self.settings)

    async def read_settings(self) -> None:
        self.settings = await asyncio.to_thread(load_settings, self.paths.settings)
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
            return await self.store(_favourites)
        return []

    async def toggle_favourite(self, model_id: str) -> None:
        def toggle(store: Store) -> None:
            before = _favourites(store)
            after = [each for each in before if each != model_id] if model_id in before else [*before, model_id]
            store.set_state(_FAVOURITES, json.dumps(after))

        await self.store(toggle)

    async def remember_model(self, model_id: str) -> None:
        self._seen_models[model_id] = None
        with suppress(StoreError):  # The chat itself reports a store that cannot be written.
            await self.store(lambda store: store.set_state(_LAST_MODEL, encodable(model_id)))

    async def close(self) -> None:
        await self.slot.close()
        await self.store(Store.close)
        self._store_thread.shutdown()

    async def _confirm_by_flag(self, _model: str, host: str) -> bool:
        if not self.launch.allow_remote:
            cause = f"This chat has been local, and would go to {host}."
            raise UsageError(cause, "To agree to that, add --allow-remote (in Python, allow_remote=True).")
        return True

    async def _provider_for(self, wanted: str) -> Provider:
        listed, current = self.directory.listings, self.slot.provider

        def make() -> Provider:
            model_id, preset = self.library.resolve(wanted, listed, current.id if current else "")
            sampling = self.launch.sampling.over(preset.sampling.over(self.settings.sampling))
            cap = preset.limits.max_cost if self.launch.max_cost is None else self.launch.max_cost
            context, limits = self.launch.context or preset.context, preset.limits._replace(max_cost=cap)
            preset = replace(preset, context=context, sampling=sampling, limits=limits)
            return make_provider(model_id, preset, self._lock, self.paths)

        return await asyncio.to_thread(make)


def _favourites(store: Store) -> list[str]:
    with suppress(ValueError, TypeError):
        return [each for each in json.loads(store.state(_FAVOURITES)) if isinstance(each, str)]
    return []
