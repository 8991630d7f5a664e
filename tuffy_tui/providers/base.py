"""What a session needs from a model, wherever it runs."""

from collections.abc import AsyncGenerator
from dataclasses import replace
from typing import NamedTuple, Protocol, runtime_checkable

from tuffy_tui.config.presets import Preset
from tuffy_tui.core.events import Emit, Notice, Progress, TextWasReasoning
from tuffy_tui.core.messages import Request, StopReason, ToolCall, Usage


class Reading(NamedTuple):
    """The model has read this much of the prompt. Only an adapter that can know sends it."""

    read: int
    total: int
    cached: int


class Looking(NamedTuple):
    """A picture is being encoded, which can take longer than all the rest of the prompt."""


class Piece(NamedTuple):
    """`tokens` counts the whole reply so far."""

    text: str
    is_reasoning: bool
    tokens: int


class Finish(NamedTuple):
    """`cost_usd` is the server's own figure, if it gives one. `reasoning_cut` is as in a `Reply`."""

    stop: StopReason
    usage: Usage
    calls: tuple[ToolCall, ...] = ()
    native: str = ""
    cost_usd: float | None = None
    reasoning_cut: str = ""


class Accepted(NamedTuple):
    """A server has begun on the request, which costs from here on. `usage` is what it has counted, if it has said."""

    usage: Usage | None


class Calling(NamedTuple):
    """A call is being written. `tokens` counts the whole reply so far."""

    tokens: int


Chunk = Accepted | Calling | Reading | Looking | Piece | Finish | Notice | Progress | TextWasReasoning


class Abilities(NamedTuple):
    """`why_no_images` gives a cause and a remedy, where one is known. One that `guesses_images` has not been told.

    `reasons_by_default` is `None` if that is not known, and `efforts` are those that a local model tells apart.
    One that `is_prompted` has no syntax of its own for calls.
    """

    tools: bool = False
    images: bool = False
    switches_reasoning: bool = False
    why_no_images: str = ""
    guesses_images: bool = False
    reasons_by_default: bool | None = None
    efforts: tuple[str, ...] = ()
    is_prompted: bool = False
    cannot_stop_reasoning: bool = False


class Provider(Protocol):
    """`origin` says which model this really is, whatever it is called. `host` is empty for this machine.

    `is_local` means that Tuffy runs the model itself, so that its counts are exact.
    """

    id: str
    name: str
    preset: Preset
    origin: str
    host: str
    window: int
    abilities: Abilities
    is_local: bool
    is_unlisted: bool

    @property
    def neighbours(self) -> list[str]:
        """The names of the models that its server lists."""

    @property
    def is_ready(self) -> bool: ...

    async def load(self, emit: Emit, outgoing: "Provider | None" = None) -> None:
        """Get ready to answer. `outgoing` is unloaded only if the two do not fit in memory together."""

    async def unload(self) -> None: ...

    async def count(self, request: Request) -> int:
        """The request's size in tokens: exact for a local model, otherwise an estimate."""

    def stream(self, request: Request) -> AsyncGenerator[Chunk, None]:
        """Ends with a `Finish` or raises a `TuffyError`. Closing it stops the model."""

    def as_sent(self, request: Request) -> dict[str, object]:
        """The request as JSON, with no key in it."""

    async def preview(self, request: Request) -> str:
        """For the user to read: the prompt that a local model gets, or the JSON that a server does."""

    async def learn_prices(self) -> None:
        """Wait until `cost` knows all that it will."""

    def cost(self, usage: Usage) -> float | None:
        """In US dollars, or `None` if the price is unknown."""

    def memory_bytes(self) -> int | None:
        """What the model holds on this machine. It may read the disk."""


@runtime_checkable
class KeepsCache(Protocol):
    """A provider whose cache is in Tuffy's hands. Reading ahead, and saving that `is_idle`, raise `PreemptedError`."""

    def read_ahead(
        self, request: Request, *, is_idle: bool = False, is_whole: bool = False
    ) -> AsyncGenerator[Reading, None]:
        """Get ready for `request`. Unless its last message `is_whole`, also for one in which that goes on further."""

    async def is_loaded_elsewhere(self) -> bool:
        """Whether another chat has its engine running, so that loading takes no time."""

    async def save(self, *, is_idle: bool = False) -> bool:
        """Write a snapshot of the chat's cache. True if it is all on disk."""


@runtime_checkable
class EndsReasoning(Protocol):
    """A provider that can close a reasoning block in mid-reply. It sees to the budget and to loops itself."""

    def end_reasoning(self) -> None:
        """Have the reply that is streaming go on to its answer."""


def with_defaults(request: Request, preset: Preset) -> Request:
    """Fill in what the request leaves open. An effort switches reasoning on, and the effort `none` off."""
    effort = request.effort or preset.reasoning_effort
    think = next((each for each in (request.think, preset.think) if each is not None), None)
    if effort and think is None:
        think = effort != "none"
    effort = effort if think and effort != "none" else None
    return replace(request, sampling=request.sampling.over(preset.sampling), think=think, effort=effort)
