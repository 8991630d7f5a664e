"""Asking the user whether a tool may do something."""

from collections.abc import Awaitable, Callable
from typing import Literal, NamedTuple


class Approval(NamedTuple):
    """`target` is the whole path, command, program, URL or query, and `preview` a diff or an MCP call's arguments.

    `scope` says what a yes for the session or the project would cover. If it is empty, either counts as once.
    """

    tool: str
    kind: str
    target: str
    preview: str
    reason: str
    scope: str


class Denial(NamedTuple):
    """A no, with a reason for the model."""

    reason: str = ""


Answer = Literal["once", "session", "project"] | bool | Denial
Approve = Callable[[Approval], Awaitable[Answer]]
