"""What the application tells its front end.

A listener is called as things happen. One that edits a copy of the draft has to apply `ChatOpened` and each
`DraftUpdate` before it returns, or its next `ChatDraft.set` would overwrite them. The others may wait in a queue.
"""

import asyncio
from collections.abc import Callable, Sequence

from tuffy_tui.core.approval import Answer, Approval
from tuffy_tui.core.entries import Entry
from tuffy_tui.core.events import Event
from tuffy_tui.core.frozen import frozen
from tuffy_tui.core.token_log import TokenLog


class EventBatch:
    """Events that are delivered together. More are added until it is taken, so a burst of tokens is one update."""

    def __init__(self, events: list[Event]) -> None:
        self.events = events
        self.is_open = True

    def take(self) -> list[Event]:
        self.is_open = False
        return self.events


class StateChanged:
    """A chat's jobs, its models or its status have changed."""


@frozen
class ChatOpened:
    """A chat's history so far. Its `draft` replaces the text `left_behind`, which stays with the previous chat."""

    entries: Sequence[Entry]
    others: Sequence[Entry]
    folder: str
    draft: str
    left_behind: str
    tokens: TokenLog


@frozen
class Reveal:
    """Scroll to an entry, and mark the words of `query` in it."""

    entry: str
    query: str = ""


@frozen
class BackgroundAlert:
    """A chat in the background has finished, or needs an answer."""

    text: str
    session: str


@frozen
class UndoCancelled:
    """An undone message is back in the chat, and should leave the composer unless it has been edited."""

    text: str


@frozen
class MessageUndone:
    """A message was undone or is being edited, and replaces the draft in the composer for now."""

    text: str
    is_edit: bool


@frozen
class UnsentReturned:
    """Text that was not sent, and goes back to the composer."""

    text: str


@frozen
class ChoiceWanted:
    heading: str
    text: str
    answers: Sequence[str]
    answer: asyncio.Future[str | None]


@frozen
class ApprovalWanted:
    approval: Approval
    answer: asyncio.Future[Answer]


DraftUpdate = UndoCancelled | MessageUndone | UnsentReturned
Update = EventBatch | StateChanged | ChatOpened | Reveal | BackgroundAlert | DraftUpdate | ChoiceWanted | ApprovalWanted
Deliver = Callable[[Update], object]
