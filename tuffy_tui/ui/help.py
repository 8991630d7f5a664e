"""The keys, the commands and the other features, by topic or by search."""

from collections.abc import Iterator, Mapping, Sequence
from textwrap import wrap
from typing import Any

from textual import events
from textual.app import ComposeResult
from textual.containers import Horizontal, VerticalScroll
from textual.content import Content
from textual.widgets import Input, OptionList, Static

from tuffy_tui.app.commands.command import Command
from tuffy_tui.app.commands.views import Sections
from tuffy_tui.text.formatting import one_line, printable
from tuffy_tui.ui.dialog import ListDialog
from tuffy_tui.ui.help_text import AFTER_THE_COMMANDS, BEFORE_THE_COMMANDS, OVERVIEW, matches
from tuffy_tui.ui.keymap import ACTIONS, KEYS
from tuffy_tui.ui.widgets import MUTED, bindings

_WIDEST_TERM, _NARROWEST_MEANING = 20, 26
_OVERVIEW = "Overview"


def _rows(topic: str, commands: Sequence[Command[Any]]) -> list[tuple[str, str]]:
    rows = [
        (", ".join(KEYS.labels(term)) if term in ACTIONS else term, meaning)
        for term, meaning in BEFORE_THE_COMMANDS.get(topic, ())
    ]
    for command in commands:
        keys = ", ".join(KEYS.labels(command.name))
        usage, meaning = command.usage, command.help
        if len(usage) > _WIDEST_TERM and command.is_custom:
            usage, meaning = f"/{command.name}", " · ".join(filter(None, (command.argument, meaning)))
        elif len(usage) > _WIDEST_TERM and "|" in usage:
            first, *others = command.argument.split("|")
            usage, meaning = f"/{command.name} [{first}]", f"{meaning}. It also takes {', '.join(others)}"
        rows.append((usage, meaning + (keys and f" ({keys})")))
    return [row for row in (*rows, *AFTER_THE_COMMANDS.get(topic, ())) if row[0]]


class _Page(VerticalScroll, can_focus=False):
    """Terms beside their meanings, or above them if there is little room. One widget, since each key redraws it."""

    def __init__(self) -> None:
        super().__init__()
        self._text = Static(markup=False)
        self._sections: Sections = {}

    def compose(self) -> ComposeResult:
        yield self._text

    def show(self, sections: Sections) -> None:
        self._sections = sections
        self.on_resize()
        self.scroll_home(animate=False)

    def on_resize(self) -> None:
        lines: list[Content] = []
        for title, rows in self._sections.items():
            lines += [Content.styled(printable(title), "bold"), *self._lines(rows), Content()]
        self._text.update(Content("\n").join(lines[:-1]) or Content.styled("Nothing matches.", MUTED))

    def _lines(self, rows: Sequence[tuple[str, str]]) -> Iterator[Content]:
        width = max(_NARROWEST_MEANING, self.size.width - 2)
        column = min(max(len(term) for term, _ in rows), _WIDEST_TERM) + 2
        column = column if width - column >= _NARROWEST_MEANING else 2
        for term, meaning in rows:
            name, lines = Content.styled(printable(term), "$text-primary"), wrap(printable(meaning), width - column)
            is_beside = lines and len(term) < column
            yield name.pad_right(column - len(term)) + lines.pop(0) if is_beside else name
            yield from (Content(" " * column + line) for line in lines)


class HelpDialog(ListDialog):
    heading = "Help"
    hint = "↑↓ topics · pgup pgdn text · esc to close"
    BINDINGS = bindings({"pageup": "scroll('page_up')", "pagedown": "scroll('page_down')"})

    def __init__(self, topics: Mapping[str, Sequence[Command[Any]]], query: str = "") -> None:
        pages = {topic: _rows(topic, topics.get(topic, ())) for topic in {**topics, **AFTER_THE_COMMANDS}}
        self.pages = {topic: rows for topic, rows in pages.items() if rows}
        terms = {term.split()[0] for rows in pages.values() for term, _ in rows}
        self._overview = [row for row in OVERVIEW if row[0].split()[0] in terms]
        self._search = Input(one_line(query), placeholder="Search the help", compact=True, select_on_focus=False)
        self._page = _Page()
        super().__init__(OptionList(*map(Content, [_OVERVIEW, *self.pages]), compact=True))
        self._list.highlighted = None if query else 0

    def contents(self) -> ComposeResult:
        yield self._search
        with Horizontal():
            yield self._list
            yield self._page

    def on_input_changed(self, event: Input.Changed) -> None:
        if not event.value.strip():
            self._list.highlighted = self._list.highlighted or 0
            return
        found = {
            topic: [(term, meaning) for term, meaning in rows if matches(event.value, term, f"{meaning} {topic}")]
            for topic, rows in self.pages.items()
        }
        self._list.highlighted = None
        self._page.show({topic: rows for topic, rows in found.items() if rows})

    def on_option_list_option_highlighted(self, event: OptionList.OptionHighlighted) -> None:
        if event.option_index == self._list.highlighted:  # A search may have begun since.
            self._search.clear()
            topic, rows = [(_OVERVIEW, self._overview), *self.pages.items()][event.option_index]
            self._page.show({topic: rows})

    async def action_scroll(self, action: str) -> None:
        await self._page.run_action(action)

    def on_key(self, event: events.Key) -> None:
        if KEYS.action(event.key) == "help" and self.is_active:
            event.stop()
            self.dismiss()
