"""The entries of a session's history. Their class and field names are the stored format: never rename them."""

import os
import time
from dataclasses import field, replace
from typing import Literal

from tuffy_tui.core.attachments import with_stubs
from tuffy_tui.core.frozen import frozen
from tuffy_tui.core.messages import ToolCall, ToolResult, ToolSpec, Usage
from tuffy_tui.core.passages import Passage, Source

Outcome = Literal["completed", "limit", "interrupted", "failed"]
Verdict = Literal["ok", "out_of_memory", "provider", "interrupted", "empty"]
PathKind = Literal["file", "link", "folder"]


def new_id() -> str:
    return os.urandom(6).hex()


@frozen
class Setup:
    """The system prompt and tools of every request, until the next setup.

    `system` ends with `situation`: the folder, the date and `project`, the files and git state when the chat began.
    """

    system: str
    date: str
    tools: tuple[ToolSpec, ...] = ()
    situation: str = ""
    project: str = ""


@frozen
class Note:
    """Text that Tuffy adds to a message for the model. `kind` is `switch`, `date`, `tools`, `trouble`, `goal`,
    `voice`, `schema`, `file` (a file that the message names) or `auto` (what Tuffy did after the last reply).
    """

    kind: str
    text: str


@frozen
class Prompt:
    """A message to the model. `kind` is empty for the user's, or `steer` if they sent it during a turn.

    Any other kind says why Tuffy wrote it: `goal`, `continue`, `feedback` (an edit or a check failed), `fresh` (the
    same, sent without the chat), `nudge` (a reply did not act) or `schema` (the answer has to be JSON).
    A `continue` with no text is not sent: the model continues from the last word of its reply.
    A local model's reply begins with `prefill`. `indexed` are the positions of attachments that are too long to send.
    """

    text: str
    notes: tuple[Note, ...] = ()
    kind: str = ""
    prefill: str = ""
    indexed: tuple[int, ...] = ()

    @property
    def sent_text(self) -> str:
        """The text as the model gets it."""
        return with_stubs(self.text, self.indexed) if self.indexed else self.text

    @property
    def is_automatic(self) -> bool:
        return self.kind not in ("", "steer")


CONTINUE_REPLY = Prompt("", kind="continue")


@frozen
class Edit:
    """Words that the user put into a reply, `at` an offset in its text or its reasoning. A deletion has no `text`."""

    text: str
    at: int = 0
    is_in_reasoning: bool = False


@frozen
class Reply:
    """A model's reply. One with `calls` is a step of a turn. One without ends the turn, and has its duration.

    `problem` and `remedy` are for the user, and are never sent. `model` is the name to show. `origin` identifies the
    model, since `reasoning` and `native` are sent back only to that one. `host` is empty for this machine.
    `reasoning_cut` says why Tuffy ended the reasoning, if it did: `asked`, `budget` or `repeating`.
    One that `is_spare` is only an alternative: a failed attempt, or an unfinished answer in a comparison.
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
    is_spare: bool = False
    edits: tuple[Edit, ...] = ()


@frozen
class Switch:
    """The chat changed to another model."""

    model: str


@frozen
class FileCopy:
    path: str
    text: str


@frozen
class Compaction:
    """The whole state of compaction. Only the latest one on a branch decides what the context holds.

    `summary` and `files` replace every message up to and including the entry `through`, except pinned ones and those
    `held`: the current request, and the result with the newest image. Results up to `cleared_through` are stubs, and so
    are whole steps up to `trimmed_through`. `previous` is the entry that a revert goes back to.
    `tier` is `clear`, `summarise`, `fallback`, `edit` or `revert`.

    Prompts up to `pictures_through` have lost their pictures, except the last picture of the prompt `held_picture`.
    Those up to `passages_through` have lost their passages of documents.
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
    passages_through: str = ""
    passages_cleared: int = 0

    def uncounted(self) -> "Compaction":
        """A copy with its counts at zero, to start the next compaction from."""
        return replace(self, messages=0, results_cleared=0, pictures_cleared=0, passages_cleared=0)


@frozen
class Pinned:
    entry: str
    is_pinned: bool


@frozen
class Recalled:
    """What is sent with the entry `prompt`: `passages` that have left the context, and `memories` of other chats."""

    prompt: str
    passages: tuple[str, ...]
    memories: tuple[str, ...] = ()


@frozen
class Attached:
    """From here on, each message brings passages of the set of documents `key`, or no longer does.

    One that `is_a_choice` comes from `/docs` and not from a message, and so outlasts a move to another branch.
    """

    key: str
    name: str
    is_attached: bool = True
    is_a_choice: bool = False


@frozen
class Retrieved:
    """The passages of documents that are sent with the entry `prompt`, or with no `prompt` in a tool's result.

    `remarks` tell the model and the user what else they should know, such as that nothing matched.
    `highest` is the highest number that a passage has had on this branch. A retry can add another for the same
    `prompt`, which replaces the earlier one.
    """

    prompt: str
    passages: tuple[Passage, ...] = ()
    remarks: tuple[str, ...] = ()
    highest: int = 0
    is_unasked: bool = False


@frozen
class Cited:
    """What the answer before it made of its passages. Their text is left out, since `Retrieved` has it."""

    sources: tuple[Source, ...]


@frozen
class Probed:
    """The compaction judge was asked whether to compact."""


@frozen
class Charge:
    """The usage of requests that left no reply: a summary, or an attempt that failed and was retried."""

    usage: Usage
    cost_usd: float | None = None


@frozen
class Retried:
    """Starts the branch on which a prompt is retried."""


@frozen
class Unsigned:
    """The model `origin` refused the signed reasoning of its earlier replies, so that is no longer sent."""

    origin: str


@frozen
class Unseen:
    """The model `origin` refused the images with these digests, so they are not sent unless attached again."""

    origin: str
    digests: tuple[str, ...]


@frozen
class Think:
    """From here on, reasoning is `on`, `off`, at an effort such as `low`, or at the model's `default`."""

    setting: str


@frozen
class Consent:
    """The user has agreed that this chat may go to `host`."""

    host: str


@frozen
class Changed:
    """A write to a file, for undo. A file tool records it before writing.

    `path` is percent-encoded, since a name need not be valid text. `before` is the old bytes, deflated and in base64,
    or `None` for a new file. `after` is the SHA-256 of the new bytes. `new_folders` counts the parent folders that have
    to be created. `mode` and `kind` are the old ones, and a mode of 0 is unknown. A link's bytes are its target.
    If it `is_doubtful`, it happened while a command ran, but may have been the user's own edit.
    """

    path: str
    before: str | None
    after: str
    new_folders: int = 0
    mode: int = 0
    new_mode: int = 0
    kind: PathKind = "file"
    new_kind: PathKind = "file"
    is_doubtful: bool = False


@frozen
class Checkpoint:
    """What a command changed in the folder, for undo. It comes before that command's result, or its message.

    `uncopied` names what changed and cannot be restored. If it `is_partial`, the folder was too large to scan.

    One that `is_start` is saved before the command runs, so that a crash shows. Its `uncovered` names what the command
    may change unnoticed.
    """

    changes: tuple[Changed, ...] = ()
    uncopied: tuple[str, ...] = ()
    is_partial: bool = False
    is_start: bool = False
    uncovered: tuple[str, ...] = ()


@frozen
class Undone:
    """The turn after this entry's parent was undone. `reversals` are the writes that undoing it made."""

    restored: tuple[str, ...] = ()
    reversals: tuple[Changed, ...] = ()
    is_edit: bool = False


@frozen
class Stepped:
    """The user switched back to this branch."""


@frozen
class Cleared:
    """The chat starts afresh, on a branch of its own."""


@frozen
class OwnSettings:
    """This chat's overrides of config.toml, as JSON with the same names."""

    values: str


@frozen
class ToolsOff:
    names: tuple[str, ...]


@frozen
class Profiled:
    profile: str


@frozen
class Goal:
    """Sets the chat's goal, or clears it if `criteria` is empty."""

    criteria: str


@frozen
class Judged:
    verdict: Literal["met", "unmet", "paused"]
    reason: str


@frozen
class AutoCall:
    """A tool that Tuffy ran by itself, to apply the code in a reply or to run the check. A note tells the model."""

    call: ToolCall
    result: ToolResult


@frozen
class WorkReport:
    """The summary of a task: the files that changed, and how the `check` went after the last change.

    If it `ran_commands`, more may have changed than Tuffy saw.
    """

    changed: tuple[str, ...] = ()
    check: str = ""
    check_passed: bool | None = None
    ran_commands: bool = False


ContextBody = Setup | Prompt | Reply | ToolResult | Compaction | Recalled
Choice = Switch | Think | ToolsOff | Profiled | Goal | Consent | Pinned | OwnSettings
Refusal = Unsigned | Unseen
Work = Changed | Checkpoint | AutoCall | WorkReport
Documents = Attached | Retrieved | Cited
Move = Retried | Undone | Cleared | Stepped
Body = ContextBody | Choice | Charge | Move | Refusal | Work | Documents | Judged | Probed


@frozen
class Entry:
    body: Body
    parent: str | None = None
    id: str = field(default_factory=new_id)
    created: float = field(default_factory=time.time)
