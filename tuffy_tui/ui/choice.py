"""A question with a few answers."""

import time
from collections.abc import Sequence

from textual import events
from textual.app import ComposeResult
from textual.containers import VerticalScroll
from textual.content import Content
from textual.widgets import OptionList, Static

from tuffy_tui.text.formatting import printable
from tuffy_tui.ui.dialog import Dialog
from tuffy_tui.ui.widgets import SECONDS_IGNORING_KEYS, SECONDS_OF_QUIET


class ChoiceDialog(Dialog):
    """Asks a question, and closes with the answer. Enter is ignored at first, and straight after typing."""

    hint = "enter to choose · esc to close"
    AUTO_FOCUS = ""

    def __init__(self, heading: str, text: str, answers: Sequence[str]) -> None:
        super().__init__()
        self.heading = heading
        self._text = text
        self._answers = answers
        self._list = OptionList(*(Content(printable(answer)) for answer in answers), compact=True)
        self._list.can_focus = False
        self._ignores_keys_until = time.monotonic() + SECONDS_IGNORING_KEYS

    def contents(self) -> ComposeResult:
        with VerticalScroll(can_focus=False):
            yield Static(Content(printable(self._text)))
        yield self._list

    def on_key(self, event: events.Key) -> None:
        if event.is_printable:
            self._ignores_keys_until = event.time + SECONDS_OF_QUIET
        elif event.key in ("up", "down"):
            self._list.action_cursor_up() if event.key == "up" else self._list.action_cursor_down()
        elif event.key in ("pageup", "pagedown"):
            text = self.query_one(VerticalScroll)
            text.scroll_page_up(animate=False) if event.key == "pageup" else text.scroll_page_down(animate=False)
        elif event.key == "enter" and event.time >= self._ignores_keys_until:
            self._list.action_select()

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        self.dismiss(self._answers[event.option_index])
