"""What Tuffy remembers: to look through it, to search it, and to correct or forget it."""

import asyncio
from collections.abc import Awaitable, Callable
from functools import partial
from typing import TYPE_CHECKING, ClassVar, NamedTuple

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Container, Horizontal, VerticalScroll
from textual.content import Content
from textual.widgets import Static

from tuffy_tui.core.errors import TuffyError
from tuffy_tui.core.text import one_line, printable
from tuffy_tui.memory.describing import day_of, origin_of, place_of
from tuffy_tui.store.matching import marks_in
from tuffy_tui.store.memories import Memory
from tuffy_tui.ui.dialog import Dialog
from tuffy_tui.ui.memory import actions
from tuffy_tui.ui.sessions.asking import SHEET, KeyButton, LineField
from tuffy_tui.ui.sessions.listing import ChatList, when
from tuffy_tui.ui.sessions.preview import marked
from tuffy_tui.ui.styles import STYLES
from tuffy_tui.ui.widgets import MUTED, CommandChosen, Readout, TextButton, spread

if TYPE_CHECKING:
    from tuffy_tui.ui.screen import ChatScreen

_SCOPES = {"all": "All", "facts": "Facts", "episodes": "Episodes", "folder": "This folder"}
_KEYS = (
    ("enter", "Edit", "edit"),
    ("F2", "Add", "add"),
    ("F3", "Only here", "place"),
    ("F4", "Its chat", "source"),
    ("F8", "Forget", "forget"),
    ("F9", "Purge", "purge"),
)
_MOVES = {"up": "move(-1)", "down": "move(1)", "pageup": "page(-1)", "pagedown": "page(1)"}
_MOVES |= {"shift+up": "peek(-3)", "shift+down": "peek(3)", "tab": "next_scope(1)", "shift+tab": "next_scope(-1)"}
_FIRST_PAGE, _PAGES_GROW_BY = 200, 4
_NONE_YET = "Nothing is remembered yet.\nTell Tuffy about yourself, or use /remember."


class _Wish(NamedTuple):
    query: str = ""
    scope: str = "all"
    limit: int = _FIRST_PAGE


class MemoryDialog(Dialog):
    """Keys only change `_wish`. A worker brings the rows up to it."""

    CSS_PATH = [SHEET, STYLES / "screens" / "memory.tcss"]  # noqa: RUF012
    HORIZONTAL_BREAKPOINTS = [(0, "-cramped"), (76, "-stacked"), (100, "-side-by-side")]  # noqa: RUF012
    BINDINGS: ClassVar[list[BindingType]] = [
        *(Binding(key, action, show=False) for key, action in _MOVES.items()),
        *(Binding(key.lower(), action, show=False) for key, _, action in _KEYS),
    ]

    def __init__(self, chat: "ChatScreen", query: str = "") -> None:
        super().__init__()
        self.heading = "Memory" if chat.conductor.runtime.has_memory else "Memory (off)"
        self._chat = chat
        self._list = ChatList(self._draw)
        self._field = LineField(query[:500], "Search facts and episodes", longest=500)
        self._detail = Static()
        self._wish, self._listed = _Wish(self._field.value.strip()), _Wish(limit=0)
        self._has_work, self._is_current = asyncio.Event(), asyncio.Event()
        self._is_acting = False

    def contents(self) -> ComposeResult:
        yield self._field
        with Horizontal(id="scopes"):
            for scope, label in _SCOPES.items():
                yield TextButton(Content(label), scope, id=f"scope-{scope}")
            yield Readout(Content.styled("(tab)", MUTED), id="scope-key")
            yield Readout(id="count")
        with Container(id="panes"):
            yield self._list
            with VerticalScroll(id="detail", can_focus=False):
                yield self._detail
        with Horizontal(classes="keys"):
            for key in _KEYS:
                yield KeyButton(*key)

    def on_mount(self) -> None:
        self._want(self._wish)
        self.run_worker(self._keep_up(), exit_on_error=False)

    def on_resize(self) -> None:
        self.call_after_refresh(self.action_move, 0)

    def on_unmount(self) -> None:
        self._is_current.set()  # No rows will come now.

    def on_input_changed(self) -> None:
        if (query := self._field.value.strip()) != self._wish.query:
            self._want(_Wish(query, self._wish.scope))

    def on_command_chosen(self, event: CommandChosen) -> None:
        event.prevent_default().stop()
        self._want(_Wish(self._wish.query, event.line))

    def on_chat_list_clicked(self, event: ChatList.Clicked) -> None:
        self._choose(event.index)

    def on_chat_list_nears_end(self) -> None:
        if self._wish == self._listed and len(self._list.rows) >= self._wish.limit:
            self._want(self._wish._replace(limit=self._wish.limit * _PAGES_GROW_BY))

    def action_move(self, rows: int) -> None:
        self._choose((self._list.index or 0) + rows)

    def action_page(self, pages: int) -> None:
        self.action_move(pages * self._list.rows_per_page)

    def action_peek(self, lines: int) -> None:
        self.query_one("#detail").scroll_relative(y=lines, animate=False)

    def action_next_scope(self, step: int) -> None:
        scopes = list(_SCOPES)
        self._want(_Wish(self._wish.query, scopes[(scopes.index(self._wish.scope) + step) % len(scopes)]))

    def action_add(self) -> None:
        self._act(partial(actions.remember, self._chat, ""))

    def action_purge(self) -> None:
        self._act(partial(actions.purge, self._chat))

    def action_edit(self) -> None:
        self._act_on_row(actions.edit)

    def action_place(self) -> None:
        self._act_on_row(actions.move)

    def action_forget(self) -> None:
        self._act_on_row(actions.forget)

    def action_source(self) -> None:
        if (memory := self._list.chosen) and not memory.session:
            self._chat.toast("This one comes from no saved chat.")
        elif memory and self.is_active:
            self._chat.desk.open(memory.session, memory.entry)
            self.dismiss()

    def _want(self, wish: _Wish) -> None:
        self._wish = wish
        for scope in _SCOPES:
            self.query_one(f"#scope-{scope}").set_class(scope == wish.scope, "-chosen")
        self._is_current.clear()
        self._has_work.set()

    def _choose(self, index: int) -> None:
        self._list.choose(index)
        memory = self._list.chosen
        self._detail.update(_detail(memory, self._listed.query) if memory else "")
        self.query_one("#detail").scroll_home(animate=False)
        for button in self.query("#edit, #place"):
            button.set_class(not memory or memory.kind != "fact", "-idle")
        self.query_one("#source").set_class(not (memory and memory.session), "-idle")
        self.query_one("#place", KeyButton).relabel("Everywhere" if memory and memory.folder else "Only here")

    def _act_on_row(self, action: Callable[["ChatScreen", Memory], Awaitable[None]]) -> None:
        async def run() -> None:
            await self._is_current.wait()  # A key that follows the typing closely is meant for the rows to come.
            if self._wish == self._listed and (memory := self._list.chosen):
                await action(self._chat, memory)

        self.on_input_changed()
        self._act(run)

    def _act(self, action: Callable[[], Awaitable[None]]) -> None:
        async def run() -> None:
            try:
                await action()
            except TuffyError as error:
                self._chat.toast(str(error), "warning")
            finally:
                self._is_acting = False
            self._has_work.set()

        if not self._is_acting:
            self._is_acting = True
            # The app's worker, so that closing the screen does not leave a deletion half done.
            self.app.run_worker(run(), group="command", exit_on_error=False)

    async def _keep_up(self) -> None:
        runtime = self._chat.conductor.runtime
        while await self._has_work.wait():
            self._has_work.clear()
            query, scope, limit = wish = self._wish
            note = _NONE_YET if wish[:2] == _Wish()[:2] else "Nothing matches."
            try:
                facts, is_here = {"facts": True, "episodes": False}.get(scope), scope == "folder"
                rows = await runtime.finder.look_up(query, runtime.folder, facts=facts, is_here=is_here, limit=limit)
            except TuffyError as error:
                rows, note = [], f"{error.cause}\n{error.remedy}"
            if wish == self._wish:
                self._show(wish, rows, note)

    def _show(self, wish: _Wish, rows: list[Memory], note: str) -> None:
        chosen, index = self._list.chosen, 0
        if chosen and wish[:2] == self._listed[:2]:
            index = next((place for place, row in enumerate(rows) if row.id == chosen.id), self._list.index or 0)
        has_only_grown = bool(chosen) and wish[:2] == self._listed[:2] and wish.limit > self._listed.limit
        self._listed = wish
        self._list.show(rows, min(index, len(rows) - 1), note)
        if not has_only_grown:  # Then it is left where the wheel has taken it.
            self._choose(index)
        noun = "found" if wish.query else "memory" if len(rows) == 1 else "memories"
        count = f"{len(rows):,}{'+' * (len(rows) >= wish.limit)} {noun}"
        self.query_one("#count", Readout).show(Content.styled(count, MUTED))
        self._is_current.set()

    def _draw(self, memory: Memory, width: int) -> tuple[Content, Content]:
        text = one_line(memory.text)
        marker = Content.styled("● ", "$text-primary") if memory.kind == "fact" else Content.styled("○ ", MUTED)
        first = marker + marked(text, marks_in(text, self._listed.query))
        second = Content.styled(f"  {origin_of(memory)} · {one_line(place_of(memory))}", MUTED)
        return first, spread(second, Content.styled(f"{when(memory.updated)} ", MUTED), width)


def _detail(memory: Memory, query: str) -> Content:
    text = printable(memory.text)
    if memory.kind != "fact":
        text = text.replace(" User: ", "\n\nUser: ").replace(" Assistant: ", "\nAssistant: ")
    chat = f", in chat {memory.session}" * bool(memory.session)
    about = (
        f"{day_of(memory.updated)}: {origin_of(memory)}{chat}\nRecalled {'in ' * bool(memory.folder)}{place_of(memory)}"
    )
    lines = [marked(text, marks_in(text, query)), Content(), Content.styled(printable(about), MUTED)]
    if memory.history:
        lines += [Content(), Content.styled("Before", "bold")]
        for each in reversed(memory.history):
            lines.append(Content.assemble((f"{day_of(each.updated)}  ", MUTED), printable(each.text)))
    return Content("\n").join(lines)
