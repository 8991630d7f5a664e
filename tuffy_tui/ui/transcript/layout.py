"""Where each item stands. Only those near the viewport are laid out: the others have guessed heights."""

from bisect import bisect_right
from collections.abc import Iterable
from itertools import accumulate
from operator import indexOf

from tuffy_tui.core.crashes import report_bug
from tuffy_tui.core.paths import Paths
from tuffy_tui.ui.transcript.items import BLANK, Item
from tuffy_tui.ui.transcript.lines import Line, RunCommand, Span
from tuffy_tui.ui.transcript.palette import Palette
from tuffy_tui.ui.transcript.prompt_item import PromptItem

Place = tuple[int, int]  # An item's index, and a row within it.
_MOST_LAID_OUT = 200  # Items. Their rows take twenty times the memory of their text.


def _controls(item: Item, width: int, palette: Palette) -> list[Line]:
    """The row of an item's controls. A prompt's are at the right of the gap below it, and so take no room."""
    spans = item.controls(palette)
    if isinstance(item, PromptItem):
        if spans:
            spans.append(Span(" · ", palette.muted))
        spans.append(Span("edit", palette.muted, RunCommand(f"/edit {item.entry}")))
        indent = Span(" " * max(0, width - sum(len(span.text) for span in spans)))
        return [Line((indent, *spans), margin=width)]
    return [Line((BLANK, *spans), margin=None)] if spans else []


class Layout:
    def __init__(self) -> None:
        self.items: list[Item] = []
        self._look: tuple[int, Palette] | None = None
        self._lines: dict[Item, list[Line]] = {}
        self._recent: dict[Item, None] = {}  # Oldest first. An item keeps rows of its own after `forget`.
        self._heights: list[int] = []
        self._tops = [0]  # One for each item up to the first whose height has changed, and then some.

    def set_look(self, width: int, palette: Palette) -> None:
        """Set the width and the theme. After a change, the old heights serve as estimates."""
        if self._look != (width, palette):
            self._look, self._lines = (width, palette), {}

    def extend(self, items: Iterable[Item]) -> None:
        width = self._look[0] if self._look else 80
        self.items += items
        self._heights += [item.guess_height(width) + 1 for item in self.items[len(self._heights) :]]

    def remove(self, item: Item) -> None:
        index = len(self.items) - 1 - indexOf(reversed(self.items), item)  # It is at or near the end.
        del self.items[index], self._heights[index], self._tops[index + 1 :]
        self.forget(item)

    def forget(self, item: Item) -> None:
        self._lines.pop(item, None)

    def lines(self, index: int) -> list[Line]:
        """An item's rows. The first is a gap, except after a prompt and between gapless items."""
        item = self.items[index]
        self._note_seen(item)
        if (lines := self._lines.get(item)) is None:
            assert self._look
            before = self.items[index - 1] if index else None
            has_gap = not (isinstance(before, PromptItem) or (item.is_gapless and (not before or before.is_gapless)))
            lines = self._lines[item] = [*([Line()] if has_gap else []), *self._drawn(item, *self._look)]
            if len(lines) != self._heights[index]:
                self._heights[index] = len(lines)
                del self._tops[index + 1 :]
        return lines

    def _note_seen(self, item: Item) -> None:
        self._recent[item] = self._recent.pop(item, None)
        if len(self._recent) > _MOST_LAID_OUT:
            del self._recent[oldest := next(iter(self._recent))]
            self.forget(oldest)
            oldest.drop_rows()

    def _drawn(self, item: Item, width: int, palette: Palette) -> list[Line]:
        try:
            lines = item.lines(width, palette)
            if item.is_pinned:
                lines = [*lines, Line((Span("  ⚑ pinned", palette.accent, RunCommand("/pin list")),), margin=None)]
            lines = [line.restyled(palette.muted) for line in lines] if item.is_dimmed else lines
            return [*lines, *_controls(item, width, palette)]
        except Exception as error:  # noqa: BLE001 - The text is saved, so a crash here would recur at every resume.
            report_bug(error, Paths.for_user())
            return Item.lines(item, width, palette)

    @property
    def laid_out(self) -> int:
        """How many items have their rows in memory."""
        return len(self._lines)

    @property
    def height(self) -> int:
        return self.top_of(len(self.items))

    def top_of(self, index: int) -> int:
        if (known := len(self._tops) - 1) < len(self.items):
            self._tops[known:] = accumulate(self._heights[known:], initial=self._tops[known])
        return self._tops[index]

    def place_of(self, row: int) -> Place:
        row = min(row, self.height - 1)
        index = bisect_right(self._tops, row) - 1
        return index, row - self._tops[index]

    def lay_out(self, start: int, step: int, rows: int) -> None:
        """Lay out items from `start`, upwards or downwards, until they fill `rows`."""
        index = start
        while rows > 0 and 0 <= index < len(self.items):
            rows -= len(self.lines(index))
            index += step

    def rows_from(self, top: int, count: int) -> list[tuple[Place, Line]]:
        rows: list[tuple[Place, Line]] = []
        index, row = self.place_of(top) if self.items else (0, 0)
        while len(rows) < count and index < len(self.items):
            shown = self.lines(index)[row : row + count - len(rows)]
            rows += [((index, number), line) for number, line in enumerate(shown, row)]
            index, row = index + 1, 0
        return rows
