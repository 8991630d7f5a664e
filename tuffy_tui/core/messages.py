"""What goes to a model and what comes back."""

from dataclasses import dataclass, fields, replace
from typing import Literal

Role = Literal["system", "user", "assistant"]
StopReason = Literal["end", "max_tokens", "window"]


@dataclass(frozen=True)
class Message:
    role: Role
    text: str
    reasoning: str = ""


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

    def chosen(self) -> dict[str, float | int]:
        return {field.name: value for field in fields(self) if (value := getattr(self, field.name)) is not None}

    def over(self, beneath: "Sampling") -> "Sampling":
        return replace(beneath, **self.chosen())  # type: ignore[arg-type]


@dataclass(frozen=True)
class Request:
    """`date` is the session's own, so that a template which prints one prints the same one every turn."""

    messages: tuple[Message, ...]
    date: str
    sampling: Sampling = Sampling()
    think: bool | None = None


@dataclass(frozen=True)
class Usage:
    """Token counts. `cached_tokens` is the part of `input_tokens` that was not read again."""

    input_tokens: int = 0
    cached_tokens: int = 0
    output_tokens: int = 0
    estimated: bool = False

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(
            self.input_tokens + other.input_tokens,
            self.cached_tokens + other.cached_tokens,
            self.output_tokens + other.output_tokens,
            self.estimated or other.estimated,
        )
