"""What the application tells its front end."""

import asyncio
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from tuffy_tui.core.approval import Answer, Approval
from tuffy_tui.core.entries import Entry
from tuffy_tui.core.events import Event


class EventBatch:
    """Events join it until it is taken, so that a burst of tokens costs one message."""

    def __init__(self) -> None:
        self.events: list[Event] = []
        self.is_open = True

    def take(self) -> list[Event]:
        self.is_open = False
        return self.events


class StateChanged:
    """A chat's jobs, its models or its status have changed."""


@dataclass(eq=False)
class ChatOpened:
    """Another chat is on. `draft` takes the place of `left_behind`, which stays with the last one."""

    entries: Sequence[Entry]
    others: Sequence[Entry]
    folder: str
    draft: str
    left_behind: str


@dataclass(eq=False)
class Reveal:
    """An entry is to be brought into view, with the words of `query` marked."""

    entry: str
    query: str = ""


@dataclass(eq=False)
class BackgroundNews:
    """A chat in the background has finished, or needs an answer."""

    text: str
    session: str


@dataclass(eq=False)
class Withdrawn:
    """Text that was put back in the composer is in the chat again, and leaves unless it has been changed."""

    text: str


@dataclass(eq=False)
class TakenBack:
    """A message has left the branch, and takes the draft's place in the composer for now."""

    text: str
    is_edit: bool


@dataclass(eq=False)
class Returned:
    """Text that was not sent, and goes back to the composer."""

    text: str
    has_arrived: bool = False


@dataclass(eq=False)
class ChoiceWanted:
    heading: str
    text: str
    answers: Sequence[str]
    answer: asyncio.Future[str | None]


@dataclass(eq=False)
class ApprovalWanted:
    approval: Approval
    answer: asyncio.Future[Answer]


Update = (
    EventBatch
    | StateChanged
    | ChatOpened
    | Reveal
    | BackgroundNews
    | Withdrawn
    | TakenBack
    | Returned
    | ChoiceWanted
    | ApprovalWanted
)
Deliver = Callable[[Update], object]
