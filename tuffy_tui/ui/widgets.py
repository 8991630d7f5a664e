"""Small parts that several panes use. They take `Content`, so outside text never meets the markup parser."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TypeVar

from textual import on
from textual.binding import Binding, BindingType
from textual.containers import Vertical
from textual.content import Content
from textual.events import Click
from textual.geometry import Offset
from textual.message import Message
from textual.screen import Screen
from textual.widget import Widget
from textual.widgets import Static, TextArea

T = TypeVar("T")
MUTED = "dim"  # $text-muted is an automatic colour, which Content does not resolve.
BAR, TRACK = "■", "─"  # The full and the empty part of a gauge.
# A question waits for a pause in the typing, and then ignores the keys that were already on their way.
SECONDS_OF_QUIET, SECONDS_IGNORING_KEYS = 1.0, 0.5
_SPINNER = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏"
_SPINS_PER_SECOND = 7.5


@dataclass(eq=False, repr=False)
class CommandChosen(Message):
    """A click stands for this command line."""

    line: str


class SafeSelectionScreen(Screen[T]):
    def get_widget_and_offset_at(self, x: int, y: int) -> tuple[Widget | None, Offset | None]:
        """Skip a removed widget. It is mapped until the next layout, and a selection that starts on it crashes."""
        widget, offset = super().get_widget_and_offset_at(x, y)
        return (widget, offset) if widget and widget.is_attached else (None, None)


def bindings(actions: Mapping[str, str], *, priority: bool = False) -> list[BindingType]:
    """Bind each key to its action. With `priority`, the focused widget does not get the key first."""
    return [Binding(key, action, show=False, priority=priority) for key, action in actions.items()]


def spinner(seconds: float) -> str:
    return _SPINNER[int(seconds * _SPINS_PER_SECOND) % len(_SPINNER)]


def progress_bar(share: float, width: int) -> Content:
    filled = int(width * share)
    return Content.assemble((BAR * filled, "$text-primary"), (TRACK * (width - filled), MUTED))


def spread(left: Content, right: Content, width: int) -> Content:
    """One row with something at each end. The left one is cut if room is short."""
    return left.truncate(max(1, width - right.cell_length - 1), ellipsis=True, pad=True) + " " + right


class Column(Vertical):
    """A container with nothing of its own to draw. Textual would otherwise style its rows again in every frame.

    Any children must cover it, since a blank widget ignores NO_COLOR.
    """

    @property
    def BLANK(self) -> bool:  # type: ignore[override]
        return bool(self.children)


class Readout(Static):
    """Text that is updated often. It repaints only when it differs, and asks for a layout only if its shape does.

    A click runs its `command`, if it has one.
    """

    ALLOW_SELECT = False

    def __init__(self, content: Content | None = None, command: str = "", *, id: str | None = None) -> None:
        self.command = command
        self._shown = content or Content()
        super().__init__(self._shown, id=id, markup=False)

    def show(self, content: Content) -> None:
        if not content.is_same(self._shown):
            is_reshaped = self._shape(content) != self._shape(self._shown)
            self._shown = content
            self.update(content, layout=is_reshaped)

    @on(Click)
    def _run_command(self) -> None:
        if self.command:
            self.post_message(CommandChosen(self.command))

    def _shape(self, content: Content) -> int:
        return content.plain.count("\n")


class TextButton(Readout):
    """A short text to click, which is laid out again when its width changes."""

    def offer(self, content: Content, command: str) -> None:
        self.command = command
        self.display = bool(content)
        self.show(content)

    def _shape(self, content: Content) -> int:
        return content.cell_length


class TextBox(TextArea):
    def scroll_cursor_visible(self, center: bool = False, animate: bool = False) -> Offset:
        """Do nothing while the cursor is on a line that an undo has just removed, where Textual would crash."""
        if self.cursor_location[0] >= self.document.line_count:
            return Offset()
        return super().scroll_cursor_visible(center, animate)
