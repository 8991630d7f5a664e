"""A question with a few answers."""

from collections.abc import Sequence

from textual.app import ComposeResult
from textual.containers import VerticalScroll
from textual.content import Content
from textual.widgets import OptionList, Static

from tuffy_tui.core.text import printable
from tuffy_tui.ui.dialog import Dialog


class ChoiceDialog(Dialog):
    """It closes with the answer. No letter gives one, so stray keys can choose only the first."""

    hint = "enter to choose · esc to close"
    AUTO_FOCUS = "OptionList"

    def __init__(self, heading: str, text: str, answers: Sequence[str]) -> None:
        super().__init__()
        self.heading = heading
        self._text = text
        self._answers = answers

    def contents(self) -> ComposeResult:
        with VerticalScroll():
            yield Static(Content(printable(self._text)))
        yield OptionList(*(Content(printable(answer)) for answer in self._answers), compact=True)

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        if self.is_active:
            self.dismiss(self._answers[event.option_index])
