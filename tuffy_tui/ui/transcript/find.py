"""Finding text in the chat that is on the screen."""

from bisect import bisect_right
from collections.abc import Callable, Sequence
from functools import partial
from itertools import accumulate

from textual import events
from textual.app import ComposeResult
from textual.containers import Horizontal
from textual.content import Content
from textual.widget import Widget
from textual.widgets import Input

from tuffy_tui.tools.files.cancellable_thread import in_thread, stop_if_cancelled
from tuffy_tui.ui.transcript.items import Item
from tuffy_tui.ui.transcript.marks import Marks, folded, words_of
from tuffy_tui.ui.transcript.widget import Transcript
from tuffy_tui.ui.widgets import MUTED, CommandChosen, Readout, TextButton
from tuffy_tui.ui.workers import start_worker

_STEPS = {"enter": -1, "up": -1, "shift+enter": 1, "down": 1}
_BUTTONS = {"▲": "up", "▼": "down", "✕": "escape"}


class Matches:
    """The matches of a term, numbered from the top. They are counted in the items' text, with no layout."""

    def __init__(self, items: Sequence[Item] = (), term: str = "") -> None:
        self.items, self.term = items, term
        self._before = list(accumulate(map(self._count, items), initial=0))
        self.total = self._before[-1]

    def place(self, number: int) -> tuple[Item, int]:
        """A match's item, and which of that item's it is."""
        index = bisect_right(self._before, number) - 1
        return self.items[index], number - self._before[index]

    def last_up_to(self, index: int) -> int:
        return max(0, self._before[min(index + 1, len(self.items))] - 1)

    def number_of(self, item: Item, ordinal: int) -> int | None:
        index = self.items.index(item) if item in self.items else None
        return None if index is None else min(self._before[index] + ordinal, self.last_up_to(index))

    def _count(self, item: Item) -> int:
        stop_if_cancelled()
        return sum(folded(text).count(self.term) for text in words_of(item) if text) if self.term else 0


class FindBar(Horizontal):
    """Finds text, starting at the lowest match in or above the view. Enter moves up, to older messages."""

    def __init__(self, transcript: Transcript, focus_after: Callable[[], Widget]) -> None:
        super().__init__()
        self.display = False
        self._transcript, self._focus_after = transcript, focus_after
        self._field = Input(placeholder="Find in this chat", compact=True)
        self._tally = Readout(id="tally")
        self._matches, self._number = Matches(), 0
        self._origin = 0
        self._steps_owed = 0

    @property
    def _term(self) -> str:
        return folded(self._field.value) if self._field.value.strip() else ""

    def compose(self) -> ComposeResult:
        yield Readout(Content.styled("Find ", "$text-primary"), id="find")
        yield self._field
        yield self._tally
        for sign, key in _BUTTONS.items():
            yield TextButton(Content(f" {sign} "), key)

    def open(self, text: str) -> None:
        was_open, self.display = self.display, True
        self._field.value = text or self._field.value
        self.screen.set_focus(self._field)
        self._field.select_all()
        if not was_open:
            self._origin, self._matches = self._transcript.last_in_view, Matches()
            self.search()

    def close(self) -> bool:
        """Close the bar and leave the view where it is. False if it was not open."""
        if not self.display:
            return False
        self.display = False
        self._transcript.mark(None)
        self.screen.set_focus(self._focus_after())
        return True

    def search(self) -> None:
        """Count the matches again, as after a change to the chat. The view moves only for a new term."""
        if self.display:
            work = partial(self._count, list(self._transcript.items), self._term)
            start_worker(self, work, group="find", exclusive=True, exit_on_error=False)

    def on_input_changed(self, event: Input.Changed) -> None:
        event.stop()
        self._steps_owed = 0
        self.search()

    def on_key(self, event: events.Key) -> None:
        if self._act(event.key):
            event.stop()
            event.prevent_default()

    def on_command_chosen(self, event: CommandChosen) -> None:
        event.stop()
        self._act(event.line)

    def _act(self, key: str) -> bool:
        if key == "escape":
            self.close()
        elif key in _STEPS and self._matches.term != self._term:
            self._steps_owed += _STEPS[key]
        elif key in _STEPS:
            self._go_to(self._number + _STEPS[key])
        else:
            return key == "tab"
        return True

    async def _count(self, items: list[Item], term: str) -> None:
        self.call_later(self._take, await in_thread(Matches, items, term))

    def _take(self, matches: Matches) -> None:
        if not self.display or matches.term != self._term:
            return
        before, self._matches = self._matches, matches
        kept = matches.number_of(*before.place(self._number)) if before.term == matches.term and before.total else None
        steps, self._steps_owed = self._steps_owed, 0
        if before.term != matches.term:
            self._go_to(matches.last_up_to(self._origin) + steps)
        else:
            self._go_to(matches.total - 1 if kept is None else kept, moves=False)

    def _go_to(self, number: int, *, moves: bool = True) -> None:
        matches = self._matches
        if matches.total:
            self._number = number % matches.total
            item, ordinal = matches.place(self._number)
            self._transcript.mark(Marks(item, [matches.term], ordinal, everywhere=True), moves=moves)
            tally = Content.styled(f"{self._number + 1:,} of {matches.total:,}", MUTED)
        else:
            self._transcript.mark(None)
            tally = Content.styled("No match" if matches.term else "", "$text-warning")
        self._tally.show(tally)
