"""Attaching pictures: by their path, by dropping them, and from the clipboard."""

import asyncio
from collections.abc import Awaitable, Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from tuffy_tui.app.chat_status import why_no_pictures
from tuffy_tui.core.errors import UsageError
from tuffy_tui.core.pictures import as_attachment
from tuffy_tui.tools.attaching.dropped_paths import looks_dropped, possible_paths
from tuffy_tui.ui.base_screen import BaseChatScreen
from tuffy_tui.ui.composer.pending import AttachmentQueue, Outcome, PendingAttachment

if TYPE_CHECKING:
    from tuffy_tui.tools.pictures.preparing import Prepared

_PASTED = "Pasted picture"


class Pictures:
    def __init__(
        self, screen: BaseChatScreen, queue: AttachmentQueue, attach_paths_in: Callable[[str], Awaitable[None]]
    ) -> None:
        self._screen, self._composer, self._queue = screen, screen.composer, queue
        self._attach_paths_in = attach_paths_in
        self._in_order = asyncio.Lock()  # It also keeps only one picture in memory at a time.

    @property
    def problem(self) -> str:
        """Why the draft's pictures cannot be sent. Empty if they can."""
        count = sum(each.kind == "image" for each in self._composer.attachments)
        most = self._screen.chat.config.settings.vision.max_images
        too_many = f"This message has {count} pictures, and the limit is {most}. Remove some." if count > most else ""
        return (why_no_pictures(self._screen.chat) or too_many) if count else ""

    def begin(self) -> None:
        """Attach the pictures of `--image`, and delete captures that a crash has left."""
        config = self._screen.chat.config
        for written in config.launch.images:
            self.attach(written)

        async def tidy() -> None:
            from tuffy_tui.tools.pictures.capturing import delete_leftovers

            await asyncio.to_thread(delete_leftovers, config.paths)
            await self._screen.chat.services.images.sweep()

        self._queue.start(tidy)

    def attach(self, written: str, *, dropped: str = "") -> None:
        pending = PendingAttachment(Path(written).name or written, replaces=dropped)
        self._queue.add(pending, partial(self.read, written))

    async def read(self, written: str) -> Outcome:
        from tuffy_tui.tools.attaching.files import read_picture

        config = self._screen.chat.config
        async with self._in_order:
            side = config.settings.vision.max_side
            return await self._save(*await read_picture(written, config.launch.folder, side))

    def take_if_dropped(self, pasted: str) -> None:
        """Replace pasted text by attachments, if it names nothing but pictures."""
        if not looks_dropped(pasted):
            return
        from tuffy_tui.tools.attaching.files import existing_paths
        from tuffy_tui.tools.pictures.preparing import has_picture_name

        if not any(all(map(has_picture_name, each)) for each in possible_paths(pasted)):
            return

        async def look() -> Outcome:
            paths = await asyncio.to_thread(existing_paths, pasted, self._screen.chat.config.launch.folder)
            if not paths or not all(map(has_picture_name, paths)):
                return (), ""
            if why := why_no_pictures(self._screen.chat):  # The user may want the path itself, for a tool.
                self._screen.toast(f"The path was pasted as text. {why}")
                return (), ""
            for path in paths:
                self.attach(path, dropped=pasted if path is paths[0] else "")
            return (), ""

        self._queue.add(PendingAttachment(""), look)

    def paste(self, *, otherwise: str = "") -> None:
        """Attach the clipboard's picture. If there is none, insert the text `otherwise`."""
        from tuffy_tui.tools.pictures import clipboard
        from tuffy_tui.tools.pictures.preparing import prepare

        async def fetch() -> Outcome:
            try:
                copied = await clipboard.copied()
            except UsageError:
                if not otherwise:
                    raise
                self._composer.take(otherwise)
                return (), ""
            if isinstance(copied, str):
                await self._attach_paths_in(copied)
                return (), ""
            pending.label = _PASTED
            async with self._in_order:
                side = self._screen.chat.config.settings.vision.max_side
                return await self._save(_PASTED, await prepare(copied, "The clipboard's picture", side))

        if otherwise and not clipboard.readers():
            self._composer.take(otherwise)
        else:
            self._queue.add(pending := PendingAttachment(""), fetch)

    async def _save(self, name: str, prepared: "Prepared") -> Outcome:
        await self._screen.chat.services.images.add([prepared.image])
        warning = f"{name} has several frames, and only the first is attached." if prepared.has_more else ""
        return [as_attachment(name, prepared.image)], warning
