"""Looking into the context, and editing its summary and its system prompt."""

from collections.abc import Awaitable, Callable

from textual.app import ComposeResult
from textual.containers import Horizontal, Vertical, VerticalScroll
from textual.content import Content
from textual.widgets import Button, OptionList, Static

from tuffy_tui.app.commands.views import NextRequest, SystemPromptEditor
from tuffy_tui.core.errors import TuffyError
from tuffy_tui.core.status import RequestPart
from tuffy_tui.text.formatting import one_line, printable
from tuffy_tui.ui.dialog import EditorDialog
from tuffy_tui.ui.tools.page import Page, PageDialog
from tuffy_tui.ui.transcript.tool_items import TextItem
from tuffy_tui.ui.widgets import MUTED, bindings
from tuffy_tui.ui.workers import start_worker

_WIDEST_TITLE = 20


class ContextDialog(PageDialog):
    hint = "↑↓ pieces · pgup pgdn text · esc to close"

    def __init__(self, request: NextRequest) -> None:
        super().__init__()
        pieces, as_sent, budget, is_exact = request
        total, self._about = sum(piece.tokens for piece in pieces), "" if is_exact else "~"
        self.heading = f"The next request: {self._about}{total:,} of {budget.window:,} tokens"
        self.heading += ", before it is compacted" if total > (budget.compacts_at or total) else ""
        self._pieces = [*pieces, RequestPart("All of it, exactly as it is sent", total, as_sent)]
        self._title_width = min(_WIDEST_TITLE, max((len(piece.title) for piece in pieces), default=0))
        self._page: Page = Page("")

    def contents(self) -> ComposeResult:
        yield OptionList(*map(self._row, self._pieces), compact=True)
        with Vertical(id="piece"):
            yield self._page

    def on_option_list_option_highlighted(self, event: OptionList.OptionHighlighted) -> None:
        self._page.turn_to(TextItem(self._pieces[event.option_index].text))

    def _row(self, piece: RequestPart) -> Content:
        gist = "" if piece is self._pieces[-1] else one_line(piece.text, 100)
        return Content.assemble(
            f"{f'{self._about}{piece.tokens:,}':>7}  ",
            (piece.title.ljust(self._title_width), "bold"),
            (f"  {gist}", MUTED),
        )


class SummaryDialog(EditorDialog):
    heading = "The summary that the model sees"
    hint = "ctrl+s to save · esc to close"
    BINDINGS = bindings({"ctrl+s": "save"}, priority=True)

    def __init__(self, summary: str, save: Callable[[str], Awaitable[None]]) -> None:
        super().__init__(summary)
        self._save = save

    def contents(self) -> ComposeResult:
        yield self._text
        yield self._note
        with Horizontal(id="buttons"):
            yield Button("Save", id="save", variant="primary", compact=True)
            yield Button("Revert this compaction", id="revert", compact=True)

    def on_button_pressed(self, event: Button.Pressed) -> None:
        self.action_save() if event.button.id == "save" else self.dismiss("/summary revert")

    def action_save(self, then: str | None = None) -> None:
        """Save the text, and close with the command line `then`."""

        async def save() -> None:
            try:
                await self._save(self._text.text)
            except TuffyError as error:
                self.call_later(self.show_problem, str(error))
            else:
                self.dismiss(then)

        start_worker(self, save, exclusive=True, exit_on_error=False)


class SystemPromptDialog(SummaryDialog):
    def __init__(self, view: SystemPromptEditor) -> None:
        super().__init__(view.text, view.save)
        self.heading = f"System prompt, from {view.source}"
        self._added = view.added

    def contents(self) -> ComposeResult:
        yield self._text
        with VerticalScroll(id="added") as added:
            added.border_title = " Tuffy adds this. /context also shows the tools "
            yield Static(Content(printable(self._added)))
        yield self._note
        with Horizontal(id="buttons"):
            yield Button("Use in this chat", id="save", variant="primary", compact=True)
            yield Button("Save as a profile", id="profile", compact=True)
            yield Button("Reset", id="reset", compact=True)

    def on_button_pressed(self, event: Button.Pressed) -> None:
        event.prevent_default()
        if event.button.id == "reset":
            self.dismiss("/system reset")
        else:
            self.action_save("/system save" if event.button.id == "profile" else None)
