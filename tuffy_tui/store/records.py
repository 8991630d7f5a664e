"""The values that the store returns."""

from typing import NamedTuple

from tuffy_tui.core.entries import Entry
from tuffy_tui.core.errors import StoreError
from tuffy_tui.core.session_info import SessionInfo


class SavedSession(NamedTuple):
    """A loaded session. `entries` is the current branch and `others` the rest, oldest first.

    `skipped` counts the damaged records on the branch.
    """

    info: SessionInfo
    entries: tuple[Entry, ...] = ()
    leaf: str | None = None
    skipped: int = 0
    is_being_answered: bool = False
    others: tuple[Entry, ...] = ()


class Draft(NamedTuple):
    """An unsent message. `place` is a session's id or, for a chat that has no message yet, a folder."""

    place: str
    text: str


class Hit(NamedTuple):
    """A search result. `entry` is the latest matching message, or `None` for a title. `marks` index `snippet`."""

    info: SessionInfo
    entry: str | None
    snippet: str
    marks: tuple[tuple[int, int], ...]


class Health(NamedTuple):
    """The result of a quick check. `problem` is empty if it passed. `format` is 0 for a missing or unreadable store."""

    path: str
    format: int = 0
    size: int = 0
    sessions: int = 0
    messages: int = 0
    problem: str = ""
    backups: tuple[str, ...] = ()
    set_aside: tuple[str, ...] = ()


class SessionGoneError(StoreError):
    """The session or entry that a write builds on is gone: it was deleted, or lost to damage."""
