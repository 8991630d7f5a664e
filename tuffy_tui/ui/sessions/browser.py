"""The saved chats, to find one and resume it."""

from collections.abc import Sequence
from datetime import date, datetime
from pathlib import Path

from textual.app import ComposeResult
from textual.content import Content
from textual.widgets import Input, OptionList
from textual.widgets.option_list import Option

from tuffy_tui.core.entries import SessionInfo
from tuffy_tui.core.paths import abbreviated
from tuffy_tui.core.text import counted, one_line
from tuffy_tui.models.library import model_name
from tuffy_tui.ui.dialog import ListDialog
from tuffy_tui.ui.widgets import MUTED, CommandChosen

_MOST_SHOWN = 200


class SessionsDialog(ListDialog):
    heading = "Sessions"
    hint = "enter to resume · esc to close"

    def __init__(self, sessions: Sequence[SessionInfo], current: str) -> None:
        super().__init__(OptionList(compact=True))
        self._sessions = sessions
        self._current = current

    def contents(self) -> ComposeResult:
        yield Input(placeholder="Type to filter by title, folder or model", compact=True)
        yield self._list

    def on_mount(self) -> None:
        self._filter("")

    def on_input_changed(self, event: Input.Changed) -> None:
        self._filter(event.value)

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        self.post_message(CommandChosen(f"/resume {event.option_id}"))

    def _filter(self, query: str) -> None:
        words = query.casefold().split()
        found = [
            info
            for info in self._sessions
            if all(word in f"{info.title} {info.folder} {info.model} {info.id}".casefold() for word in words)
        ]
        options = [Option(self._content(info), id=info.id) for info in found[:_MOST_SHOWN]]
        if not found:
            note = "No chat matches." if self._sessions else "No saved chats yet. One is saved with its first message."
            options.append(Option(Content(note), disabled=True))
        elif len(found) > _MOST_SHOWN:
            options.append(Option(Content(f"{len(found) - _MOST_SHOWN:,} more: type to narrow down"), disabled=True))
        self._list.set_options(options)
        self._list.highlighted = 0 if found else None

    def _content(self, info: SessionInfo) -> Content:
        moment = datetime.fromtimestamp(info.updated)
        when = moment.strftime("today %H:%M" if moment.date() == date.today() else "%Y-%m-%d %H:%M")
        facts = [when, counted(info.messages, "message"), abbreviated(info.folder), model_name(Path(info.model))]
        marker = ("● ", "$text-primary") if info.id == self._current else "  "
        return Content.assemble(marker, one_line(info.title), "\n  ", (one_line(" · ".join(facts)), MUTED))
