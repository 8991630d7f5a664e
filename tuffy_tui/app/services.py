"""What all the chats of one process share: the store, the model lock, the settings file and the open projects."""

import asyncio
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from tuffy_tui.agent.config import ChatConfig
from tuffy_tui.agent.history.history import Storage
from tuffy_tui.agent.history.image_cache import ImageCache
from tuffy_tui.agent.model.slot import ModelSlot
from tuffy_tui.app.project import Project
from tuffy_tui.app.remote_models import RemoteModels
from tuffy_tui.config.launch import LaunchOptions
from tuffy_tui.config.sections import Mode, narrowest
from tuffy_tui.config.settings import Settings, load_settings
from tuffy_tui.core.errors import UsageError
from tuffy_tui.core.paths import Paths
from tuffy_tui.documents.sets import SetRegistry
from tuffy_tui.engine.service.machine_lock import MachineLock
from tuffy_tui.models.embedding import Embedder
from tuffy_tui.store.store import Store

if TYPE_CHECKING:
    from tuffy_tui.documents.library import Library
    from tuffy_tui.memory.search import MemorySearch

T = TypeVar("T")


class Services:
    """The shared parts. Each chat calls `join` and `leave`, and the last one to leave closes everything."""

    def __init__(self, *, is_incognito: bool = False, is_person: bool = False) -> None:
        """Requests to local models go before those of scripts if someone is at a screen, which `is_person` says."""
        usual = Paths.for_user()
        # Logs and long results have to be files. Incognito, they go with the process.
        self.paths = usual._replace(cache=usual.scratch / str(os.getpid())) if is_incognito else usual
        self.remote_models = RemoteModels(self.paths)
        self.document_sets = SetRegistry(self.paths, is_incognito=is_incognito)
        self.embedder = Embedder(self.paths, is_incognito=is_incognito, is_person=is_person)
        self.lock = MachineLock(usual, is_person=is_person, is_incognito=is_incognito)
        self.images = ImageCache(self.store)
        self.exit_messages: list[str] = []  # To be printed once the screen is gone.
        self.storage = Storage(self.store, self.images, self.paths.snapshots, is_incognito, self.exit_messages)
        self.used_models: dict[str, None] = {}  # The latest is last.
        self.loaded_anyway: set[str] = set()  # The files that the user wants loaded whatever the estimate says.
        self.shown_notices: set[str] = set()
        self.projects: dict[Path, Project] = {}
        self._scratch = usual.scratch
        self._file_settings = Settings()
        self._good_settings: Settings | None = None
        self._last_mode: tuple[Path, Mode] | None = None
        self._leaving: dict[ChatConfig, asyncio.Task[None]] = {}
        self._store = Store(self.paths.store, is_incognito=is_incognito)
        self._store_thread = ThreadPoolExecutor(1, thread_name_prefix="store")

    @cached_property
    def memory_search(self) -> "MemorySearch":
        from tuffy_tui.memory.search import MemorySearch

        return MemorySearch(self.store, self.embedder)

    @cached_property
    def library(self) -> "Library":
        from tuffy_tui.documents.library import Library

        return Library(self.document_sets, self.embedder)

    def store(self, work: Callable[[Store], T]) -> asyncio.Future[T]:
        """Run `work` on the store's thread, in the order asked. It is done even if its caller is cancelled."""
        return asyncio.shield(asyncio.wrap_future(self._store_thread.submit(work, self._store)))

    def join(self, launch: LaunchOptions) -> ChatConfig:
        """Make a new chat's config. It gets the last chosen mode, unless that would allow more in another folder."""
        _check_incognito_flags(launch)
        config = ChatConfig(self.paths, launch)
        config.update(file_settings=self._file_settings)
        project = self.projects[launch.folder] = self.projects.get(launch.folder) or Project(self.paths, launch.folder)
        project.add(config)
        if self._last_mode:
            folder, mode = self._last_mode
            carries_over = folder == launch.folder or mode == narrowest(mode, config.settings.permissions)
            config.chosen_mode = mode if carries_over else None
        elif launch.permissions:
            self.choose_mode(config, launch.permissions)
        return config

    def choose_mode(self, config: ChatConfig, mode: Mode) -> None:
        config.chosen_mode, self._last_mode = mode, (config.launch.folder, mode)

    async def read_settings(self, config: ChatConfig) -> None:
        """Reload config.toml for all chats. If an error may have dropped a restriction, keep the last good ones."""
        settings = await asyncio.to_thread(load_settings, self.paths.settings)
        if not settings.is_restricted:
            self._good_settings = settings
        elif self._good_settings:
            settings = replace(self._good_settings, problems=settings.problems)
        self._file_settings = settings
        for project in self.projects.values():
            for each in project.chats:
                each.update(file_settings=settings)
        self.remote_models.update(config.settings)

    async def read_workspace(self, config: ChatConfig) -> None:
        """Read the workspace of the chat's folder, for all the chats in it, and start its MCP servers."""
        project = self.projects[config.launch.folder]
        await asyncio.to_thread(self.document_sets.refresh)
        await project.read_workspace(config, self.store)
        self.remote_models.update(config.settings)
        servers = {**config.workspace.mcp_servers, **project.added_servers}
        await project.mcp.configure({} if config.launch.no_tools else servers)

    async def leave(self, config: ChatConfig, model: ModelSlot | None = None) -> None:
        """Unload the chat's model and release its project. It finishes even if its caller is cancelled."""
        project = self.projects.get(config.launch.folder)
        if project and config in project.chats and config not in self._leaving:
            self._leaving[config] = asyncio.create_task(self._leave(config, model))
            self._leaving[config].add_done_callback(lambda _: self._leaving.pop(config))
        if config in self._leaving:
            await asyncio.shield(self._leaving[config])

    def clear_scratch(self, *, own_too: bool = False) -> None:
        """Delete the scratch folders of incognito windows that crashed. It blocks."""
        for folder in (each for each in self._scratch.glob("*") if each.name.isdecimal() and len(each.name) < 10):
            import shutil

            import psutil

            if (own_too and folder == self.paths.cache) or not psutil.pid_exists(int(folder.name)):
                shutil.rmtree(folder, ignore_errors=True)

    async def _leave(self, config: ChatConfig, model: ModelSlot | None) -> None:
        if model:
            await model.close()
        project = self.projects[config.launch.folder]
        del project.chats[config]
        if project.chats:
            return
        del self.projects[config.launch.folder]
        is_last = not self.projects
        await project.close()
        if is_last:
            await self.lock.close()
            if "library" in vars(self):
                await self.library.close()
            await self.embedder.close()
            await self.images.close()
            await self.store(Store.close)
            await self.store(lambda _: self.clear_scratch(own_too=True))
            self._store_thread.shutdown()


def _check_incognito_flags(launch: LaunchOptions) -> None:
    if launch.incognito and (launch.resume or launch.resume_latest):
        raise UsageError(
            "An incognito chat cannot go on from a saved one.", "Leave out --incognito, or start a new chat."
        )
    if launch.incognito and launch.debug:
        raise UsageError("--debug saves each request, and --incognito saves nothing.", "Leave out one of them.")
