"""What goes to a model and what comes back."""

import json
from dataclasses import dataclass, field, fields, replace
from typing import Any, Literal

from tuffy_tui.core.bounds import nests_too_deeply

Role = Literal["system", "user", "assistant", "tool"]
StopReason = Literal[
    "end", "max_tokens", "window", "filtered", "max_cost", "max_tool_rounds", "max_turns", "repeating", "goal_paused"
]


@dataclass(frozen=True)
class Image:
    """`data` is base64, and `size` the bytes that it spells. In a request, every image has its data.

    One with a `digest` is stored without it, and looked up when it is needed. One that `is_captured` from the camera
    or the screen is only ever in memory. A `width` and `height` of 0 are unknown.
    """

    media_type: str = ""
    data: str = field(default="", repr=False)
    digest: str = ""
    width: int = 0
    height: int = 0
    size: int = 0
    is_captured: bool = False


@dataclass(frozen=True)
class ToolSpec:
    """`parameters` is a JSON Schema as text, so that it is sent in the same spelling every time."""

    name: str
    description: str
    parameters: str

    @property
    def schema(self) -> dict[str, Any]:
        return dict(json.loads(self.parameters))


@dataclass(frozen=True)
class ToolCall:
    """`arguments` is the text that the model wrote, which may not be JSON."""

    id: str
    name: str
    arguments: str

    @property
    def parsed(self) -> dict[str, Any] | None:
        """`None` unless the arguments are a JSON object that can be sent on."""
        try:
            value = json.loads(self.arguments.strip() or "{}")
            json.dumps(value, ensure_ascii=False, allow_nan=False).encode()
        except (ValueError, RecursionError):
            return None
        return value if isinstance(value, dict) and not nests_too_deeply(value) else None


@dataclass(frozen=True)
class ToolResult:
    """`error` is empty, or one word for the kind of failure, which `text` then explains.

    `outcome`, `diff` and `seconds` are for the user: no model is sent them.
    """

    call_id: str
    name: str
    text: str
    error: str = ""
    images: tuple[Image, ...] = ()
    outcome: str = ""
    diff: str = ""
    seconds: float = 0.0

    @property
    def as_text(self) -> str:
        """For protocols in which a result cannot be marked as an error."""
        if self.error:
            return json.dumps({"error": {"type": self.error, "message": self.text}}, ensure_ascii=False)
        return self.text or "(no output)"


@dataclass(frozen=True)
class Message:
    """A `tool` message holds one result for each call of the message before it.

    `native` is JSON that only the reply's own adapter reads: signatures, encrypted reasoning, the order of its parts.
    Both it and `reasoning` are empty in a request to any other model.
    """

    role: Role
    text: str = ""
    reasoning: str = ""
    images: tuple[Image, ...] = ()
    calls: tuple[ToolCall, ...] = ()
    results: tuple[ToolResult, ...] = ()
    native: str = ""


# For templates and services that want a reply between results and the user's next message.
NO_REPLY = "[No reply: the user wrote first.]"


@dataclass(frozen=True)
class Sampling:
    """How the next token is picked. `None` leaves the choice to whatever lies beneath."""

    temperature: float | None = None
    top_p: float | None = None
    top_k: int | None = None
    min_p: float | None = None
    repeat_penalty: float | None = None
    presence_penalty: float | None = None
    seed: int | None = None
    max_tokens: int | None = None
    reasoning_budget: int | None = None

    def chosen(self) -> dict[str, float | int]:
        return {each.name: value for each in fields(self) if (value := getattr(self, each.name)) is not None}

    def over(self, beneath: "Sampling") -> "Sampling":
        return replace(beneath, **self.chosen())  # type: ignore[arg-type]


@dataclass(frozen=True)
class Request:
    """`date` is the session's own, so that a template which prints one prints the same one every turn.

    One that `is_aside` must leave the chat's cache as it is. A local model's reply fits the `grammar`, in GBNF,
    and is text unless it `may_call`: the tools then stay in the prompt only for the cache's sake.

    The rest is for local models too. One that `is_background` gives way to any other, and then raises
    `PreemptedError`. `session` says whose snapshots to use. The reply goes on from `written`, which it does not repeat.
    `situation` is the end of the system text, and may be moved behind the tools so that chats share more of a cache.
    `likely_tools` are those that the words of a new message point to. It is `None` for a turn's later steps.
    If it `can_do_without_tools`, a model that calls them unreliably is not shown them.
    The reply begins with `prefill`, unless the model reasons first.
    A reply that `ends_after_code` is stopped behind the first code block with a new definition, or once it is much
    longer than the last message.
    """

    messages: tuple[Message, ...]
    date: str
    sampling: Sampling = Sampling()
    think: bool | None = None
    effort: str | None = None
    tools: tuple[ToolSpec, ...] = ()
    is_aside: bool = False
    grammar: str = ""
    may_call: bool = True
    is_background: bool = False
    session: str = ""
    written: str = ""
    situation: str = ""
    likely_tools: tuple[str, ...] | None = None
    prefill: str = ""
    ends_after_code: bool = False
    can_do_without_tools: bool = False


@dataclass(frozen=True)
class Usage:
    """Token counts. Of `input_tokens`, `cached_tokens` came from a cache and `cache_write_tokens` went into one."""

    input_tokens: int = 0
    cached_tokens: int = 0
    output_tokens: int = 0
    cache_write_tokens: int = 0
    estimated: bool = False

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(
            self.input_tokens + other.input_tokens,
            self.cached_tokens + other.cached_tokens,
            self.output_tokens + other.output_tokens,
            self.cache_write_tokens + other.cache_write_tokens,
            self.estimated or other.estimated,
        )
