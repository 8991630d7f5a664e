"""Menus, such as those of tools and profiles, and pages to read: a file's diff, and a source."""

from collections.abc import Sequence
from textwrap import wrap

from textual.app import ComposeResult
from textual.content import Content
from textual.widgets import OptionList, Static
from textual.widgets.option_list import Option

from tuffy_tui.app.commands.views import Choice, Excerpt, Menu
from tuffy_tui.text.formatting import one_line, printable
from tuffy_tui.ui.dialog import Dialog
from tuffy_tui.ui.tools.page import Page, PageDialog
from tuffy_tui.ui.transcript.sources import ExcerptItem
from tuffy_tui.ui.transcript.widget import Transcript
from tuffy_tui.ui.widgets import MUTED, bindings
from tuffy_tui.ui.workers import start_worker


class MenuDialog(Dialog):
    BINDINGS = bindings({"space": "choose"})

    def __init__(self, menu: Menu) -> None:
        super().__init__()
        self.heading, verb, self._choices, self._note, self._on_choice = menu
        self.hint = f"enter to {verb} · esc to close"
        self._shown: Sequence[Choice] = ()
        self._list = OptionList(compact=True)

    def contents(self) -> ComposeResult:
        yield self._list
        yield Static(Content(printable(self._note)), classes="note")

    def on_mount(self) -> None:
        self._show()
        if self._on_choice:
            self.set_interval(0.1, self._show)

    def action_choose(self) -> None:
        self._list.action_select()

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        value = self._shown[event.option_index].value
        if value and self._on_choice:
            start_worker(self, self._on_choice, value, exit_on_error=False)
        elif value:
            self.dismiss(value)

    def _show(self) -> None:
        if (choices := self._choices()) != self._shown:
            current = next((place for place, each in enumerate(choices) if each.marker == "●"), 0)
            place, self._shown = self._list.highlighted, choices
            width = min(28, max((len(each.name) for each in choices), default=0))
            self._list.set_options(Option(_content(each, width)) for each in choices)
            self._list.highlighted = current if place is None else place


def _content(choice: Choice, width: int) -> Content:
    style = {"●": "$text-primary", "⚑": "$text-primary", "✓": "$text-success", "✕": "$text-error"}.get(
        choice.marker, MUTED
    )
    row = Content.assemble((f"{choice.marker} ", style), one_line(choice.name).ljust(width))
    detail = one_line(choice.detail, 400)
    # A failure is the one detail that is worth more than a row.
    return row + Content.styled("\n  ".join(["", *wrap(detail, 50)]) if choice.marker == "✕" else f"  {detail}", MUTED)


class _ReadingDialog(PageDialog):
    """A page under a title, which the arrows and Space scroll too."""

    BINDINGS = bindings({"up": "scroll('up')", "down": "scroll('down')", "space": "scroll('page_down')"})

    def __init__(self, title: str, page: Transcript) -> None:
        super().__init__()
        self._page_title, self._page = title, page

    def contents(self) -> ComposeResult:
        yield Static(Content.styled(printable(self._page_title), "bold"))
        yield self._page


class DiffDialog(_ReadingDialog):
    heading = "Changes in this chat"

    def __init__(self, name: str, diff: str) -> None:
        super().__init__(name, Page(diff or "The file is unchanged.", is_diff=bool(diff)))


class ExcerptDialog(_ReadingDialog):
    """A passage of a document in its surroundings."""

    heading = "Source"
    hint = "↑↓ scroll · esc to close"

    def __init__(self, excerpt: Excerpt) -> None:
        super().__init__(excerpt.heading, Transcript())
        self._excerpt = excerpt

    def on_mount(self) -> None:
        _, before, text, after = self._excerpt
        passage = ExcerptItem(text, is_the_passage=True)
        passage.entry = "passage"
        self._page.reset(item for item in (ExcerptItem(before), passage, ExcerptItem(after)) if item.text)
        self.call_after_refresh(self._page.reveal, passage.entry)
