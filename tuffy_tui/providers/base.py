"""What a session needs from a model, wherever it runs."""

from collections.abc import AsyncGenerator
from typing import NamedTuple, Protocol

from tuffy_tui.core.events import Emit
from tuffy_tui.core.messages import Request, StopReason, Usage
from tuffy_tui.core.settings import Preset


class Reading(NamedTuple):
    """The model has read this much of the prompt. Only an adapter that can know sends it."""

    read: int
    total: int
    cached: int


class Piece(NamedTuple):
    """`tokens` counts the whole reply so far."""

    text: str
    is_reasoning: bool
    tokens: int


class Finish(NamedTuple):
    stop: StopReason
    usage: Usage


Chunk = Reading | Piece | Finish


class Provider(Protocol):
    id: str
    name: str
    preset: Preset
    window: int
    is_local: bool

    @property
    def is_ready(self) -> bool: ...

    async def load(self, emit: Emit, outgoing: "Provider | None" = None) -> None:
        """Get ready to answer. `outgoing` is unloaded only if the two do not fit in memory together."""

    async def unload(self) -> None: ...

    async def count(self, request: Request) -> int:
        """The request's size in tokens: exact for a local model, otherwise an estimate."""

    def stream(self, request: Request) -> AsyncGenerator[Chunk, None]:
        """Ends with a `Finish` or raises a `TuffyError`. Closing it stops the model."""

    def memory_bytes(self) -> int | None:
        """What the model holds on this machine. It may read the disk."""
