"""Attaching pictures: by their path, by dropping them, and from the clipboard."""

import asyncio
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from tuffy_tui.agent.seeing import why_blind
from tuffy_tui.core.attachments import Attachment
from tuffy_tui.core.errors import UsageError
from tuffy_tui.core.pictures import as_attachment
from tuffy_tui.tools.attaching.spellings import is_spelled_as_dropped, readings
from tuffy_tui.tools.pictures.preparing import Prepared, has_picture_name, prepare
from tuffy_tui.ui.composer.pending import Outcome, PendingAttachment

if TYPE_CHECKING:
    from tuffy_tui.ui.composer.attacher import Attacher
    from tuffy_tui.ui.screen import ChatScreen

_PASTED = "Pasted picture"


class Pictures:
    def __init__(self, screen: "ChatScreen", attacher: "Attacher") -> None:
        self._screen, self._composer, self._attacher = screen, screen.composer, attacher
        self._in_order = asyncio.Lock()  # It also keeps a drop of many to one picture's memory.

    @property
    def why_blind(self) -> str:
        """Why the model that will get the message cannot see. Empty if it can, or if that is not known yet."""
        chat = self._screen.conductor
        provider = None if chat.next_model or chat.loading or chat.deferred_model else chat.runtime.slot.provider
        return why_blind(provider) if provider else ""

    @property
    def obstacle(self) -> str:
        """What keeps the draft's pictures from being sent."""
        count = sum(each.kind == "image" for each in self._composer.attachments)
        most = self._screen.conductor.runtime.settings.vision.max_images
        too_many = f"A message takes {most} at most, and this has {count} pictures. Remove some." * (count > most)
        return (self.why_blind or too_many) if count else ""

    def begin(self) -> None:
        """Attach those of `--image`, and delete what a crash has left."""
        runtime = self._screen.conductor.runtime
        for written in runtime.launch.images:
            self.attach(written, runtime.launch.folder)

        async def tidy() -> None:
            from tuffy_tui.tools.pictures.capturing import delete_leftovers

            await asyncio.to_thread(delete_leftovers, runtime.paths)
            await runtime.album.sweep()

        self._attacher.start(tidy)

    def attach(self, written: str, folder: Path | None = None, *, dropped: str = "") -> None:
        errand = PendingAttachment(Path(written).name or written, replaces=dropped)
        self._attacher.send_off(errand, partial(self.read, written, folder))

    async def read(self, written: str, folder: Path | None = None) -> Outcome:
        from tuffy_tui.tools.attaching.files import read_picture

        runtime = self._screen.conductor.runtime
        async with self._in_order:
            side = runtime.settings.vision.max_side
            return await self._kept(*await read_picture(written, folder or runtime.launch.folder, side))

    def take_if_dropped(self, pasted: str) -> None:
        """The text is in the box already, and stays there unless it turns out to name nothing but pictures."""
        from tuffy_tui.tools.attaching.files import files_spelled

        if not is_spelled_as_dropped(pasted) or not any(all(map(has_picture_name, each)) for each in readings(pasted)):
            return

        async def look() -> Outcome:
            paths = await asyncio.to_thread(files_spelled, pasted, self._screen.conductor.runtime.launch.folder)
            if not paths or not all(map(has_picture_name, paths)):
                return None, ""
            if why := self.why_blind:  # The path itself may be what is wanted, for a tool to work on.
                self._screen.toast(f"The path stays text. {why}")
                return None, ""
            for path in paths:
                self.attach(path, dropped=pasted * (path is paths[0]))
            return None, ""

        self._attacher.send_off(PendingAttachment(""), look)

    def paste(self, *, otherwise: str = "") -> None:
        """With no picture to be had, the text `otherwise` goes into the box, if there is any."""
        from tuffy_tui.tools.pictures import clipboard

        async def fetch() -> Outcome:
            try:
                copied = await clipboard.copied()
            except UsageError:
                if not otherwise:
                    raise
                self._composer.take(otherwise)
                return None, ""
            if isinstance(copied, str):
                await self._attacher.attach_spelled(copied)
                return None, ""
            errand.label = _PASTED
            async with self._in_order:
                side = self._screen.conductor.runtime.settings.vision.max_side
                return await self._kept(_PASTED, await prepare(copied, "The clipboard's picture", side))

        if otherwise and not clipboard.readers():
            self._composer.take(otherwise)
        else:
            self._attacher.send_off(errand := PendingAttachment(""), fetch)

    async def _kept(self, name: str, prepared: Prepared) -> tuple[Attachment, str]:
        await self._screen.conductor.runtime.album.add([prepared.image])
        warning = f"{name} has several frames, and only the first is attached." * prepared.has_more
        return as_attachment(name, prepared.image), warning
