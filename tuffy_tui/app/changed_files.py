"""The names of the files that a chat has changed."""

from tuffy_tui.agent.history.file_changes import changes_in
from tuffy_tui.agent.history.history import History
from tuffy_tui.context.branch import newest_first
from tuffy_tui.core.entries import AutoCall, Changed, Checkpoint, Entry
from tuffy_tui.core.messages import ToolResult
from tuffy_tui.core.paths import shown_path

_OF_TOOLS = (Changed, Checkpoint, ToolResult, AutoCall)


class ChangedFiles:
    """Reads only the entries that are new since it was last asked, unless the chat has moved to another branch."""

    def __init__(self, history: History, folder: str) -> None:
        self._history, self._folder = history, folder
        self._count, self._last_id = 0, ""  # Of the entries that have been read.
        self._names: dict[str, None] = {}
        self._unconfirmed: list[Entry] = []  # A write is recorded first, and its result may say that it failed.

    def names(self) -> list[str]:
        entries = self._history.entries
        if self._count and (self._count > len(entries) or entries[self._count - 1].id != self._last_id):
            self._count, self._names, self._unconfirmed = 0, {}, []
        if any(newest_first(entries, Changed, Checkpoint)):
            self._unconfirmed += (entry for entry in entries[self._count :] if isinstance(entry.body, _OF_TOOLS))
        self._count, self._last_id = len(entries), entries[-1].id if entries else ""
        names = self._names | dict.fromkeys(shown_path(path, self._folder) for path in changes_in(self._unconfirmed))
        if self._unconfirmed and not isinstance(self._unconfirmed[-1].body, Changed):
            self._names, self._unconfirmed = names, []
        return list(names)
