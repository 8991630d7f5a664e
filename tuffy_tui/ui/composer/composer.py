"""The text box. It sends on Enter, and leaves what that means to the screen."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from textual import events
from textual.message import Message
from textual.widgets import TextArea

from tuffy_tui.core.text import printable
from tuffy_tui.ui.composer.completions import Completion, Completions
from tuffy_tui.ui.composer.history import History

_NEWLINE_KEYS = ("ctrl+j", "shift+enter", "alt+enter")


class Composer(TextArea):
    @dataclass(eq=False, repr=False)
    class Submitted(Message):
        text: str

    def __init__(self, popup: Completions, complete: Callable[[str], Sequence[Completion]], sent: list[str]) -> None:
        super().__init__(compact=True, highlight_cursor_line=False, placeholder="Ask anything · / for commands")
        self.cursor_blink = False  # It would be the only thing that wakes an idle app.
        self._popup = popup
        self._complete = complete
        self._sent = History(sent)

    @property
    def draft(self) -> str:
        """All that would be lost if the app ended now."""
        return self._sent.unsent(self.text)

    def set_text(self, text: str) -> None:
        """An edit like any other, so that Ctrl+Z takes it back."""
        self.history.checkpoint()
        self.replace(printable(text), (0, 0), self.document.end)
        self.move_cursor(self.document.end)

    def put_back(self, text: str) -> None:
        self.set_text("\n\n".join(filter(None, [text, self.text])))

    def submit(self) -> None:
        text = self._popup.chosen.line if self._popup.chosen else self.text
        if text.strip():
            self.set_text(self._sent.add(text))
            self._popup.offer(())
        self.post_message(self.Submitted(text))

    def on_key(self, event: events.Key) -> None:
        """Not bindings: those run later, by way of the App, and keys typed meanwhile would overtake them."""
        if self._handle(event.key):
            event.stop()
            event.prevent_default()

    def on_paste(self, event: events.Paste) -> None:
        event.stop()
        event.prevent_default()
        self.take(event.text)
        self._offer_completions()

    def take(self, text: str) -> None:
        self._type(printable(text.replace("\r\n", "\n").replace("\r", "\n")))

    def on_text_area_changed(self) -> None:
        self._offer_completions()

    def _offer_completions(self) -> None:
        text = self.text if self.document.line_count == 1 else ""
        self._popup.offer(self._complete(text) if not self._sent.is_recalled(text) else ())

    def _type(self, text: str) -> None:
        self.move_cursor(self.replace(text, *self.selection).end_location)

    def _handle(self, key: str) -> bool:
        chosen = self._popup.chosen
        if key == "enter":
            self.submit()
        elif key in _NEWLINE_KEYS:
            self._type("\n")
        elif key == "tab":
            if chosen:
                self.set_text(chosen.line if " " in chosen.line else f"{chosen.line} ")
        elif chosen and key in ("up", "down"):
            self._popup.action_cursor_up() if key == "up" else self._popup.action_cursor_down()
        elif chosen and key == "escape":
            self._popup.offer(())
        elif key == "up" and self.navigator.is_first_wrapped_line(self.cursor_location):
            self._recall(1)
        elif key == "down" and self.navigator.is_last_wrapped_line(self.cursor_location):
            self._recall(-1)
        else:
            return False
        return True

    def _recall(self, back: int) -> None:
        if (text := self._sent.step(back, self.text)) is not None:
            self.set_text(text)
