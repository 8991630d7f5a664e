"""The entries of a session's history. Their field names are the stored format: add fields, never rename them."""

import os
import time
from dataclasses import dataclass, field, replace
from typing import Literal

from tuffy_tui.core.messages import ToolCall, ToolResult, ToolSpec, Usage
from tuffy_tui.text.formatting import one_line

Outcome = Literal["completed", "limit", "interrupted", "failed"]
Verdict = Literal["ok", "out_of_memory", "provider", "interrupted", "empty"]


def new_id() -> str:
    return os.urandom(6).hex()


@dataclass(frozen=True)
class Setup:
    """What every request starts with, until the next setup. `system` ends with `situation`: the folder, the date and
    `project`, which is the folder's files and git state when the chat began.
    """

    system: str
    date: str
    tools: tuple[ToolSpec, ...] = ()
    situation: str = ""
    project: str = ""


@dataclass(frozen=True)
class Note:
    """Something that Tuffy tells the model with a message. `kind`: `switch`, `date`, `tools`, `trouble`, `goal`,
    `voice`, `file` (a file that the message names) or `auto` (what Tuffy did after the last reply).
    """

    kind: str
    text: str


@dataclass(frozen=True)
class Prompt:
    """A user's message. Its `kind` is `steer` if it came in mid-turn, and else says why Tuffy wrote it.

    That is `goal`, `continue`, `feedback` (an edit or a check failed), `fresh` (the same, sent without the chat)
    or `nudge` (a reply did not act).
    A `continue` with no text is not sent: the model writes on from the last word of its reply.
    A local model's reply begins with `prefill`.
    """

    text: str
    notes: tuple[Note, ...] = ()
    kind: str = ""
    prefill: str = ""

    @property
    def is_automatic(self) -> bool:
        return self.kind not in ("", "steer")


WRITE_ON = Prompt("", kind="continue")


@dataclass(frozen=True)
class Reply:
    """What a model wrote. One with `calls` is a step of a turn, and one without is its end and has its duration.

    `problem` and `remedy` are for the user: no model is sent them. `model` is the name to show. `origin` says which
    model it was, since `reasoning` and `native` go back to that one alone. `host` is empty for this machine.
    `reasoning_cut` says why Tuffy ended the reasoning, if it did: `asked`, `budget` or `repeating`.
    """

    text: str = ""
    reasoning: str = ""
    model: str = ""
    origin: str = ""
    outcome: Outcome = "completed"
    problem: str = ""
    remedy: str = ""
    usage: Usage = Usage()
    seconds: float = 0.0
    first_token_seconds: float | None = None
    reasoning_seconds: float = 0.0
    tokens_per_second: float | None = None
    calls: tuple[ToolCall, ...] = ()
    native: str = ""
    host: str = ""
    cost_usd: float | None = None
    reasoning_cut: str = ""


@dataclass(frozen=True)
class Switch:
    model: str


@dataclass(frozen=True)
class FileCopy:
    path: str
    text: str


@dataclass(frozen=True)
class Compaction:
    """All that is compacted from here on: the latest of these alone says what the context holds.

    `summary` and `files` stand for every message up to and including the entry `through`, but for pinned ones and
    those `held`: the live request, and the result with the newest image. Results up to `cleared_through` are stubs,
    and so are whole steps up to `trimmed_through`. `previous` is the entry that a revert goes back to.
    `tier` is `clear`, `summarise`, `fallback`, `edit` or `revert`.

    Prompts up to `pictures_through` have lost their pictures. Of the prompt `held_picture`, the last picture stays.
    """

    summary: str
    through: str
    messages: int
    tokens_before: int
    tokens_after: int
    tier: str = "summarise"
    reason: str = ""
    held: tuple[str, ...] = ()
    files: tuple[FileCopy, ...] = ()
    cleared_through: str = ""
    trimmed_through: str = ""
    results_cleared: int = 0
    previous: str = ""
    held_picture: str = ""
    pictures_through: str = ""
    pictures_cleared: int = 0

    def uncounted(self) -> "Compaction":
        """The same state, as the start of another compaction."""
        return replace(self, messages=0, results_cleared=0, pictures_cleared=0)


@dataclass(frozen=True)
class Pinned:
    entry: str
    is_pinned: bool


@dataclass(frozen=True)
class Recalled:
    """Passages from outside the context, and `memories` from other chats, which go along with the entry `prompt`."""

    prompt: str
    passages: tuple[str, ...]
    memories: tuple[str, ...] = ()


@dataclass(frozen=True)
class Probed:
    """A judge was asked whether to compact."""


@dataclass(frozen=True)
class Charge:
    """The tokens of requests that left no reply: a summary, or an attempt that broke off and was made again."""

    usage: Usage
    cost_usd: float | None = None


@dataclass(frozen=True)
class Retried:
    """It starts the branch on which a question is asked again."""


@dataclass(frozen=True)
class Unsigned:
    """`origin` has refused the signed reasoning of its earlier replies, which is sent to it no more."""

    origin: str


@dataclass(frozen=True)
class Unseen:
    """`origin` has refused the images with these digests, which are sent to it no more unless attached again."""

    origin: str
    digests: tuple[str, ...]


@dataclass(frozen=True)
class Think:
    """From here on, reasoning is `on`, `off`, at an effort such as `low`, or at the model's `default`."""

    setting: str


@dataclass(frozen=True)
class Consent:
    """The user has agreed that this chat may go to `host`."""

    host: str


@dataclass(frozen=True)
class Changed:
    """A write to `path`, which is percent-encoded, since a name need not be text. A file tool records it beforehand.

    `before` is the file's bytes, deflated and in base64, or `None` if it is new. `after` is the new bytes' SHA-256.
    `new_folders` counts the folders above it that have to be made. `mode` is the file's, or 0 if that is not known.
    """

    path: str
    before: str | None
    after: str
    new_folders: int = 0
    mode: int = 0


@dataclass(frozen=True)
class Checkpoint:
    """What a command did to the folder. It comes just before that command's result.

    `uncopied` names what changed and cannot be put back. If it `is_partial`, the folder was too large to look through.
    """

    changes: tuple[Changed, ...] = ()
    uncopied: tuple[str, ...] = ()
    is_partial: bool = False


@dataclass(frozen=True)
class Undone:
    """A turn that followed this entry's parent was taken back. `reversals` are the writes that this took."""

    restored: tuple[str, ...] = ()
    reversals: tuple[Changed, ...] = ()
    is_edit: bool = False


@dataclass(frozen=True)
class Stepped:
    """The user came back to this branch."""


@dataclass(frozen=True)
class Cleared:
    """The chat starts afresh, on a branch of its own."""


@dataclass(frozen=True)
class OwnSettings:
    """What this chat runs with, over config.toml, as JSON with the names that config.toml uses."""

    values: str


@dataclass(frozen=True)
class ToolsOff:
    names: tuple[str, ...]


@dataclass(frozen=True)
class Profiled:
    profile: str


@dataclass(frozen=True)
class Goal:
    """With no `criteria`, the goal is cleared."""

    criteria: str


@dataclass(frozen=True)
class Judged:
    verdict: Literal["met", "unmet", "paused"]
    reason: str


@dataclass(frozen=True)
class AutoCall:
    """A tool that Tuffy ran by itself, to apply the code in a reply or to run the check. A note tells the model."""

    call: ToolCall
    result: ToolResult


@dataclass(frozen=True)
class WorkReport:
    """The last line of a task: the files that changed, and how the `check` went after the last change.

    If it `ran_commands`, more may have changed than Tuffy saw.
    """

    changed: tuple[str, ...] = ()
    check: str = ""
    check_passed: bool | None = None
    ran_commands: bool = False


Spoken = Setup | Prompt | Reply | ToolResult | Compaction | Recalled
Choice = Switch | Think | ToolsOff | Profiled | Goal | Consent | Pinned | OwnSettings
Refusal = Unsigned | Unseen
Work = Changed | Checkpoint | AutoCall | WorkReport
Body = Spoken | Choice | Charge | Retried | Refusal | Work | Undone | Cleared | Stepped | Judged | Probed


@dataclass(frozen=True)
class Entry:
    body: Body
    parent: str | None = None
    id: str = field(default_factory=new_id)
    created: float = field(default_factory=time.time)


@dataclass(frozen=True)
class SessionInfo:
    """`titled_by` is `user` or `model`, or empty while the title is only the start of the first message."""

    id: str
    title: str
    folder: str
    model: str
    created: float
    updated: float
    messages: int = 0
    is_pinned: bool = False
    is_archived: bool = False
    titled_by: str = ""


def shown_title(info: SessionInfo) -> str:
    return one_line(info.title) or "Untitled"
