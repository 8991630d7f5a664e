"""A list of models to switch to or to download, in the sidebar and in the dialog."""

from collections.abc import Sequence
from dataclasses import dataclass

from textual import events
from textual.content import Content
from textual.message import Message
from textual.widgets import OptionList
from textual.widgets.option_list import Option

from tuffy_tui.core.text import one_line
from tuffy_tui.ui.picker.rows import Row
from tuffy_tui.ui.widgets import MUTED, CommandChosen, spread

_ROOM_FOR_SIZES = 26
_STAR_CELLS = 3


class ModelList(OptionList, can_focus=False):
    @dataclass(eq=False, repr=False)
    class Starred(Message):
        model: str

    def __init__(self, *, is_brief: bool) -> None:
        """The brief one is for the mouse. The other has a highlight, and a star to click on each row."""
        super().__init__(compact=True)
        self._is_brief = is_brief
        self._rows: Sequence[Row] = ()
        self._drawn_width = 0

    @property
    def highlighted_row(self) -> Row | None:
        return None if self.highlighted is None else self._rows[self.highlighted]

    def show(self, rows: Sequence[Row], *, keeps_place: bool = True) -> None:
        width = self.scrollable_content_region.width - (not self._is_brief)  # Clear of the dialog's scrollbar.
        if (rows, width) == (self._rows, self._drawn_width):
            return
        before = self.highlighted_row if keeps_place else None
        self._rows, self._drawn_width = rows, width
        self.set_options(Option(self._content(row), disabled=not row.command) for row in rows)
        if not self._is_brief:
            usable = [index for index, row in enumerate(rows) if row.command]
            same = [index for index in usable if before and rows[index].command == before.command]
            current = [index for index in usable if keeps_place and rows[index].marker == "●"]
            self.highlighted = next(iter(same + current + usable), None)

    def on_resize(self) -> None:
        self.show(self._rows)

    def on_click(self, event: events.Click) -> None:
        index = event.style.meta.get("option")
        is_on_star = not self._is_brief and event.x >= self._drawn_width - _STAR_CELLS
        if is_on_star and index is not None and self._rows[index].model:
            event.prevent_default()
            self.post_message(self.Starred(self._rows[index].model))

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        event.stop()
        if self._is_brief:
            self.highlighted = None
        if event.option_index < len(self._rows):
            self.post_message(CommandChosen(self._rows[event.option_index].command))

    def _content(self, row: Row) -> Content:
        width = self._drawn_width
        if not row.marker:
            return spread(
                Content.styled(one_line(row.name), "bold"), Content.styled(one_line(row.detail), MUTED), width
            )
        if not row.command:
            note = Content.styled(
                f"{row.marker} {one_line(row.name, 400)}", "$text-warning" if row.marker == "!" else MUTED
            )
            return Content("\n  ").join(note.wrap(max(width - 2, 10)))
        is_crowded = width < _ROOM_FOR_SIZES and row.marker in "●○" and row.detail != "missing"
        detail = Content.styled("" if is_crowded else one_line(row.detail), MUTED)
        if row.is_favourite or (row.model and not self._is_brief):
            detail += Content.styled(" ★", "$text-warning") if row.is_favourite else Content.styled(" ☆", MUTED)
        name = Content.assemble(
            (f"{row.marker} ", "$text-primary" if row.marker == "●" else MUTED),
            _without_middle(one_line(row.name), width - detail.cell_length - 3),
        )
        return spread(name, detail, width)


def _without_middle(name: str, width: int) -> str:
    """Models of one family differ at the end of their names."""
    if len(name) <= width or width < 8:
        return name
    tail = min(4, width // 3)
    return f"{name[: width - tail - 1]}…{name[-tail:]}"
