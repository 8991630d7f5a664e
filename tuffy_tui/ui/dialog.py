"""What every dialog shares: a frame, a hint at its foot, and ways to close it."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import TypeVar

from textual import events
from textual.app import ComposeResult
from textual.await_complete import AwaitComplete
from textual.containers import Grid, Vertical, VerticalScroll
from textual.content import Content
from textual.errors import NoWidget
from textual.screen import ModalScreen
from textual.widgets import OptionList, Static

from tuffy_tui.app.commands.views import Table
from tuffy_tui.text.formatting import printable
from tuffy_tui.ui.widgets import CommandChosen, SafeSelectionScreen, TextBox, bindings

T = TypeVar("T")


class SafeModal(ModalScreen[T], SafeSelectionScreen[T]):
    """A modal that closes only itself. Textual's `dismiss` closes the top screen, so a double click closes two."""

    _on_resume: Callable[[], object] | None = None

    def dismiss(self, result: T | None = None) -> AwaitComplete:
        """Close now, or if another screen covers this one, when that has closed."""
        if self.is_active:
            return super().dismiss(result)
        self._on_resume = partial(self.dismiss, result)
        return AwaitComplete()

    def on_screen_resume(self) -> None:
        close, self._on_resume = self._on_resume, None
        if close:
            close()


class Dialog(SafeModal[str | None]):
    """A framed dialog. It closes with the command line that was chosen in it, if any."""

    BINDINGS = bindings({"escape,ctrl+c": "dismiss"}, priority=True)
    HORIZONTAL_BREAKPOINTS = [(0, "-cramped"), (76, "-roomy")]  # noqa: RUF012
    heading = ""
    hint = "esc to close"

    def compose(self) -> ComposeResult:
        with Vertical(classes="dialog") as frame:
            frame.border_title, frame.border_subtitle = Content(printable(self.heading)), self.hint
            yield from self.contents()

    def contents(self) -> ComposeResult:
        raise NotImplementedError

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        """Ignore keys that arrive before the dialog's widgets are mounted."""
        return self.is_mounted or action == "dismiss"

    def on_click(self, event: events.Click) -> None:
        with suppress(NoWidget):  # The window has shrunk since.
            if self.is_active and self.get_widget_at(*event.screen_offset)[0] is self:
                self.dismiss()

    def on_command_chosen(self, event: CommandChosen) -> None:
        event.stop()
        self.dismiss(event.line)


class EditorDialog(Dialog):
    """A text to edit, above a note. Once the text is changed, only a second Esc closes it without saving."""

    def __init__(self, text: str, note: str = "") -> None:
        super().__init__()
        self._text = TextBox(printable(text), compact=True, highlight_cursor_line=False)
        self._note = Static(Content(printable(note)), classes="note")
        self._original = self._warned_of = self._text.text

    @property
    def is_changed(self) -> bool:
        return self._text.text != self._original

    def show_problem(self, text: str) -> None:
        self._note.update(Content.styled(printable(text), "$text-error"))

    def on_click(self, event: events.Click) -> None:
        if self.is_changed:
            event.prevent_default()

    async def action_dismiss(self, result: str | None = None) -> None:
        if self._text.text in (self._original, self._warned_of):
            self.dismiss(result)
        else:
            self._warned_of = self._text.text
            self._note.update(Content.styled("Your changes are not saved. Esc again discards them.", "$text-warning"))


class ListDialog(Dialog):
    """A field to type in, over a list that the arrows and Enter work on."""

    BINDINGS = bindings(
        {
            "up": "move('cursor_up')",
            "down": "move('cursor_down')",
            "pageup": "move('page_up')",
            "pagedown": "move('page_down')",
        }
    )

    def __init__(self, choices: OptionList) -> None:
        super().__init__()
        self._list = choices
        choices.can_focus = False

    def on_input_submitted(self) -> None:
        self._list.action_select()

    async def action_move(self, action: str) -> None:
        await self._list.run_action(action)


class TableDialog(Dialog):
    """Terms and their meanings, under headings."""

    def __init__(self, table: Table) -> None:
        super().__init__()
        self.heading, self._sections = table

    def contents(self) -> ComposeResult:
        with VerticalScroll():
            for title, rows in self._sections.items():
                yield Static(Content(title), name=title, classes="section")
                with Grid():
                    for name, meaning in rows:
                        yield Static(Content(name), classes="term")
                        yield Static(Content(printable(meaning)))
