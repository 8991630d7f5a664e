"""What a session reports while it works."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from tuffy_tui.core.entries import Entry, Outcome, Verdict
from tuffy_tui.core.messages import StopReason, Usage
from tuffy_tui.core.status import Totals

Stage = Literal["downloading", "converting", "loading", "reading", "waiting", "summarising"]


@dataclass(frozen=True)
class TextDelta:
    """The next piece of the answer."""

    text: str


@dataclass(frozen=True)
class ReasoningDelta:
    """The next piece of the model's reasoning."""

    text: str


@dataclass(frozen=True)
class Progress:
    """How far slow work has come. A `total` of 0 means that its size is unknown."""

    stage: Stage
    subject: str = ""
    done: int = 0
    total: int = 0


@dataclass(frozen=True)
class Notice:
    """Something that the user should know. No model sees it."""

    text: str
    remedy: str = ""
    level: Literal["info", "warning", "error"] = "info"


@dataclass(frozen=True)
class Retry:
    """A request has failed, and is made again in `seconds`. If more text comes, the reply has started afresh."""

    attempt: int
    max_retries: int
    seconds: float
    reason: str


@dataclass(frozen=True)
class Compacted:
    """Older messages have left the context, and `summary` stands in for them."""

    tier: str
    tokens_before: int
    tokens_after: int
    messages: int
    summary: str


@dataclass(frozen=True)
class Result:
    """The last event of every turn. `health` is `None` when the turn says nothing about the model.

    `usage` and `cost_usd` cover every request of the turn, and `totals` the whole chat.
    """

    session: str
    outcome: Outcome
    text: str = ""
    stop_reason: StopReason | None = None
    usage: Usage = Usage()
    cost_usd: float | None = None
    model: str = ""
    error: str = ""
    remedy: str = ""
    health: Verdict | None = None
    seconds: float = 0.0
    first_token_seconds: float | None = None
    totals: Totals = Totals()


@dataclass(frozen=True)
class Recorded:
    """For the transcript: an entry has joined the history."""

    entry: Entry


@dataclass(frozen=True)
class Summarising:
    """For the transcript: a compaction as it stands. `summary` is `None` once it is given up."""

    messages: int
    tokens_before: int
    summary: str | None = ""


Event = TextDelta | ReasoningDelta | Progress | Notice | Retry | Compacted | Result | Recorded | Summarising
Emit = Callable[[Event], None]
