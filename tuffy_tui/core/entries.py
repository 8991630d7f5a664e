"""The entries of a session's history. Their field names are the stored format: add fields, never rename them."""

import os
import time
from dataclasses import dataclass, field
from typing import Literal

from tuffy_tui.core.messages import Usage

Outcome = Literal["completed", "limit", "interrupted", "failed"]
Verdict = Literal["ok", "out_of_memory", "provider", "interrupted", "empty"]


def new_id() -> str:
    return os.urandom(6).hex()


@dataclass(frozen=True)
class Setup:
    """What every request starts with, until the next setup."""

    system: str
    date: str


@dataclass(frozen=True)
class Note:
    """Something that Tuffy tells the model along with a message. `kind` is `switch` or `date`."""

    kind: str
    text: str


@dataclass(frozen=True)
class Prompt:
    """A user's message."""

    text: str
    notes: tuple[Note, ...] = ()


@dataclass(frozen=True)
class Reply:
    """A turn's end. `problem` and `remedy` are for the user: no model is sent them.

    `model` is the name to show. `origin` says which model it was, since reasoning goes back to that one alone.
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


@dataclass(frozen=True)
class Switch:
    model: str


@dataclass(frozen=True)
class Compaction:
    """From here on, `summary` stands for every message up to and including the entry `through`."""

    summary: str
    through: str
    messages: int
    tokens_before: int
    tokens_after: int
    tier: str = "summarise"


Body = Setup | Prompt | Reply | Switch | Compaction


@dataclass(frozen=True)
class Entry:
    body: Body
    parent: str | None = None
    id: str = field(default_factory=new_id)
    created: float = field(default_factory=time.time)


@dataclass(frozen=True)
class SessionInfo:
    id: str
    title: str
    folder: str
    model: str
    created: float
    updated: float
    messages: int = 0
