"""A scrollable page of text or of a diff, of any length."""

from textual import events

from tuffy_tui.ui.dialog import Dialog
from tuffy_tui.ui.transcript.tool_items import TextItem
from tuffy_tui.ui.transcript.widget import Transcript
from tuffy_tui.ui.widgets import bindings


class Page(Transcript):
    def __init__(self, text: str, *, is_diff: bool = False) -> None:
        super().__init__()
        self.item_layout.extend([TextItem(text, is_diff=is_diff)])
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
            self._update_view()
            self.styles.height = max(1, len(self.item_layout.lines(0)))


class PageDialog(Dialog):
    """A dialog with a page of text, which the page keys scroll wherever the focus is."""

    BINDINGS = bindings({"pageup": "scroll('page_up')", "pagedown": "scroll('page_down')"}, priority=True)
    _page: Transcript

    def action_scroll(self, how: str) -> None:
        self._page.jump(how)
