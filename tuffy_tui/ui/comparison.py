"""The two panes of a comparison, under the chat."""

import time
from collections.abc import Callable

from textual.app import ComposeResult
from textual.containers import Container, Horizontal, Vertical
from textual.content import Content

from tuffy_tui.app.chat import Chat
from tuffy_tui.app.comparing.comparison import LETTERS, Comparison
from tuffy_tui.text.formatting import one_line
from tuffy_tui.ui.base_screen import BaseChatScreen
from tuffy_tui.ui.keymap import KEYS
from tuffy_tui.ui.pictures.previews import Previews
from tuffy_tui.ui.transcript.chat_view import ChatView
from tuffy_tui.ui.widgets import MUTED, Readout, TextButton, spinner


class _Pane(Vertical):
    def __init__(self, comparison: Comparison, place: int, chat: Chat) -> None:
        super().__init__(classes="pane")
        self.answers = ChatView(chat, comparison.sides[place]) if comparison.sides else None
        self._comparison, self._place = comparison, place
        name = (one_line(comparison.name_of(place)), "bold")
        self._heading = Readout(Content.assemble((f" {LETTERS[place]} ", "bold reverse $text-primary"), " ", name))
        self._keep = TextButton()
        self._state = Readout(id="state")

    def compose(self) -> ComposeResult:
        yield Horizontal(self._heading, self._keep)
        yield self._state
        if self.answers:
            yield self.answers

    def show(self) -> None:
        comparison, place, letter = self._comparison, self._place, LETTERS[self._place].lower()
        side = comparison.sides[place] if comparison.sides else None
        marker = (f" {spinner(time.monotonic()) if comparison.is_busy(place) else ' '}  ", "$text-primary")
        self._state.show(Content.assemble(marker, (one_line(" · ".join(comparison.state_of(place)), 200), MUTED)))
        button = Content.styled("✓ Kept", "$text-success") if side and side is comparison.kept else Content()
        if comparison.can_keep(place):
            button = Content.assemble(f"{KEYS.label(f'keep_{letter}')} ".lstrip(), ("Keep", "$text-primary underline"))
        self._keep.offer(button, f"/keep {letter}")


class ComparisonPanes:
    """Keeps the panes of the current chat's comparison on the screen, for as long as it has one."""

    def __init__(self, screen: BaseChatScreen, on_answered: Callable[[], None]) -> None:
        self._screen = screen
        self._on_answered = on_answered
        self._shown: tuple[Comparison | None, bool] = (None, False)
        self._panes: list[_Pane] = []
        self._was_running = False

    def show(self, previews: Previews) -> None:
        chat = self._screen.chat
        is_running = bool(chat.comparison and chat.comparison.is_running)
        if self._shown != (wanted := (chat.comparison, chat.awaits_choice)):
            self._shown = wanted
            self._replace(previews)
        elif self._was_running and not is_running:
            self._on_answered()
        self._was_running = is_running
        for pane in self._panes:
            pane.show()

    def _replace(self, previews: Previews) -> None:
        screen, chat = self._screen, self._screen.chat
        screen.query(".comparison").remove()
        self._panes = [_Pane(chat.comparison, place, chat) for place in range(len(LETTERS))] if chat.comparison else []
        screen.answers = [pane.answers for pane in self._panes if pane.answers]
        for view in screen.answers:
            view.feed.show_pictures_from(previews)
        if self._panes:
            screen.query_one("#stage").mount(Container(*self._panes, classes="comparison"))
        screen.set_class(bool(self._panes), "-comparing")
        screen.set_class(bool(screen.answers), "-compared")
