"""What the store hands out."""

from typing import NamedTuple

from tuffy_tui.core.entries import Entry, SessionInfo
from tuffy_tui.core.errors import StoreError


class SavedSession(NamedTuple):
    """`entries` is the current branch and `others` is all the rest, oldest first. `skipped` counts damaged records."""

    info: SessionInfo
    entries: tuple[Entry, ...] = ()
    leaf: str | None = None
    skipped: int = 0
    is_being_answered: bool = False
    others: tuple[Entry, ...] = ()


class Draft(NamedTuple):
    """`place` is a session's id or, for a chat that has no message yet, a folder."""

    place: str
    text: str


class Hit(NamedTuple):
    """`entry` is the latest message that matches, or `None` if only the title does. `marks` are ranges in `snippet`."""

    info: SessionInfo
    entry: str | None
    snippet: str
    marks: tuple[tuple[int, int], ...]


class Health(NamedTuple):
    """`problem` is empty if a quick check finds none. `format` is 0 if there is no store yet, or it cannot be read."""

    path: str
    format: int = 0
    size: int = 0
    sessions: int = 0
    messages: int = 0
    problem: str = ""
    backups: tuple[str, ...] = ()
    set_aside: tuple[str, ...] = ()


class SessionGoneError(StoreError):
    """What a write builds on is no longer in the store: it was deleted, or lost to damage."""

    def __init__(self, cause: str = "This chat is no longer in the store.", remedy: str = "") -> None:
        super().__init__(cause, remedy)
