"""Rows to finished strips. Making a strip is costly, and the open block's rows mostly repeat between frames."""

from collections.abc import Iterable, Sequence
from functools import lru_cache

from rich.segment import Segment
from rich.style import Style
from textual.color import Color
from textual.filter import LineFilter
from textual.strip import Strip

from tuffy_tui.ui.transcript.lines import Span
from tuffy_tui.ui.transcript.palette import Palette

MARGIN = 1
WIDEST = 104


class StripCache:
    """Makes and caches strips, for one width and one theme."""

    def __init__(self, width: int, palette: Palette, filters: Sequence[LineFilter], background: Color) -> None:
        self.width = width
        self.palette = palette
        self._filters = filters
        self._background = background
        self._strip = lru_cache(maxsize=400)(self._make_strip)

    def paint(self, spans: Iterable[Span], fill: Style | None = None, *, has_edge: bool = False) -> Strip:
        return self._strip(tuple([span[:2] for span in spans if span.text]), fill, has_edge)

    def _make_strip(self, spans: tuple[tuple[str, Style], ...], fill: Style | None, has_edge: bool) -> Strip:
        ground, filled = self.palette.base + fill, min(self.width, WIDEST + 2 * MARGIN)
        edge = Segment("▎".ljust(MARGIN), ground + self.palette.warning) if has_edge else Segment(" " * MARGIN, ground)
        segments = [edge, *(Segment(text, ground + style) for text, style in spans)]
        segments = Segment.adjust_line_length(segments, filled, ground)
        segments = list(Segment.simplify([*segments, Segment(" " * (self.width - filled), self.palette.base)]))
        for line_filter in self._filters:
            segments = line_filter.apply(segments, self._background)
        return Strip(segments, self.width)
