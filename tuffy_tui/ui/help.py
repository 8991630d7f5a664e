"""The keys and the commands."""

from collections.abc import Iterable
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Grid, VerticalScroll
from textual.content import Content
from textual.widgets import Static

from tuffy_tui.ui.dialog import Dialog

_KEYS = (
    ("Enter", "Send. During a turn, queue the message"),
    ("Ctrl+J", "New line (Shift+Enter too, in some terminals)"),
    ("Esc", "Stop a reply, a load or a download"),
    ("Up, Down", "Earlier messages"),
    ("PgUp, PgDn", "Scroll. Ctrl+Home and Ctrl+End go to the ends"),
    ("Ctrl+O", "Unfold or fold reasoning and summaries"),
    ("Ctrl+C", "Copy the selection, else stop, else clear. Twice quits"),
    ("Ctrl+P", "Command palette"),
)
_MOUSE = (
    ("Drag", "Select text. A double click selects a message"),
    ("Right click", "Copy a message"),
    ("Click", "Open a link, unfold a ▸, or use a “copy”"),
)
_HEALTH = (("● ✕ ▲", "Succeeded, the provider failed, out of memory"), ("□ ○", "Interrupted, empty answer"))


class HelpDialog(Dialog):
    heading = "Help"
    BINDINGS: ClassVar[list[BindingType]] = [Binding("f1", "dismiss", show=False)]

    def __init__(self, commands: Iterable[tuple[str, str]]) -> None:
        super().__init__()
        self._sections = {"Commands": tuple(commands), "Keys": _KEYS, "Mouse": _MOUSE, "Health": _HEALTH}

    def contents(self) -> ComposeResult:
        with VerticalScroll():
            for title, rows in self._sections.items():
                yield Static(Content(title), classes="section")
                with Grid():
                    for name, meaning in rows:
                        yield Static(Content(name), classes="term")
                        yield Static(Content(meaning))
