"""A dialog that asks for one line, and the widgets that it shares with the browsers."""

from textual import events
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Horizontal
from textual.content import Content
from textual.widgets import Input, Static

from tuffy_tui.text.formatting import printable
from tuffy_tui.ui.dialog import Dialog
from tuffy_tui.ui.styles import STYLES
from tuffy_tui.ui.widgets import MUTED, TextButton

SHEET = STYLES / "screens" / "browsing.tcss"
_LONGEST_LINE = 4096


class KeyButton(TextButton):
    """A key and what it does. A click runs the same action of its screen."""

    def __init__(self, key: str, label: str, action: str) -> None:
        super().__init__(id=action)
        self._key = key
        self.relabel(label)

    def relabel(self, label: str) -> None:
        self.show(Content.assemble(self._key, (f" {label}", MUTED)))

    async def on_click(self) -> None:
        await self.screen.run_action(str(self.id))


class LineField(Input):
    """An input that runs its own and its screen's bindings at once. Through the App, later keys would overtake them."""

    def __init__(self, value: str = "", placeholder: str = "", longest: int = _LONGEST_LINE) -> None:
        super().__init__(printable(value), placeholder, compact=True, max_length=longest)

    async def on_key(self, event: events.Key) -> None:
        if event.is_printable:
            return
        for node in (self.screen, self):
            for binding in Binding.make_bindings(node.BINDINGS):
                if binding.key == event.key and await self.app.run_action(binding.action, node):
                    event.stop().prevent_default()
                    return


class LineDialog(Dialog):
    """Asks for one line of text, and closes with it."""

    CSS_PATH = SHEET
    hint = ""

    def __init__(self, heading: str, value: str, note: str = "") -> None:
        super().__init__()
        self.heading = heading
        self._field = LineField(value)
        self._note = note

    def contents(self) -> ComposeResult:
        yield self._field
        if self._note:
            yield Static(Content(printable(self._note)), classes="note")
        with Horizontal(classes="keys"):
            yield KeyButton("enter", "OK", "accept")
            yield KeyButton("esc", "Cancel", "dismiss")

    def on_input_submitted(self) -> None:
        self.action_accept()

    def action_accept(self) -> None:
        self.dismiss(self._field.value.strip() or None)
