"""The types for asking the user to approve a tool call."""

from collections.abc import Awaitable, Callable
from typing import Literal, NamedTuple


class Approval(NamedTuple):
    """A request to approve a call. `target` is the full path, command, program, URL or query.

    `preview` is a diff, or an MCP call's arguments. `scope` says what approving for the session or the project would
    cover. If it is empty, either answer approves this call only.
    """

    tool: str
    kind: str
    target: str
    preview: str
    reason: str
    scope: str


class Denial(NamedTuple):
    """A refusal, with a reason for the model."""

    reason: str = ""


Answer = Literal["once", "session", "project"] | bool | Denial
Approve = Callable[[Approval], Awaitable[Answer]]
