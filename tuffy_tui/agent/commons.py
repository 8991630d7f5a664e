"""What all the chats of one process share: the store, the model lock, the servers, and each folder's helpers."""

import asyncio
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from tuffy_tui.agent.album import Album
from tuffy_tui.agent.directory import Directory
from tuffy_tui.config.sections import Mode
from tuffy_tui.config.settings import Settings
from tuffy_tui.core.paths import Paths
from tuffy_tui.engine.client import ModelLock
from tuffy_tui.models.embedding import Embedder
from tuffy_tui.providers.base import Provider
from tuffy_tui.store.store import Store
from tuffy_tui.tools.mcp.hub import McpHub

if TYPE_CHECKING:
    from tuffy_tui.agent.runtime import Runtime
    from tuffy_tui.memory.search import MemorySearch

T = TypeVar("T")


class Site:
    """What runs on behalf of one folder, for as long as a chat works in it. Each chat has one of the `listeners`."""

    def __init__(self, paths: Paths, folder: Path) -> None:
        self.folder = folder
        self.listeners: list[Callable[[], None]] = []
        self.helpers: dict[str, Provider] = {}
        self.mcp = McpHub(paths, folder, self._tell)

    def _tell(self) -> None:
        for listener in self.listeners:
            listener()


class Commons:
    def __init__(self, *, is_incognito: bool = False) -> None:
        usual = Paths.for_user()
        # Logs and long results have to be files. Incognito, they go with the process.
        self.paths = usual._replace(cache=usual.scratch / str(os.getpid())) if is_incognito else usual
        self._scratch = usual.scratch
        self.directory = Directory(self.paths)
        self.embedder = Embedder(self.paths)
        self.lock = ModelLock()
        self.album = Album(self.store)
        self.seen_models: dict[str, None] = {}
        self.told: set[str] = set()  # The hosts that memory has asked about, and the hints that it has given.
        self.farewells: list[str] = []  # To be printed once the screen is gone.
        self.runtimes: list[Runtime] = []
        self.last_chosen: tuple[Path, Mode] | None = None
        self.good_settings: Settings | None = None
        self._sites: dict[Path, Site] = {}
        self._store = Store(self.paths.store, is_incognito=is_incognito)
        self._store_thread = ThreadPoolExecutor(1, thread_name_prefix="store")

    @cached_property
    def finder(self) -> "MemorySearch":
        from tuffy_tui.memory.search import MemorySearch

        return MemorySearch(self.store, self.embedder)

    def clear_scratch(self, *, own_too: bool = False) -> None:
        """What incognito windows have left by crashing. It blocks."""
        for folder in (each for each in self._scratch.glob("*") if each.name.isdecimal() and len(each.name) < 10):
            import shutil

            import psutil

            if (own_too and folder == self.paths.cache) or not psutil.pid_exists(int(folder.name)):
                shutil.rmtree(folder, ignore_errors=True)

    def store(self, work: Callable[[Store], T]) -> asyncio.Future[T]:
        """Run `work` on the store's thread, in the order asked. It is done even if its caller is cancelled."""
        return asyncio.shield(asyncio.wrap_future(self._store_thread.submit(work, self._store)))

    def enter(self, folder: Path, listener: Callable[[], None]) -> Site:
        site = self._sites[folder] = self._sites.get(folder) or Site(self.paths, folder)
        site.listeners.append(listener)
        return site

    async def leave(self, site: Site, listener: Callable[[], None]) -> None:
        """The last chat to leave closes everything."""
        site.listeners.remove(listener)
        if site.listeners:
            return
        del self._sites[site.folder]
        is_last = not self._sites
        await asyncio.gather(site.mcp.close(), *(each.unload() for each in site.helpers.values()))
        if is_last:
            await self.embedder.close()
            await self.album.close()
            await self.store(Store.close)
            await self.store(lambda _: self.clear_scratch(own_too=True))
            self._store_thread.shutdown()
