"""The panel that replaces the composer when a tool call needs approval."""

import time
from collections.abc import Callable
from pathlib import Path

from textual import events
from textual.app import ComposeResult
from textual.containers import Vertical
from textual.content import Content
from textual.widgets import Input, OptionList, Static

from tuffy_tui.core.approval import Answer, Approval, Denial
from tuffy_tui.core.paths import shown_path
from tuffy_tui.text.formatting import printable
from tuffy_tui.ui.composer.composer import Composer
from tuffy_tui.ui.tools.page import Page
from tuffy_tui.ui.widgets import MUTED, SECONDS_IGNORING_KEYS, SECONDS_OF_QUIET

_QUESTIONS = {
    "read": "Read {}?",
    "write": "Change {}?",
    "shell": "Run this command?",
    "python": "Run this Python code?",
    "fetch": "Fetch this address?",
    "search": "Send this to a search engine?",
    "mcp": "Call {}?",
    "capture": "Take a picture of what the {} shows?",
    "remember": "Remember this?",
}
_ROWS_AROUND_THE_PAGE = 4


class ApprovalPanel(Vertical, can_focus=True):
    """Asks to approve a call. Keys that come as it appears, and any typing, go to the draft and answer nothing."""

    def __init__(self, approval: Approval, folder: str, composer: Composer, answer: Callable[[Answer], None]) -> None:
        super().__init__()
        self._approval = approval
        self._subject = (
            shown_path(Path(approval.target), folder) if approval.kind in ("read", "write") else approval.target
        )
        self._composer = composer
        self._answer = answer
        self._ignores_keys_until = time.monotonic() + SECONDS_IGNORING_KEYS
        self._digit = ""
        self._choices: list[tuple[str, Answer | None]] = [("Yes, once", "once")]
        if approval.scope:
            self._choices += [
                (f"Yes, and for this chat: {approval.scope}", "session"),
                ("Yes, and always in this project", "project"),
            ]
        self._choices += [("No", False), ("No, and say why…", None)]
        labels = (Content(printable(f"{number}. {label}")) for number, (label, _) in enumerate(self._choices, 1))
        self._list = OptionList(*labels, compact=True)
        self._list.can_focus = False
        self._reason = Input(placeholder="What should the model do instead?", compact=True)
        self._reason.display = False
        shown = approval.preview if "{}" in _QUESTIONS[approval.kind] else approval.target
        self.page = Page(shown, is_diff=approval.kind == "write") if shown else None

    def compose(self) -> ComposeResult:
        approval = self._approval
        is_new = approval.kind == "write" and "\n@@ -0,0 " in approval.preview
        question = ("Write {}?" if is_new else _QUESTIONS[approval.kind]).replace("{}", printable(self._subject))
        reason = "" if approval.reason == f"This changes {self._subject}." else approval.reason
        yield Static(Content.assemble((question, "bold"), (f"  {printable(reason)}", MUTED)))
        if self.page:
            yield self.page
        yield self._list
        yield self._reason

    def on_mount(self) -> None:
        self._ignores_keys_until = time.monotonic() + SECONDS_IGNORING_KEYS
        self.on_transcript_moved()
        self.on_resize()
        self.focus()

    def on_resize(self) -> None:
        if self.page:
            rows = self.app.size.height * 7 // 10 - len(self._choices) - _ROWS_AROUND_THE_PAGE
            self.page.styles.max_height = max(3, rows)

    def on_transcript_moved(self) -> None:
        self.border_subtitle = (
            f"{'↓ more: pgdn · ' if self.page and self.page.has_more_below else ''}enter answers · esc denies"
        )

    def on_key(self, event: events.Key) -> None:
        """Handle a key. Only Enter approves, and after any typing a choice has to be highlighted again first."""
        if self._reason.display and event.key not in ("escape", "tab", "shift+tab"):
            return
        is_too_early, numbers = (
            event.time < self._ignores_keys_until,
            [str(each + 1) for each in range(len(self._choices))],
        )
        digit, self._digit = self._digit, ""
        if event.key == "escape":
            self._answer(False)
        elif event.key in ("up", "down"):
            self._list.action_cursor_up() if event.key == "up" else self._list.action_cursor_down()
        elif event.key == "enter":
            if not is_too_early and self._list.highlighted is not None:
                self._choose(self._list.highlighted)
        elif event.key in numbers and not is_too_early and not digit:
            self._digit, self._list.highlighted = event.key, int(event.key) - 1
        elif event.is_printable and event.character:
            self._keep_typing(digit + event.character)
        elif event.key == "backspace" and self._list.highlighted is None:
            self._composer.action_delete_left()
        elif event.key not in ("tab", "shift+tab"):  # Shift+Tab would change the mode unseen.
            return
        event.stop()
        event.prevent_default()

    def on_paste(self, event: events.Paste) -> None:
        event.stop()
        if not self._reason.display:
            self._keep_typing(self._digit + event.text)

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        event.stop()
        if event.time >= self._ignores_keys_until:
            self._choose(event.option_index)

    def on_input_submitted(self, event: Input.Submitted) -> None:
        self._answer(Denial(event.value))

    def _keep_typing(self, text: str) -> None:
        self._composer.take(text)
        self._ignores_keys_until, self._digit = time.monotonic() + SECONDS_OF_QUIET, ""
        self._list.highlighted = None
        self.screen.query_one("#prompt").display = True  # So that the user sees where it goes.

    def _choose(self, index: int) -> None:
        if (answer := self._choices[index][1]) is not None:
            self._answer(answer)
        else:
            self._list.display, self._reason.display = False, True
            self._reason.focus()
