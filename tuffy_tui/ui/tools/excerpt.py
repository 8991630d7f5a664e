"""The dialog that shows a passage of a document in its surroundings."""

from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.content import Content
from textual.widgets import Static

from tuffy_tui.app.commands.views import Excerpt
from tuffy_tui.ui.dialog import Dialog
from tuffy_tui.ui.transcript.sources import ExcerptItem
from tuffy_tui.ui.transcript.widget import Transcript

_PASSAGE = "passage"


class ExcerptDialog(Dialog):
    heading = "Source"
    hint = "↑↓ scroll · esc to close"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding(key, f"scroll('{how}')", show=False, priority=True)
        for key, how in (("up", "up"), ("down", "down"), ("pageup", "page_up"), ("pagedown,space", "page_down"))
    ]

    def __init__(self, excerpt: Excerpt) -> None:
        super().__init__()
        self._excerpt, self._page = excerpt, Transcript(lambda _: None)

    def contents(self) -> ComposeResult:
        yield Static(Content.styled(self._excerpt.heading, "bold"))
        yield self._page

    def on_mount(self) -> None:
        _, before, text, after = self._excerpt
        passage = ExcerptItem(text, is_the_passage=True)
        passage.entry = _PASSAGE
        self._page.reset(item for item in (ExcerptItem(before), passage, ExcerptItem(after)) if item.text)
        self.call_after_refresh(self._page.reveal, _PASSAGE)

    def action_scroll(self, how: str) -> None:
        self._page.jump(how)
