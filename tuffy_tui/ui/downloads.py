"""Downloading from the catalog while the chat goes on. Like the conductor, it only posts messages."""

import asyncio

from tuffy_tui.core.errors import HubRefusedError, TuffyError
from tuffy_tui.core.events import Notice, Progress
from tuffy_tui.models import embedding
from tuffy_tui.models.catalog import CatalogEntry, offers
from tuffy_tui.models.machine import Machine, this_machine
from tuffy_tui.ui.desk import Desk


class Downloads:
    def __init__(self, desk: Desk) -> None:
        self.progress: Progress | None = None
        self.machine: Machine | None = None
        self._desk = desk
        self._offers: list[CatalogEntry] = []

    @property
    def offer(self) -> CatalogEntry | None:
        """The best fit that the hub has not refused."""
        return self._offers[0] if self._offers else None

    async def size_up_machine(self) -> None:
        machine = self.machine or await asyncio.to_thread(this_machine)
        if not self.machine:
            self.machine, self._offers = machine, offers(machine)
            self._desk.current.announce_change()

    async def fetch(self, entry: CatalogEntry | None) -> None:
        """With no `entry`, the recall model."""
        conductor = self._desk.current
        self.progress = Progress("downloading", entry.title if entry else embedding.TITLE)
        conductor.announce_change()
        try:
            await self._pull(entry)
        except TuffyError as error:
            conductor.emit(Notice(error.cause, error.remedy, "error"))
        finally:
            self.progress = None
            conductor.announce_change()

    async def _pull(self, entry: CatalogEntry | None) -> None:
        from tuffy_tui.models.install import Installer

        installer = Installer(self._desk.current.runtime.paths, self._note)
        if entry is None:
            await installer.pull_recall_model()
            self._desk.current.emit(Notice("Recall now matches by meaning too."))
            return
        try:
            self._desk.current.switch(str(await installer.pull(entry)))
        except HubRefusedError as error:
            # The next one is offered and not fetched, since it may be larger than what was agreed to.
            others = [other for other in self._offers if other is not entry]
            served = await installer.first_served(others)
            if served is None:
                raise
            self._offers = others[others.index(served) :]
            remedy = f"The next best that it serves is {served.title} ({served.download_size})."
            self._desk.current.emit(Notice(error.cause, remedy, "warning"))

    def _note(self, progress: Progress) -> None:
        self.progress = progress
