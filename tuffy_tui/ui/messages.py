"""What workers post to the screen."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass

from textual.message import Message

from tuffy_tui.core.approval import Answer, Approval
from tuffy_tui.core.entries import Entry
from tuffy_tui.core.events import Event


class Happened(Message, bubble=False):
    """Events join it until it is taken, so that a burst of tokens costs one message."""

    def __init__(self) -> None:
        super().__init__()
        self.events: list[Event] = []
        self.is_open = True

    def take(self) -> list[Event]:
        self.is_open = False
        return self.events


class Changed(Message, bubble=False):
    """The conductor's state is not what it was: its jobs, its models or the session's status."""


@dataclass(eq=False, repr=False)
class Opened(Message, bubble=False):
    """Another chat is on. `draft` takes the place of `left_behind`, which stays with the last one."""

    entries: Sequence[Entry]
    others: Sequence[Entry]
    folder: str
    draft: str
    left_behind: str


@dataclass(eq=False, repr=False)
class Sought(Message, bubble=False):
    """An entry is to be brought into view, with the words of `query` marked."""

    entry: str
    query: str = ""


@dataclass(eq=False, repr=False)
class News(Message, bubble=False):
    """Of a chat in the background."""

    text: str
    session: str


@dataclass(eq=False, repr=False)
class Withdrawn(Message, bubble=False):
    """Text that was put back in the composer is in the chat again, and leaves unless it has been changed."""

    text: str


@dataclass(eq=False, repr=False)
class TakenBack(Message, bubble=False):
    """A message has left the branch, and takes the draft's place in the composer for now."""

    text: str
    is_edit: bool


@dataclass(eq=False, repr=False)
class Returned(Message, bubble=False):
    """Text that was not sent, and goes back to the composer."""

    text: str
    has_arrived: bool = False


@dataclass(eq=False, repr=False)
class ChoiceWanted(Message, bubble=False):
    heading: str
    text: str
    answers: Sequence[str]
    answer: asyncio.Future[str | None]


@dataclass(eq=False, repr=False)
class ApprovalWanted(Message, bubble=False):
    approval: Approval
    answer: asyncio.Future[Answer]
