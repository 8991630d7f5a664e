"""What a tool is, and what it is given while it runs."""

from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Any, Literal, NamedTuple

from tuffy_tui.config.sections import ToolSettings
from tuffy_tui.core.errors import TuffyError
from tuffy_tui.core.messages import Image, ToolSpec
from tuffy_tui.core.paths import Paths

Arguments = dict[str, Any]


class ToolError(TuffyError):
    """A failed call, worded so that the model can correct it. `kind` is a one-word category."""

    def __init__(self, cause: str, remedy: str = "", kind: str = "failed") -> None:
        super().__init__(cause, remedy)
        self.kind = kind


class Access(NamedTuple):
    """An action that a call needs permission for.

    `target` is a resolved path, a command, Python code, a URL, a query, an MCP tool's name, `camera`, `screen` or a
    fact. `preview` is what else the user needs to judge it: a unified diff, or an MCP call's arguments.
    """

    kind: Literal["read", "write", "shell", "python", "fetch", "search", "mcp", "capture", "remember"]
    target: str
    preview: str = ""
    is_read_only: bool = False


class ToolContext(NamedTuple):
    """The context of one tool call.

    `room` is the most characters that the result may have, which is less than `max_output` in a small context window.
    `permit` returns once an access is allowed, which may mean waiting for the user, and raises if it is denied. `show`
    sends live output to the user. `remember` is awaited just before a file changes, with its old bytes (`None` if it is
    new) and its new ones. `secret_variables` are removed from every command's environment. `has_seen` says whether the
    model has seen all of a file with these bytes, and blocks.
    """

    folder: Path
    paths: Paths
    settings: ToolSettings
    room: int
    permit: Callable[[Access], Awaitable[None]]
    show: Callable[[str], None]
    remember: Callable[[Path, bytes | None, bytes], Awaitable[None]]
    secret_variables: frozenset[str]
    has_seen: Callable[[Path, bytes], bool]
    session: str


class Output(NamedTuple):
    """A tool's result. `text` and `images` are for the model; `outcome` ("212 lines") and `diff` are for the user.

    `error` is a one-word category for a failure that still has output, such as a command's.
    """

    text: str
    images: tuple[Image, ...] = ()
    outcome: str = ""
    diff: str = ""
    error: str = ""


class Tool(NamedTuple):
    """A tool's spec and function. `run` gets validated arguments, and must not block the event loop."""

    spec: ToolSpec
    run: Callable[[Arguments, ToolContext], Awaitable[Output]]
    needs_vision: bool = False
