"""The models that the app can offer, kept up to date by workers."""

import asyncio
from collections.abc import Callable, Sequence

from tuffy_tui.agent.runtime import Runtime
from tuffy_tui.models.library import Library, Listing

_SECONDS_TO_SEARCH = 5  # Quitting waits for it. The next search goes on from the headers that this one has read.


class Reach:
    """`listings` are the models at hand, then those found elsewhere that should load. `found` has all of the latter.

    `slow` are the folders that the last search did not finish.
    """

    def __init__(self, runtime: Runtime, on_change: Callable[[], None]) -> None:
        self.listings: list[Listing] = []
        self.found: list[Listing] = []
        self.favourites: list[str] = []
        self.slow: Sequence[str] = ()
        self._runtime = runtime
        self._on_change = on_change
        self._weighed: list[Listing] | None = None
        self._searching = asyncio.Lock()

    async def refresh(self) -> None:
        """It is quick, as it takes what the last search said of each file."""
        self.favourites = await self._runtime.favourites()
        at_hand = await self._runtime.listings()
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
        runtime = self._runtime
        async with self._searching:
            ids = [each.id for each in await runtime.listings()]
            self.slow, self._weighed = await asyncio.to_thread(
                _search, runtime.library, ids, runtime.own.get("context")
            )
        await self.refresh()

    async def probe(self) -> None:
        async def ask_this_machine() -> None:
            await self._runtime.directory.probe()
            self._on_change()

        await asyncio.gather(ask_this_machine(), self.search())

    async def ask_servers(self, on_answer: Callable[[], object]) -> None:
        await self._runtime.directory.ask_all(on_answer)
        self._on_change()

    async def toggle_favourite(self, model: str) -> None:
        await self._runtime.toggle_favourite(model)
        await self.refresh()


def _search(library: Library, ids: Sequence[str], context: int | None) -> tuple[Sequence[str], list[Listing]]:
    from tuffy_tui.models.free_memory import weighed

    slow = library.search(ids, _SECONDS_TO_SEARCH).unfinished
    at_hand = library.listings(ids)
    return slow, weighed(library, at_hand + library.found(at_hand), context=context)
