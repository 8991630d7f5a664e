"""The keys and the commands."""

from collections.abc import Sequence
from typing import ClassVar

from textual.binding import Binding, BindingType

from tuffy_tui.ui.dialog import TableDialog

_KEYS = (
    ("Enter", "Send. During a turn, the model gets it at its next step"),
    ("Ctrl+J", "New line (Shift+Enter too, in some terminals)"),
    ("Esc", "Stop a reply, a load or a download"),
    ("Up, Down", "Earlier messages"),
    ("PgUp, PgDn", "Scroll. Ctrl+Home and Ctrl+End go to the ends"),
    ("Ctrl+O", "Unfold or fold reasoning, tool output and summaries"),
    ("Shift+Tab", "Next permission mode: ask, auto-edit, read-only"),
    ("Ctrl+C", "Copy the selection, else stop, else clear. Twice quits"),
    ("Ctrl+P", "Command palette"),
)
_MOUSE = (
    ("Drag", "Select text. A double click selects a message"),
    ("Right click", "Copy a message"),
    ("Click", "Open a link, unfold a ▸, or use a “copy”"),
)
_HEALTH = (("● ✕ ▲", "Succeeded, the provider failed, out of memory"), ("□ ○", "Interrupted, empty answer"))


class HelpDialog(TableDialog):
    heading = "Help"
    BINDINGS: ClassVar[list[BindingType]] = [Binding("f1", "dismiss", show=False)]

    def __init__(self, commands: Sequence[tuple[str, str]]) -> None:
        super().__init__({"Commands": commands, "Keys": _KEYS, "Mouse": _MOUSE, "Health": _HEALTH})
