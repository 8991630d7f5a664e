"""What a session reports while it works."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from tuffy_tui.core.entries import Entry, Outcome, Verdict
from tuffy_tui.core.messages import StopReason, Usage
from tuffy_tui.core.status import Totals

Stage = Literal[
    "downloading", "converting", "loading", "reading", "calibrating", "waiting", "calling", "summarising", "judging"
]


@dataclass(frozen=True)
class TextDelta:
    """The next piece of the answer."""

    text: str


@dataclass(frozen=True)
class ReasoningDelta:
    """The next piece of the model's reasoning."""

    text: str


@dataclass(frozen=True)
class TextWasReasoning:
    """The reply's text so far has turned out to be reasoning, which its model closed without having opened it."""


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
class ToolCalled:
    """A call's turn has come. A `ToolFinished` with its id follows, whether or not it is allowed to run.

    One that `is_automatic` is made by Tuffy, and not by the model.
    """

    id: str
    name: str
    arguments: Mapping[str, Any]
    is_automatic: bool = False


@dataclass(frozen=True)
class ToolOutput:
    """The next piece of what a running call prints."""

    id: str
    text: str


@dataclass(frozen=True)
class ToolFinished:
    """`text` is what the model gets. `error` is empty, or a word for the kind of failure."""

    id: str
    name: str
    text: str
    error: str
    outcome: str
    seconds: float


@dataclass(frozen=True)
class SentBack:
    """Tuffy has given the model another turn. `reason` is the `Prompt`'s kind, and `text` is what it was told."""

    reason: str
    text: str


@dataclass(frozen=True)
class GoalJudged:
    verdict: Literal["met", "unmet", "paused"]
    reason: str


@dataclass(frozen=True)
class Compacted:
    """Older messages have left the context, or results or pictures are now stubs. `files` were put back afresh."""

    tier: str
    tokens_before: int
    tokens_after: int
    messages: int
    summary: str
    reason: str = ""
    results_cleared: int = 0
    files: tuple[str, ...] = ()
    pictures_cleared: int = 0


@dataclass(frozen=True)
class Result:
    """The last event of every turn, and its report. `health` is `None` when the turn says nothing about the model.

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
    summary: str = ""
    modified_files: tuple[str, ...] = ()
    commands: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    requests: int = 0
    longest_tool_streak: int = 0
    limit: int | None = None
    count: int | None = None
    model_seconds: float = 0.0
    tool_seconds: float = 0.0
    unsent: tuple[str, ...] = ()
    check: str = ""
    check_passed: bool | None = None
    work_report: str = ""


@dataclass(frozen=True)
class Recorded:
    """For the transcript: an entry has joined the history."""

    entry: Entry


@dataclass(frozen=True)
class Moved:
    """For the transcript: the chat is on another branch. `others` is the rest of its tree."""

    entries: Sequence[Entry]
    others: Sequence[Entry]


@dataclass(frozen=True)
class Summarising:
    """For the transcript: a compaction as it stands. `summary` is `None` once it is given up."""

    messages: int
    tokens_before: int
    summary: str | None = ""


ToolEvent = ToolCalled | ToolOutput | ToolFinished
ReplyEvent = TextDelta | ReasoningDelta | TextWasReasoning
PublicEvent = ReplyEvent | ToolEvent | Progress | Notice | Retry | Compacted | SentBack | GoalJudged | Result
TranscriptEvent = Recorded | Moved | Summarising
Event = PublicEvent | TranscriptEvent
Emit = Callable[[Event], None]
