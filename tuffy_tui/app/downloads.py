"""Downloading a model, and following the installation of llama.cpp, while the chat goes on."""

import asyncio
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import TYPE_CHECKING

from tuffy_tui.app.chats import ChatManager, Worker
from tuffy_tui.core.errors import HubRefusedError, TooBigError, TuffyError
from tuffy_tui.core.events import Event, Notice, Progress
from tuffy_tui.models.catalog import CatalogEntry, offers
from tuffy_tui.models.embedding_models import ENGLISH, RecallModel
from tuffy_tui.models.engine_setup import SECONDS_BETWEEN_LOOKS, engine_origin, engine_setup
from tuffy_tui.models.machine import Machine
from tuffy_tui.models.names import model_name

if TYPE_CHECKING:
    from tuffy_tui.models.hub_files import Reference, Variant
    from tuffy_tui.models.install import Installer

STOP = "stop"


class Downloads:
    """Runs one download at a time. While it runs, `wanted` is the argument that `/get` was given.

    `engine_progress` is that of the installation of llama.cpp, which runs beside any download.
    """

    def __init__(self, chats: ChatManager) -> None:
        self.progress: Progress | None = None
        self.engine_progress: Progress | None = None
        self.wanted = ""
        self.machine: Machine | None = None
        self._chats = chats
        self._offers: list[CatalogEntry] = []
        self._refused: set[CatalogEntry] = set()
        self._workers: list[Worker] = []

    @property
    def offer(self) -> CatalogEntry | None:
        """The catalog model that best suits this machine, leaving out any that the hub has refused."""
        return self._offers[0] if self._offers else None

    def start(self, work: Callable[[], Awaitable[None]]) -> None:
        self._workers.append(self._chats.start_worker(work))

    def stop(self) -> None:
        while self._workers:
            self._workers.pop().cancel()

    async def inspect_machine(self) -> None:
        """Choose the offers for the memory that is free now."""
        self.machine = machine = await asyncio.to_thread(_machine_for_offers)
        self._offers = [entry for entry in offers(machine) if entry not in self._refused] or offers(machine)
        self._chats.current.announce_change()

    async def follow_engine(self) -> None:
        """Show the progress of llama.cpp's installation, if there is one, and tell how it ends."""
        has_run, backend, is_awaited = False, "", False
        while (setup := await asyncio.to_thread(engine_setup)).progress:
            if setup.backend != backend and self.machine:
                await self.inspect_machine()
            has_run, backend, is_awaited = True, setup.backend, self._is_engine_awaited()
            self._note_engine(setup.progress)
            await asyncio.sleep(SECONDS_BETWEEN_LOOKS)
        if not has_run and (setup.is_installed or not setup.failure):
            return
        while not self._chats.current.has_started:  # Opening the chat would clear a notice.
            await asyncio.sleep(SECONDS_BETWEEN_LOOKS)
        chat = self._chats.current
        if setup.is_installed and not setup.failure:
            chat.emit(Notice("llama.cpp is installed.", (await asyncio.to_thread(engine_origin)).advice))
        elif setup.failure and (setup.is_installed or not (is_awaited or self._is_engine_awaited())):
            chat.report([setup.failure])
        self._note_engine(None)
        await self.inspect_machine()

    async def variants(self, repo: str) -> "list[Variant] | None":
        """The models in a repository, or `None` after an error that has been reported."""
        self._begin(repo, Progress("waiting", f"the list of {repo}"))
        try:
            return await self._installer().variants(repo)
        except TuffyError as error:
            self._chats.current.report([error])
            return None
        finally:
            self._end()

    async def fetch(self, source: "CatalogEntry | Reference | RecallModel", *, anyway: bool = False) -> None:
        """Download a model. The recall model comes along with a chat model. Only `TooBigError` is raised."""
        has_chat_model = False
        if isinstance(source, CatalogEntry | RecallModel):
            self._begin(source.id, Progress("downloading", source.title))
        else:
            self._begin(str(source), Progress("downloading", str(source)))
        try:
            if not self.machine:
                await self.inspect_machine()
            if isinstance(source, RecallModel):
                await self._pull_recall_model(source)
            else:
                has_chat_model = await self._pull(source, self._installer(anyway=anyway))
        except TooBigError:
            await self.inspect_machine()  # Less may be free than when it was offered.
            raise
        except TuffyError as error:
            self._chats.current.report([error])
        except asyncio.CancelledError:
            self._chats.current.emit(Notice("The download was stopped.", f"/get {self.wanted} resumes it."))
            raise
        finally:
            self._end()
        if has_chat_model:
            await self.ensure_recall_model("", is_hub_reachable=True)

    async def ensure_recall_model(self, sample: str, *, is_hub_reachable: bool = False) -> None:
        """Get the recall model if it is due, unless another download is running."""
        has_begun = False

        def take(event: Event) -> None:
            nonlocal has_begun
            if not isinstance(event, Progress):
                self._chats.current.emit(event)
            elif has_begun:
                self._note(event)
            else:
                has_begun = True
                self._begin(ENGLISH.id, event)

        try:
            if not self.progress:
                await self._chats.services.embedder.ensure(sample, take, is_hub_reachable=is_hub_reachable)
        finally:
            if has_begun:
                self._end()

    def _begin(self, wanted: str, progress: Progress) -> None:
        self.wanted, self.progress = wanted, progress
        self._chats.current.announce_change()

    def _end(self) -> None:
        self.wanted, self.progress = "", None
        self._chats.current.announce_change()

    def _installer(self, *, anyway: bool = False) -> "Installer":
        from tuffy_tui.models.install import Installer

        return Installer(self._chats.current.config.paths, self._note, anyway=anyway)

    async def _pull_recall_model(self, model: RecallModel) -> None:
        await self._installer().pull_recall_model(model)
        in_use = await self._chats.services.embedder.model() or model
        self._chats.current.emit(Notice(f"Recall now matches by meaning too, with {in_use.title}."))
        await self._chats.current.remeasure()  # That starts the idle work, which embeds the memories.

    async def _pull(self, source: "CatalogEntry | Reference", installer: "Installer") -> bool:
        """Download a chat model. False if the hub refused it, and another was offered."""
        chat = self._chats.current
        before = chat.last_result
        if isinstance(source, CatalogEntry):
            model = await self._from_catalog(source, installer)
        else:
            model = await installer.pull_from(source)
        if not model:
            return False
        now = self._chats.current
        # Switch to it, unless the user has worked with another model meanwhile, or would have to wait for the engine.
        is_unused = now is chat and now.last_result is before and not now.is_working
        if not now.provider or (is_unused and not self.engine_progress):
            now.switch(str(model))
        else:
            now.emit(Notice(f"{model_name(model)} is ready.", f"/model {model_name(model)} switches to it."))
        await now.models.search()
        return True

    async def _from_catalog(self, entry: CatalogEntry, installer: "Installer") -> Path | None:
        try:
            return await installer.pull(entry)
        except HubRefusedError as error:
            # The next one is offered and not fetched, since it may be larger than what was agreed to.
            others = [other for other in self._offers if other is not entry]
            served = await installer.first_served(others)
            if served is None:
                raise
            self._refused |= {entry, *others[: others.index(served)]}
            self._offers = others[others.index(served) :]
            remedy = f"The next best one available is {served.title} ({served.download_size})."
            self._chats.current.emit(Notice(error.cause, remedy, "warning"))
            return None

    def _note(self, progress: Progress) -> None:
        self.progress = progress

    def _is_engine_awaited(self) -> bool:
        """Whether a load or a conversion may be waiting for llama.cpp, and will itself report a failure."""
        chat = self._chats.current
        return bool(chat.loading or chat.next_model or (self.progress and self.progress.stage == "installing"))

    def _note_engine(self, progress: Progress | None) -> None:
        if progress != self.engine_progress:
            self.engine_progress = progress
            self._chats.current.announce_change()


def _machine_for_offers() -> Machine:
    from tuffy_tui.models.free_memory import machine_for_offers

    return machine_for_offers()
