"""A list with two lines to a row. Only the lines on the screen are made, so its length costs nothing."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import date, datetime
from typing import ClassVar, Generic, TypeVar

from rich.segment import Segment
from textual import events
from textual.content import Content
from textual.geometry import Region, Size
from textual.message import Message
from textual.scroll_view import ScrollView
from textual.strip import Strip

from tuffy_tui.ui.widgets import MUTED

R = TypeVar("R")

_LINES = 2
_ROWS_AHEAD = 50


def when(seconds: float) -> str:
    moment = datetime.fromtimestamp(seconds)
    days = (date.today() - moment.date()).days
    return moment.strftime("%H:%M" if days == 0 else "%a %H:%M" if 0 < days < 7 else "%Y-%m-%d")


class RowList(ScrollView, Generic[R], can_focus=False):
    COMPONENT_CLASSES: ClassVar[set[str]] = {"row-list--chosen"}
    ALLOW_SELECT = False
    DEFAULT_CSS = """
    RowList {
        overflow-x: hidden;
        pointer: pointer;
        scrollbar-gutter: stable;
        scrollbar-size-vertical: 1;
        scrollbar-color: $secondary 50%;
        scrollbar-color-hover: $secondary;
        scrollbar-background: transparent;
        scrollbar-background-hover: transparent;
        scrollbar-background-active: transparent;

        & > .row-list--chosen { background: $primary 18%; }
        &:ansi > .row-list--chosen { color: $ansi-background; background: $ansi-foreground; }
        &:nocolor > .row-list--chosen { text-style: underline; }
    }
    """

    @dataclass(eq=False, repr=False)
    class Clicked(Message):
        index: int

    class NearsEnd(Message):
        """More rows are wanted, if there are any."""

    def __init__(self, draw: Callable[[R, int], tuple[Content, Content]]) -> None:
        """`draw` makes a row's lines for a width."""
        super().__init__()
        self.rows: Sequence[R] = ()
        self.index: int | None = None
        self._draw = draw
        self._note = ""

    @property
    def chosen(self) -> R | None:
        return None if self.index is None else self.rows[self.index]

    @property
    def rows_per_page(self) -> int:
        return max(1, self.size.height // _LINES)

    def show(self, rows: Sequence[R], index: int | None, note: str = "") -> None:
        """Replace the rows. `note` is shown if there are none."""
        self.rows, self.index, self._note = rows, index if rows else None, note
        self.virtual_size = Size(0, _LINES * len(rows))
        self.refresh()

    def choose(self, index: int) -> None:
        if self.rows:
            self.index = max(0, min(index, len(self.rows) - 1))
            self.scroll_to_region(Region(0, _LINES * self.index, 1, _LINES), animate=False, force=True, immediate=True)
            self.refresh()

    def watch_scroll_y(self, old_value: float, new_value: float) -> None:
        super().watch_scroll_y(old_value, new_value)
        if new_value > old_value and self.max_scroll_y - new_value < _LINES * _ROWS_AHEAD:
            self.post_message(self.NearsEnd())

    def on_click(self, event: events.Click) -> None:
        offset = event.get_content_offset(self)
        if offset is not None and (index := (self.scroll_offset.y + offset.y) // _LINES) < len(self.rows):
            self.post_message(self.Clicked(index))

    def render_line(self, y: int) -> Strip:
        width, style = self.scrollable_content_region.width, self.visual_style
        index, line = divmod(self.scroll_offset.y + y, _LINES)
        if index < len(self.rows):
            content = self._draw(self.rows[index], width)[line]
            style = self.get_visual_style("row-list--chosen") if index == self.index else style
        else:
            note = self._note.split("\n") if not self.rows else []
            content = Content.assemble((f"  {note[y]}", MUTED)) if y < len(note) else Content()
        fitted = content.truncate(width, ellipsis=True, pad=True)
        pieces = fitted.render(style, end="", parse_style=self.app.stylesheet.parse_style)
        if index == self.index and self.app.native_ansi_color:  # Few of the terminal's colours can be read on the bar.
            pieces = [(text, each + style) for text, each in pieces]
        return Strip(Segment(text, each.rich_style) for text, each in pieces).adjust_cell_length(
            width, style.rich_style
        )
