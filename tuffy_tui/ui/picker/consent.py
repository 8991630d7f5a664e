"""Asking before a chat that was local goes to another machine."""

from textual.app import ComposeResult
from textual.content import Content
from textual.widgets import OptionList, Static

from tuffy_tui.core.text import one_line
from tuffy_tui.ui.dialog import Dialog

AGREED = "agreed"


class ConsentDialog(Dialog):
    """The first choice is no, and no letter answers it, so keys that were meant for the composer agree to nothing."""

    heading = "Send this chat to another machine?"
    hint = "enter to choose · esc keeps it here"

    def __init__(self, model: str, host: str) -> None:
        super().__init__()
        self._model, self._host = one_line(model), one_line(host)

    def contents(self) -> ComposeResult:
        yield Static(
            Content.assemble(
                f"This chat has run on this machine. {self._model} runs at ",
                (self._host, "bold"),
                ", which would get its messages and the name of this folder.",
            )
        )
        yield OptionList(Content("Keep it here"), Content(f"Send it to {self._host}"), compact=True)

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        self.dismiss(AGREED if event.option_index else None)
