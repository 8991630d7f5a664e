"""What every dialog shares: a frame, a hint at its foot, and ways to close it."""

from typing import ClassVar

from textual import events
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical
from textual.screen import ModalScreen

from tuffy_tui.ui.widgets import CommandChosen


class Dialog(ModalScreen[str | None]):
    """It closes with the command line that was chosen in it, if any."""

    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape,ctrl+c", "dismiss", show=False, priority=True)]
    heading = ""
    hint = "esc to close"

    def compose(self) -> ComposeResult:
        with Vertical(classes="dialog") as frame:
            frame.border_title, frame.border_subtitle = self.heading, self.hint
            yield from self.contents()

    def contents(self) -> ComposeResult:
        raise NotImplementedError

    def on_click(self, event: events.Click) -> None:
        if self.get_widget_at(*event.screen_offset)[0] is self and self.is_active:
            self.dismiss()

    def on_command_chosen(self, event: CommandChosen) -> None:
        event.stop()
        if self.is_active:
            self.dismiss(event.line)
