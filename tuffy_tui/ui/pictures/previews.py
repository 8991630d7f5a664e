"""Previews of pictures. Each is drawn in the background when first in view, so it does not slow a chat's opening."""

import asyncio
from collections.abc import Callable

from textual.screen import Screen

from tuffy_tui.app.chats import ChatManager
from tuffy_tui.core.messages import Image
from tuffy_tui.ui.pictures.cells import HALF_BLOCK, Cells, cells_of, shape_of
from tuffy_tui.ui.transcript.lines import Action, Line, Span
from tuffy_tui.ui.workers import start_worker

_MOST_KEPT = 64
_Key = tuple[str, int, int, bool]


class Previews:
    def __init__(self, screen: Screen[None], chats: ChatManager) -> None:
        self._screen = screen
        self._chats = chats
        self._drawn: dict[_Key, Cells] = {}
        self._waiting: dict[_Key, list[Callable[[], object]]] = {}
        self._one_at_a_time = asyncio.Lock()

    @property
    def can_draw(self) -> bool:
        """Whether previews are on, and the terminal has at least 256 colours."""
        app = self._screen.app
        has_colours = not app.no_color and app.console.color_system in ("256", "truecolor")
        return has_colours and self._chats.current.config.settings.vision.preview

    @property
    def most_rows(self) -> int:
        return max(6, self._screen.size.height * 2 // 3 - 4)

    def cells(self, image: Image, columns: int, rows: int, when_ready: Callable[[], object]) -> Cells | None:
        """The preview's cells: `None` until they are ready, and empty if there is none to show."""
        if not (self.can_draw and image.digest) or (image.is_captured and not image.data):
            return ()
        key = image.digest, *shape_of(image, columns, rows), image.is_captured
        if key in self._drawn:
            return self._drawn[key]
        if key not in self._waiting:
            start_worker(self._screen.app, self._draw, image, key, group="attaching", exit_on_error=False)
        self._waiting.setdefault(key, []).append(when_ready)
        return None

    def lines(
        self, image: Image, columns: int, rows: int, when_ready: Callable[[], object], action: Action | None = None
    ) -> list[Line]:
        """The preview's rows. Blank ones hold its place until it is ready, so that the chat does not jump."""
        if (cells := self.cells(image, columns, rows, when_ready)) is None:
            return [Line(margin=None)] * shape_of(image, columns, rows)[1]
        return [Line([Span(HALF_BLOCK, style, action) for style in row], margin=None) for row in cells]

    async def _draw(self, image: Image, key: _Key) -> None:
        async with self._one_at_a_time:
            images = self._chats.current.services.images
            data = image.data or (await images.data_of([image.digest])).get(image.digest)
            cells = await asyncio.to_thread(cells_of, data, key[1], key[2]) if data else ()
        self._screen.call_later(self._show, key, cells)

    def _show(self, key: _Key, cells: Cells) -> None:
        self._drawn[key] = cells
        for when_ready in self._waiting.pop(key):
            when_ready()
        if len(self._drawn) > _MOST_KEPT:
            del self._drawn[next(iter(self._drawn))]
