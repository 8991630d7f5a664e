"""A list of models to switch to or to download, in the sidebar and in the dialog."""

from collections.abc import Sequence
from typing import NamedTuple

from textual.content import Content
from textual.widgets import OptionList
from textual.widgets.option_list import Option

from tuffy_tui.core.text import one_line
from tuffy_tui.models.catalog import CatalogEntry
from tuffy_tui.models.library import Listing
from tuffy_tui.ui.widgets import MUTED, CommandChosen, spread

_ROOM_FOR_SIZES = 26


class Row(NamedTuple):
    """With no `command`, a heading."""

    marker: str
    name: str
    detail: str = ""
    command: str = ""


def listing_row(listing: Listing, current: str, upcoming: str | None) -> Row:
    marker = "●" if listing.id == current else "◌" if listing.id == upcoming else "○"
    return Row(marker, listing.name, "next" if marker == "◌" else listing.summary, f"/model {listing.id}")


def download_row(entry: CatalogEntry, note: str = "") -> Row:
    return Row("↓", entry.title, f"{note}  {entry.download_size:>7}".strip(), f"/get {entry.id}")


class ModelList(OptionList):
    def __init__(self, *, is_brief: bool) -> None:
        """The brief one is for the mouse, and leaves the focus in the composer."""
        super().__init__(compact=True)
        self.can_focus = not is_brief
        self._rows: Sequence[Row] = ()
        self._drawn_width = 0

    def show(self, rows: Sequence[Row]) -> None:
        width = self.scrollable_content_region.width - self.can_focus  # The dialog has a scrollbar to keep clear of.
        if (rows, width) == (self._rows, self._drawn_width):
            return
        highlighted = self.highlighted if rows == self._rows else None
        self._rows, self._drawn_width = rows, width
        self.set_options(Option(_content(row, width), disabled=not row.command) for row in rows)
        if self.can_focus:
            usable = [index for index, row in enumerate(rows) if row.command]
            current = [index for index, row in enumerate(rows) if row.marker == "●"]
            self.highlighted = highlighted or next(iter(current + usable), None)

    def on_resize(self) -> None:
        self.show(self._rows)

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        event.stop()
        if not self.can_focus:
            self.highlighted = None
        self.post_message(CommandChosen(self._rows[event.option_index].command))


def _content(row: Row, width: int) -> Content:
    if not row.command:
        return Content.styled(row.name, "bold")
    if width < _ROOM_FOR_SIZES and row.detail.endswith("B") and row.marker != "↓":
        row = row._replace(detail="")
    name = Content.assemble(
        (f"{row.marker} ", "$text-primary" if row.marker == "●" else MUTED),
        _without_middle(one_line(row.name), width - len(row.detail) - 3),
    )
    return spread(name, Content.styled(row.detail, MUTED), width)


def _without_middle(name: str, width: int) -> str:
    """Models of one family differ at the end of their names."""
    if len(name) <= width or width < 8:
        return name
    tail = min(4, width // 3)
    return f"{name[: width - tail - 1]}…{name[-tail:]}"
