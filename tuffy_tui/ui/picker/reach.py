"""The models that the app can offer, kept up to date by workers."""

from collections.abc import Callable

from tuffy_tui.agent.runtime import Runtime
from tuffy_tui.models.library import Listing


class Reach:
    def __init__(self, runtime: Runtime, on_change: Callable[[], None]) -> None:
        self.listings: list[Listing] = []
        self.favourites: list[str] = []
        self._runtime = runtime
        self._on_change = on_change

    async def refresh(self) -> None:
        self.favourites = await self._runtime.favourites()
        self.listings = await self._runtime.listings()
        self._on_change()

    async def probe(self) -> None:
        await self._runtime.directory.probe()
        self._on_change()

    async def ask_servers(self, on_answer: Callable[[], object]) -> None:
        await self._runtime.directory.ask_all(on_answer)
        self._on_change()

    async def toggle_favourite(self, model: str) -> None:
        await self._runtime.toggle_favourite(model)
        await self.refresh()
