"""A search field over a list, with the chosen row's detail beside it and keys that act on that row."""

import asyncio
from collections.abc import Awaitable, Callable, Hashable, Sequence
from functools import partial
from typing import ClassVar, Generic, NamedTuple, TypeVar

from textual.app import ComposeResult
from textual.binding import BindingType
from textual.containers import Container, Horizontal
from textual.content import Content
from textual.widget import Widget

from tuffy_tui.app.commands.context import CommandContext
from tuffy_tui.core.errors import TuffyError
from tuffy_tui.ui.browsing.line_dialog import KeyButton, LineField
from tuffy_tui.ui.browsing.rows import RowList
from tuffy_tui.ui.dialog import Dialog
from tuffy_tui.ui.widgets import MUTED, CommandChosen, Readout, TextButton, bindings
from tuffy_tui.ui.workers import start_worker

R = TypeVar("R")
Keys = Sequence[tuple[str, str, str]]  # A key, its label and its action.

_MOVES = {"up": "move(-1)", "down": "move(1)", "pageup": "page(-1)", "pagedown": "page(1)"}
_MOVES |= {"ctrl+home": "first", "ctrl+end": "last", "shift+up": "scroll_detail(-3)", "shift+down": "scroll_detail(3)"}
_MOVES |= {"tab": "next_scope(1)", "shift+tab": "next_scope(-1)"}
_FIRST_ROWS, _FIRST_HITS, _PAGES_GROW_BY, _EVERYTHING = 200, 50, 4, 10**9
_LONGEST_QUERY = 500


class ListQuery(NamedTuple):
    """What is to be listed. `revision` goes up when the store has changed."""

    query: str = ""
    scope: str = "all"
    limit: int = _FIRST_ROWS
    revision: int = 0

    def restarted(self, query: str, scope: str) -> "ListQuery":
        return ListQuery(query, scope, _FIRST_HITS if query else _FIRST_ROWS, self.revision)

    def is_same_list(self, other: "ListQuery | None") -> bool:
        return other is not None and (self.query, self.scope) == (other.query, other.scope)


def bindings_for(keys: Keys) -> list[BindingType]:
    return bindings(_MOVES | {key.lower(): action for key, _, action in keys})


class BrowserDialog(Dialog, Generic[R]):
    """The base of the browsers. Keys only change `_wanted`, and a worker fetches the rows to match it."""

    HORIZONTAL_BREAKPOINTS = [(0, "-cramped"), (76, "-stacked"), (100, "-side-by-side")]  # noqa: RUF012
    VERTICAL_BREAKPOINTS = [(0, "-low"), (24, "-tall")]  # noqa: RUF012
    SCOPES: ClassVar[dict[str, str]]
    KEYS: ClassVar[Keys]
    NOUNS: ClassVar[tuple[str, str]]
    PLACEHOLDER: ClassVar[str]

    def __init__(self, context: CommandContext, detail: Widget, query: str = "") -> None:
        super().__init__()
        self._commands = context
        self._list: RowList[R] = RowList(self.draw)
        self._detail = detail
        self._field = LineField(query[:_LONGEST_QUERY], self.PLACEHOLDER, longest=_LONGEST_QUERY)
        self._wanted = ListQuery().restarted(self._field.value.strip(), "all")
        self._listed: ListQuery | None = None
        self._when_listed: list[Callable[[], None]] = []
        self._has_work = asyncio.Event()
        self._is_acting = False

    async def fetch(self, listing: ListQuery) -> Sequence[R]:
        raise NotImplementedError

    def empty_message(self, listing: ListQuery) -> str:
        raise NotImplementedError

    def identify(self, row: R) -> Hashable:
        raise NotImplementedError

    def draw(self, row: R, width: int) -> tuple[Content, Content]:
        raise NotImplementedError

    async def show_detail(self, row: R | None) -> None:
        raise NotImplementedError

    @property
    def listed_query(self) -> str:
        return self._listed.query if self._listed else ""

    def contents(self) -> ComposeResult:
        yield self._field
        with Horizontal(id="scopes"):
            for scope, label in self.SCOPES.items():
                yield TextButton(Content(label), scope, id=f"scope-{scope}")
            yield Readout(Content.styled("(tab)", MUTED), id="scope-key")
            yield Readout(id="count")
        with Container(id="panes"):
            yield self._list
            yield self._detail
        with Horizontal(classes="keys"):
            for key in self.KEYS:
                yield KeyButton(*key)

    def on_mount(self) -> None:
        self._want(self._wanted)
        start_worker(self, self._update_rows, exit_on_error=False)

    def on_resize(self) -> None:
        self.call_after_refresh(self._has_work.set)

    def on_input_changed(self) -> None:
        self._note_query()

    def on_command_chosen(self, event: CommandChosen) -> None:
        event.prevent_default().stop()
        self._want(self._wanted.restarted(self._wanted.query, event.line))

    def on_row_list_nears_end(self) -> None:
        if self._wanted == self._listed and len(self._list.rows) == self._wanted.limit:
            self._want(self._wanted._replace(limit=self._wanted.limit * _PAGES_GROW_BY))

    def action_move(self, rows: int) -> None:
        self.once_listed(lambda: self.choose((self._list.index or 0) + rows))

    def action_page(self, pages: int) -> None:
        self.action_move(pages * self._list.rows_per_page)

    def action_first(self) -> None:
        self.once_listed(partial(self.choose, 0))

    def action_last(self) -> None:
        self._note_query()
        self._want(self._wanted._replace(limit=_EVERYTHING))
        self.once_listed(partial(self.choose, _EVERYTHING))

    def action_next_scope(self, step: int) -> None:
        scopes = list(self.SCOPES)
        self._want(
            self._wanted.restarted(self._wanted.query, scopes[(scopes.index(self._wanted.scope) + step) % len(scopes)])
        )

    def once_listed(self, then: Callable[[], None]) -> None:
        """Run `then` once the rows match what has been typed, since a key right after typing is meant for those."""
        self._note_query()
        if self._wanted == self._listed:
            then()
        else:
            self._when_listed.append(then)

    def choose(self, index: int) -> None:
        self._list.choose(index)
        self._has_work.set()

    def act(self, action: Callable[[], Awaitable[None]]) -> None:
        """Run an action unless one is running, and then fetch the rows again."""

        async def run() -> None:
            try:
                await action()
            finally:
                self._is_acting = False
                self.list_again()

        if not self._is_acting:
            self._is_acting = True
            # The app's worker, so that closing the browser does not leave a deletion half done.
            start_worker(self.app, run, group="command", exit_on_error=False)

    def act_on_row(self, action: Callable[[CommandContext, R], Awaitable[None]]) -> None:
        def start() -> None:
            if row := self._list.chosen:
                self.act(partial(action, self._commands, row))

        self.once_listed(start)

    def list_again(self) -> None:
        self._wanted = self._wanted._replace(revision=self._wanted.revision + 1)
        self._has_work.set()

    def _want(self, listing: ListQuery) -> None:
        if not listing.is_same_list(self._wanted):
            self._when_listed.clear()
        self._wanted = listing
        for scope in self.SCOPES:
            self.query_one(f"#scope-{scope}").set_class(scope == listing.scope, "-chosen")
        self._has_work.set()

    def _note_query(self) -> None:
        if (query := self._field.value.strip()) != self._wanted.query:
            self._want(self._wanted.restarted(query, self._wanted.scope))

    async def _update_rows(self) -> None:
        while await self._has_work.wait():
            self._has_work.clear()
            try:
                if self._wanted != self._listed:
                    await self._list_rows(self._wanted)
                if self._wanted == self._listed:
                    await self.show_detail(self._list.chosen)
            except TuffyError as error:
                self._listed = self._wanted
                self._list.show([], None, f"{error.cause}\n{error.remedy}")
                await self.show_detail(None)

    async def _list_rows(self, listing: ListQuery) -> None:
        rows = await self.fetch(listing)
        if listing != self._wanted:
            return
        chosen, index = self._list.chosen, 0
        if chosen and listing.is_same_list(self._listed):
            places = (place for place, row in enumerate(rows) if self.identify(row) == self.identify(chosen))
            index = next(places, min(self._list.index or 0, len(rows) - 1))
        # A list that only grew, or whose chosen row stayed put, is left where the wheel has taken it.
        stays = listing.is_same_list(self._listed) and index == self._list.index
        self._listed = listing
        self._list.show(rows, index, self.empty_message(listing))
        if not stays:
            self._list.choose(index)
        noun = "found" if listing.query else self.NOUNS[len(rows) != 1]
        count = f"{len(rows):,}{'+' if len(rows) == listing.limit else ''} {noun}"
        self.query_one("#count", Readout).show(Content.styled(count, MUTED))
        while self._when_listed and listing == self._wanted:
            self._when_listed.pop(0)()
