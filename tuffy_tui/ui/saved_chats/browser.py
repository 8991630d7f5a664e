"""The saved chats: to find one by its words, to look into it, and to open or tidy it."""

from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, ClassVar

from textual.content import Content

from tuffy_tui.core.crashes import report_bug
from tuffy_tui.core.entries import SessionInfo
from tuffy_tui.text.matching import marks_in
from tuffy_tui.ui.browsing.dialog import BrowserDialog, ListQuery, bindings_for
from tuffy_tui.ui.browsing.line_dialog import SHEET, KeyButton
from tuffy_tui.ui.browsing.rows import RowList, when
from tuffy_tui.ui.saved_chats import actions
from tuffy_tui.ui.saved_chats.finder import note_for_none, rows_for
from tuffy_tui.ui.saved_chats.listing import Row, activity, marker, star, title
from tuffy_tui.ui.saved_chats.preview import MESSAGES, Preview, excerpts, facts, marked, snippet
from tuffy_tui.ui.transcript.lines import OpenLink
from tuffy_tui.ui.transcript.widget import Transcript
from tuffy_tui.ui.widgets import MUTED, spread

if TYPE_CHECKING:
    from tuffy_tui.ui.screen import ChatScreen

_SECONDS_BETWEEN_LOOKS = 1


class SessionsDialog(BrowserDialog[Row]):
    CSS_PATH = SHEET
    SCOPES: ClassVar = {"all": "All", "folder": "This folder", "archived": "Archived"}
    KEYS = (
        ("enter", "Open", "open"),
        ("F2", "Rename", "rename"),
        ("F3", "Pin", "pin"),
        ("F4", "Archive", "archive"),
        ("F5", "Export", "export"),
        ("F8", "Delete", "delete"),
    )
    BINDINGS = bindings_for(KEYS)
    NOUNS = ("chat", "chats")
    PLACEHOLDER = "Search every message and title"
    heading = "Sessions"

    def __init__(self, chat: "ChatScreen") -> None:
        self._preview = Preview(lambda error: report_bug(error, chat.conductor.runtime.paths))
        super().__init__(chat, self._preview)
        self._previewed: tuple[Row | None, str] | None = None
        self._situation: object = None

    async def fetch(self, wish: ListQuery) -> list[Row]:
        runtime = self._chat.conductor.runtime
        return await runtime.store(lambda store: rows_for(store, wish, runtime.folder))

    def note_for_none(self, wish: ListQuery) -> str:
        return note_for_none(wish)

    def identify(self, row: Row) -> str:
        return row.info.id

    def draw(self, row: Row, width: int) -> tuple[Content, Content]:
        info, state = row.info, self._chat.desk.state_of(row.info.id)
        name = marked(title(info), marks_in(title(info), self.listed_query))
        right = Content.styled("archived · " * info.is_archived + when(info.updated) + " ", MUTED)
        before = Content.assemble("  ", activity(state))
        detail = Content.styled(" · ".join(facts(info)), MUTED)
        if row.entry:
            detail = snippet(row, width - before.cell_length)
        return spread(marker(state) + star(info) + name, right, width), before + detail

    async def show_detail(self, row: Row | None) -> None:
        query = self.listed_query
        self.query_one("#pin", KeyButton).relabel("Unpin" if row and row.info.is_pinned else "Pin")
        self.query_one("#archive", KeyButton).relabel("Restore" if row and row.info.is_archived else "Archive")
        if (row, query) == self._previewed or not self._preview.display:
            return
        messages = []
        if row:
            messages = await self._chat.conductor.runtime.store(
                lambda store: excerpts(store.peek(row.info.id, row.entry or None, MESSAGES), row, query)
            )
        if (row, query) == (self._list.chosen, self._wish.query):
            self._previewed = row, query
            self._preview.show(row, messages)

    def on_mount(self) -> None:
        self._look_at_desk()
        self.set_interval(_SECONDS_BETWEEN_LOOKS, self._look_at_desk)

    def on_row_list_clicked(self, event: RowList.Clicked) -> None:
        """The first click shows a chat, and the second opens it."""
        if event.index == self._list.index:
            self._open()
        else:
            self.choose(event.index)

    def on_transcript_chosen(self, event: Transcript.Chosen) -> None:
        if isinstance(event.action, OpenLink):
            self._chat.post_message(Transcript.Chosen(event.action))

    def action_peek(self, lines: int) -> None:
        self._preview.scroll_lines(lines)

    def action_open(self) -> None:
        self.once_listed(self._open)

    def action_rename(self) -> None:
        self._act(actions.rename)

    def action_pin(self) -> None:
        self._act(actions.pin)

    def action_archive(self) -> None:
        self._act(actions.archive)

    def action_export(self) -> None:
        self._act(actions.export)

    def action_delete(self) -> None:
        self._act(actions.delete)

    def _open(self) -> None:
        if (row := self._list.chosen) and self.is_active:
            self._chat.desk.open(row.info.id, row.entry, self.listed_query if row.entry else "")
            self.dismiss()

    def _act(self, action: Callable[["ChatScreen", SessionInfo], Awaitable[None]]) -> None:
        self.act_on_row(lambda screen, row: action(screen, row.info))

    def _look_at_desk(self) -> None:
        """A turn that ends, or a title that is made meanwhile, changes a row."""
        desk = self._chat.desk
        situation = (desk.background, desk.current.journal.info.title, bool(desk.current.running))
        if situation != self._situation:
            self._situation = situation
            self.list_again()
