"""The models that a chat can use: listing them, choosing the first, and making a provider for one."""

import asyncio
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from tuffy_tui.agent.config import ChatConfig
from tuffy_tui.app.services import Services
from tuffy_tui.config import chat_settings
from tuffy_tui.config.presets import Preset
from tuffy_tui.core.errors import StoreError, UsageError
from tuffy_tui.core.paths import kind_of
from tuffy_tui.models.library import Library, Listing
from tuffy_tui.providers.base import Provider
from tuffy_tui.providers.registry import make_provider
from tuffy_tui.text.formatting import encodable

_LAST_MODEL, _FAVOURITES = "last_model", "favourites"
_SECONDS_TO_SEARCH = 5  # Quitting waits for it. The next search goes on from the headers that this one has read.


class ModelList:
    """`listings` are the models at hand, then those found elsewhere that should load. `found` has all of the latter.

    `slow` are the folders that the last search did not finish.
    """

    def __init__(self, services: Services, config: ChatConfig, on_change: Callable[[], None] = lambda: None) -> None:
        self.listings: list[Listing] = []
        self.found: list[Listing] = []
        self.favourites: list[str] = []
        self.slow: Sequence[str] = ()
        self._services = services
        self._config = config
        self._on_change = on_change
        self._weighed: list[Listing] | None = None
        self._searching = asyncio.Lock()

    @property
    def library(self) -> Library:
        return Library(self._config.paths, self._config.settings)

    async def refresh(self) -> None:
        """It is quick, as it takes what the last search said of each file."""
        self.favourites = await self._read_favourites()
        at_hand = await self._at_hand()
        weighed = self.listings if self._weighed is None else self._weighed
        known, ids = {(each.id, each.size): each for each in weighed}, {each.id for each in at_hand}
        files = {each.find.facts.identity for each in at_hand if each.find}
        others = (each for each in weighed if each.is_found and each.id not in ids)
        self.found = [each for each in others if not (each.find and each.find.facts.identity in files)]
        pairs = ((each, known.get((each.id, each.size), each)) for each in at_hand)
        self.listings = [each._replace(fit=before.fit, sight=before.sight) for each, before in pairs]
        self.listings += (each for each in self.found if each.should_load)
        self._on_change()

    async def search(self) -> None:
        """Look through the disk, and weigh each model against the memory that is free now."""
        async with self._searching:
            ids = [each.id for each in await self._at_hand()]
            self.slow, self._weighed = await asyncio.to_thread(
                _search, self.library, ids, self._config.own.get("context")
            )
        await self.refresh()

    async def probe(self) -> None:
        async def ask_this_machine() -> None:
            await self._services.remote_models.probe()
            self._on_change()

        await asyncio.gather(ask_this_machine(), self.search())

    async def ask_servers(self, on_answer: Callable[[], object]) -> None:
        await self._services.remote_models.ask_all(on_answer)
        self._on_change()

    async def toggle_favourite(self, model: str) -> None:
        def toggled(before: list[str]) -> list[str]:
            return [each for each in before if each != model] if model in before else [*before, model]

        await self._services.store(lambda store: store.change_names(_FAVOURITES, toggled))
        await self.refresh()

    async def usual_model(self) -> str | None:
        """The default model, else the last one used if it is still there, else the first on this machine."""
        if default := self._config.settings.default_model:
            return default
        with suppress(StoreError):
            last = await self._services.store(lambda store: store.state(_LAST_MODEL))
            if last and await self.preset_of(last):
                return last
        if listings := await self._at_hand():
            return listings[0].id
        await self._services.remote_models.probe()
        served = next((listing.id for listing in self._services.remote_models.listings if listing.is_here), None)
        return served or await asyncio.to_thread(self.library.first_choice)

    async def preset_of(self, wanted: str) -> Preset | None:
        """`None` if its preset or its file is gone. A server is not asked."""
        try:
            _, preset = await asyncio.to_thread(self.library.resolve, wanted)
        except UsageError:
            return None
        is_gone = preset.provider == "local" and not await asyncio.to_thread(kind_of, Path(preset.model))
        return None if is_gone else preset

    async def make_provider(self, wanted: str, current: Provider | None, is_helper: bool) -> Provider:
        """Chats share a helper, so it gets none of this chat's own settings."""
        config, listed = self._config, self._services.remote_models.listings

        def make() -> Provider:
            neighbours = (current.id, current.neighbours) if current else ()
            model_id, preset = self.library.resolve(wanted, listed, *neighbours)
            preset = replace(preset, sampling=preset.sampling.over(config.settings.sampling))
            preset = preset if is_helper else chat_settings.over_preset(config.own, preset)
            return make_provider(model_id, preset, self._services.lock, config.paths, config.settings.speed)

        return await asyncio.to_thread(make)

    async def note_use(self, model_id: str, *, for_next_launch: bool) -> None:
        used = self._services.used_models
        used[model_id] = used.pop(model_id, None)
        if for_next_launch:
            with suppress(StoreError):  # The chat itself reports a store that cannot be written.
                await self._services.store(lambda store: store.set_state(_LAST_MODEL, encodable(model_id)))

    async def _at_hand(self) -> list[Listing]:
        """The library, with every model from outside it that is a favourite or that this launch has used."""
        others = [*await self._read_favourites(), *self._services.used_models]
        return await asyncio.to_thread(self.library.listings, others)

    async def _read_favourites(self) -> list[str]:
        with suppress(StoreError):
            return await self._services.store(lambda store: store.names(_FAVOURITES))
        return []


def _search(library: Library, ids: Sequence[str], context: int | None) -> tuple[Sequence[str], list[Listing]]:
    from tuffy_tui.models.free_memory import weighed

    slow = library.search(ids, _SECONDS_TO_SEARCH).unfinished
    at_hand = library.listings(ids)
    return slow, weighed(library, at_hand + library.found(at_hand), context=context)
