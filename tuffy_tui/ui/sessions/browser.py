"""The saved chats: to find one by its words, to look into it, and to open or tidy it."""

import asyncio
from collections.abc import Awaitable, Callable
from functools import partial
from typing import TYPE_CHECKING, ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Container, Horizontal
from textual.content import Content

from tuffy_tui.core.crashes import report_bug
from tuffy_tui.core.entries import SessionInfo
from tuffy_tui.core.errors import TuffyError
from tuffy_tui.store.matching import marks_in
from tuffy_tui.ui.chat.lines import OpenLink
from tuffy_tui.ui.chat.transcript import Transcript
from tuffy_tui.ui.dialog import Dialog
from tuffy_tui.ui.sessions import actions
from tuffy_tui.ui.sessions.asking import SHEET, KeyButton, LineField
from tuffy_tui.ui.sessions.finder import EVERYTHING, Scope, Wish, note_for_none, rows_for
from tuffy_tui.ui.sessions.listing import ChatList, Row, activity, marker, star, title, when
from tuffy_tui.ui.sessions.preview import MESSAGES, Preview, excerpts, facts, marked, snippet
from tuffy_tui.ui.widgets import MUTED, CommandChosen, Readout, TextButton, spread

if TYPE_CHECKING:
    from tuffy_tui.ui.screen import ChatScreen

_SCOPES: dict[Scope, str] = {"all": "All", "folder": "This folder", "archived": "Archived"}
_KEYS = (
    ("enter", "Open", "open"),
    ("F2", "Rename", "rename"),
    ("F3", "Pin", "pin"),
    ("F4", "Archive", "archive"),
    ("F5", "Export", "export"),
    ("F8", "Delete", "delete"),
)
_MOVES = {"up": "move(-1)", "down": "move(1)", "pageup": "page(-1)", "pagedown": "page(1)"}
_MOVES |= {"ctrl+home": "first", "ctrl+end": "last", "shift+up": "peek(-3)", "shift+down": "peek(3)"}
_MOVES |= {"tab": "next_scope(1)", "shift+tab": "next_scope(-1)"}
_SECONDS_BETWEEN_LOOKS = 1
_PAGES_GROW_BY = 4
_LONGEST_QUERY = 500


class SessionsDialog(Dialog):
    """Keys only change `_wish`. A worker brings the rows up to it, and drops an answer that comes too late."""

    CSS_PATH = SHEET
    HORIZONTAL_BREAKPOINTS = [(0, "-cramped"), (76, "-stacked"), (100, "-side-by-side")]  # noqa: RUF012
    VERTICAL_BREAKPOINTS = [(0, "-low"), (24, "-tall")]  # noqa: RUF012
    BINDINGS: ClassVar[list[BindingType]] = [
        *(Binding(key, action, show=False) for key, action in _MOVES.items()),
        *(Binding(key.lower(), action, show=False) for key, _, action in _KEYS),
    ]
    heading = "Sessions"

    def __init__(self, chat: "ChatScreen") -> None:
        super().__init__()
        self._chat = chat
        self._list = ChatList(self._draw)
        self._field = LineField(placeholder="Search every message and title", longest=_LONGEST_QUERY)
        self._preview = Preview(lambda error: report_bug(error, chat.conductor.runtime.paths))
        self._wish = Wish()
        self._listed: Wish | None = None
        self._previewed: tuple[Row | None, str] | None = None
        self._when_listed: list[Callable[[], None]] = []
        self._has_work = asyncio.Event()
        self._is_acting = False
        self._situation: object = None

    def contents(self) -> ComposeResult:
        yield self._field
        with Horizontal(id="scopes"):
            for scope, label in _SCOPES.items():
                yield TextButton(Content(label), scope, id=f"scope-{scope}")
            yield Readout(Content.styled("(tab)", MUTED), id="scope-key")
            yield Readout(id="count")
        with Container(id="panes"):
            yield self._list
            yield self._preview
        with Horizontal(classes="keys"):
            for key in _KEYS:
                yield KeyButton(*key)

    def on_mount(self) -> None:
        self._look_at_desk()
        self._want(self._wish)
        self.run_worker(self._keep_up(), exit_on_error=False)
        self.set_interval(_SECONDS_BETWEEN_LOOKS, self._look_at_desk)

    def on_resize(self) -> None:
        self.call_after_refresh(self._has_work.set)

    def on_input_changed(self) -> None:
        self._note_query()

    def on_command_chosen(self, event: CommandChosen) -> None:
        event.prevent_default().stop()
        self._want(self._wish.anew(self._wish.query, next(scope for scope in _SCOPES if scope == event.line)))

    def on_chat_list_clicked(self, event: ChatList.Clicked) -> None:
        """The first click shows a chat, and the second opens it."""
        if event.index == self._list.index:
            self._open()
        else:
            self._choose(event.index)

    def on_transcript_chosen(self, event: Transcript.Chosen) -> None:
        if isinstance(event.action, OpenLink):
            self._chat.post_message(Transcript.Chosen(event.action))

    def on_chat_list_nears_end(self) -> None:
        if self._wish == self._listed and len(self._list.rows) == self._wish.limit:
            self._want(self._wish._replace(limit=self._wish.limit * _PAGES_GROW_BY))

    def action_move(self, rows: int) -> None:
        self._once_listed(lambda: self._choose((self._list.index or 0) + rows))

    def action_page(self, pages: int) -> None:
        self.action_move(pages * self._list.rows_per_page)

    def action_first(self) -> None:
        self._once_listed(partial(self._choose, 0))

    def action_last(self) -> None:
        self._note_query()
        self._want(self._wish._replace(limit=EVERYTHING))
        self._once_listed(partial(self._choose, EVERYTHING))

    def action_peek(self, lines: int) -> None:
        self._preview.scroll_lines(lines)

    def action_next_scope(self, step: int) -> None:
        scopes = list(_SCOPES)
        self._want(self._wish.anew(self._wish.query, scopes[(scopes.index(self._wish.scope) + step) % len(scopes)]))

    def action_open(self) -> None:
        self._once_listed(self._open)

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

    def _want(self, wish: Wish) -> None:
        if not wish.is_same_list(self._wish):
            self._when_listed.clear()
        self._wish = wish
        for scope in _SCOPES:
            self.query_one(f"#scope-{scope}").set_class(scope == wish.scope, "-chosen")
        self._has_work.set()

    def _note_query(self) -> None:
        if (query := self._field.value.strip()) != self._wish.query:
            self._want(self._wish.anew(query, self._wish.scope))

    def _once_listed(self, then: Callable[[], None]) -> None:
        """A key that follows the typing closely is meant for the rows that are on their way."""
        self._note_query()
        if self._wish == self._listed:
            then()
        else:
            self._when_listed.append(then)

    def _choose(self, index: int) -> None:
        self._list.choose(index)
        self._has_work.set()

    def _open(self) -> None:
        if (row := self._list.chosen) and self._listed and self.is_active:
            self._chat.desk.open(row.info.id, row.entry, self._listed.query if row.entry else "")
            self.dismiss()

    def _act(self, action: Callable[["ChatScreen", SessionInfo], Awaitable[None]]) -> None:
        async def run(info: SessionInfo) -> None:
            try:
                await action(self._chat, info)
            except TuffyError as error:
                self._chat.toast(str(error), "warning")
            finally:
                self._is_acting = False
            self._list_again()

        def start() -> None:
            if (row := self._list.chosen) and not self._is_acting:
                self._is_acting = True
                # The app's worker, so that closing the browser does not leave a deletion half done.
                self.app.run_worker(run(row.info), group="command", exit_on_error=False)

        self._once_listed(start)

    def _list_again(self) -> None:
        self._wish = self._wish._replace(edition=self._wish.edition + 1)
        self._has_work.set()

    def _look_at_desk(self) -> None:
        """A turn that ends, or a title that is made meanwhile, changes a row."""
        desk = self._chat.desk
        situation = (desk.background, desk.current.journal.info.title, bool(desk.current.running))
        if situation != self._situation:
            self._situation = situation
            self._list_again()

    async def _keep_up(self) -> None:
        while await self._has_work.wait():
            self._has_work.clear()
            try:
                if self._wish != self._listed:
                    await self._fetch_rows(self._wish)
                if self._wish == self._listed:
                    await self._fetch_preview(self._list.chosen, self._wish.query)
            except TuffyError as error:
                self._listed, self._previewed = self._wish, None
                self._list.show([], None, f"{error.cause}\n{error.remedy}")
                self._preview.show(None)

    async def _fetch_rows(self, wish: Wish) -> None:
        runtime = self._chat.conductor.runtime
        rows = await runtime.store(lambda store: rows_for(store, wish, runtime.folder))
        if wish != self._wish:
            return
        chosen, index = self._list.chosen, 0
        if chosen and wish.is_same_list(self._listed):
            places = (place for place, row in enumerate(rows) if row.info.id == chosen.info.id)
            index = next(places, min(self._list.index or 0, len(rows) - 1))
        # A list that only grew, or whose chosen row stayed put, is left where the wheel has taken it.
        stays = wish.is_same_list(self._listed) and index == self._list.index
        self._listed = wish
        self._list.show(rows, index, note_for_none(wish))
        if not stays:
            self._list.choose(index)
        noun = "found" if wish.query else "chat" if len(rows) == 1 else "chats"
        count = f"{len(rows):,}{'+' * (len(rows) == wish.limit)} {noun}"
        self.query_one("#count", Readout).show(Content.styled(count, MUTED))
        while self._when_listed and wish == self._wish:
            self._when_listed.pop(0)()

    async def _fetch_preview(self, row: Row | None, query: str) -> None:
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

    def _draw(self, row: Row, width: int) -> tuple[Content, Content]:
        info, state = row.info, self._chat.desk.state_of(row.info.id)
        name = marked(title(info), marks_in(title(info), self._listed.query if self._listed else ""))
        right = Content.styled("archived · " * info.is_archived + when(info.updated) + " ", MUTED)
        before = Content.assemble("  ", activity(state))
        detail = Content.styled(" · ".join(facts(info)), MUTED)
        if row.entry:
            detail = snippet(row, width - before.cell_length)
        return spread(marker(state) + star(info) + name, right, width), before + detail
