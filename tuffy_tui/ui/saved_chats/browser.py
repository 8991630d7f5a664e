"""The browser of saved chats: searching, previewing, opening and managing them."""

from collections.abc import Awaitable, Callable
from typing import ClassVar

from textual.content import Content

from tuffy_tui.app import saved_chats
from tuffy_tui.app.commands.context import CommandContext
from tuffy_tui.app.saved_chats import Row
from tuffy_tui.core.session_info import SessionInfo, shown_title
from tuffy_tui.text.matching import marks_in
from tuffy_tui.ui.browsing.dialog import BrowserDialog, ListQuery, bindings_for
from tuffy_tui.ui.browsing.line_dialog import SHEET, KeyButton
from tuffy_tui.ui.browsing.rows import RowList, when
from tuffy_tui.ui.saved_chats.listing import activity, marker, star
from tuffy_tui.ui.saved_chats.preview import MESSAGES, Preview, excerpts, facts, marked, snippet
from tuffy_tui.ui.transcript.lines import OpenLink
from tuffy_tui.ui.transcript.widget import Transcript
from tuffy_tui.ui.widgets import MUTED, spread

_SECONDS_BETWEEN_LOOKS = 1
_WHEN_EMPTY = {
    "all": "No saved chats yet. One is saved with its first message.\n/import PATH brings chats from other apps.",
    "folder": "No chat was started in this folder.",
    "archived": "No chat is archived.",
    "scripts": "No script has saved a chat. Those of tuffy -p and the Python API are listed here.",
}


class ChatsDialog(BrowserDialog[Row]):
    CSS_PATH = SHEET
    SCOPES: ClassVar = {"all": "All", "folder": "This folder", "archived": "Archived", "scripts": "Scripts"}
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
    heading = "Chats"

    def __init__(self, context: CommandContext) -> None:
        self._preview = Preview()
        super().__init__(context, self._preview)
        self._previewed: tuple[Row | None, str] | None = None
        self._last_state: object = None

    async def fetch(self, listing: ListQuery) -> list[Row]:
        chat = self._commands.chat
        folder = chat.config.folder if listing.scope == "folder" else None
        return await saved_chats.find(
            self._commands.chats,
            listing.query,
            folder,
            listing.limit,
            archived=listing.scope == "archived",
            scripted=listing.scope == "scripts",
        )

    def empty_message(self, listing: ListQuery) -> str:
        if listing.query:
            return "No chat matches." + ("\nTab searches the other lists." if listing.scope != "all" else "")
        return _WHEN_EMPTY[listing.scope]

    def identify(self, row: Row) -> str:
        return row.info.id

    def draw(self, row: Row, width: int) -> tuple[Content, Content]:
        info, state = row.info, self._commands.chats.state_of(row.info.id)
        name = marked(shown_title(info), marks_in(shown_title(info), self.listed_query))
        kind = "archived · " if info.is_archived else "script · " if info.is_scripted else ""
        right = Content.styled(f"{kind}{when(info.updated)} ", MUTED)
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
        if row and not self._commands.chats.hides_answers(row.info.id):
            messages = await self._commands.chat.services.store(
                lambda store: excerpts(store.peek(row.info.id, row.entry or None, MESSAGES), row, query)
            )
        if (row, query) == (self._list.chosen, self._wanted.query):
            self._previewed = row, query
            self._preview.show(row, messages)

    def on_mount(self) -> None:
        self._look_at_open_chats()
        self.set_interval(_SECONDS_BETWEEN_LOOKS, self._look_at_open_chats)

    def on_row_list_clicked(self, event: RowList.Clicked) -> None:
        """Preview a chat at the first click, and open it at the second."""
        if event.index == self._list.index:
            self._open()
        else:
            self.choose(event.index)

    def on_transcript_chosen(self, event: Transcript.Chosen) -> None:
        if isinstance(event.action, OpenLink):
            self.app.screen_stack[0].post_message(Transcript.Chosen(event.action, event.transcript))

    def action_scroll_detail(self, lines: int) -> None:
        self._preview.scroll_lines(lines)

    def action_open(self) -> None:
        self.once_listed(self._open)

    def action_rename(self) -> None:
        self._act(saved_chats.rename)

    def action_pin(self) -> None:
        self._act(saved_chats.pin)

    def action_archive(self) -> None:
        self._act(saved_chats.archive)

    def action_export(self) -> None:
        self._act(saved_chats.export)

    def action_delete(self) -> None:
        self._act(saved_chats.delete)

    def _open(self) -> None:
        if (row := self._list.chosen) and self.is_active:
            self._commands.chats.open(row.info.id, row.entry, self.listed_query if row.entry else "")
            self.dismiss()

    def _act(self, action: Callable[[CommandContext, SessionInfo], Awaitable[None]]) -> None:
        self.act_on_row(lambda context, row: action(context, row.info))

    def _look_at_open_chats(self) -> None:
        """List again if a turn has ended or a title has been made."""
        chats = self._commands.chats
        state_now = (chats.background, chats.current.history.info.title, bool(chats.current.running))
        if state_now != self._last_state:
            self._last_state = state_now
            self.list_again()
