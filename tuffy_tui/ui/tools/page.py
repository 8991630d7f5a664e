"""A command or a diff of any length, read from its top."""

from textual import events

from tuffy_tui.ui.transcript.tool_items import TextItem
from tuffy_tui.ui.transcript.widget import Transcript


class Page(Transcript):
    def __init__(self, text: str, *, is_diff: bool = False) -> None:
        super().__init__(lambda _: None)
        self._arrangement.extend([TextItem(text, is_diff=is_diff)])
        self.is_following = False

    def turn_to(self, item: TextItem) -> None:
        self.reset([item])
        self.is_following = False
        self.jump("home")
        self._fit()

    def on_resize(self, event: events.Resize) -> None:  # type: ignore[override]
        self.call_later(self._fit)

    def _fit(self) -> None:
        if self.size.area:  # Without any, nothing is laid out.
            self._settle()
            self.styles.height = max(1, len(self._arrangement.lines(0)))
