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
    """A failure in words for the model, which say how to mend the call. `kind` is one word for it."""

    def __init__(self, cause: str, remedy: str = "", kind: str = "failed") -> None:
        super().__init__(cause, remedy)
        self.kind = kind


class Access(NamedTuple):
    """Something that a call is about to do.

    `target` is a path with its links resolved, a command, a program, a URL, a query, an MCP tool's name, `camera`
    or `screen`, or a fact.
    `preview` is what else the user needs to judge it: a unified diff, or an MCP call's arguments.
    """

    kind: Literal["read", "write", "shell", "python", "fetch", "search", "mcp", "capture", "remember"]
    target: str
    preview: str = ""
    is_read_only: bool = False


class Job(NamedTuple):
    """One call's surroundings.

    `room` is the most characters that its result may have, which is less than `max_output` in a small window.
    `permit` returns once the access is allowed, which may take the user a while, and otherwise raises.
    `show` takes live output for the user. `remember` is awaited just before a file is changed, with its bytes before
    (`None` if it is new) and after. `secret_variables` name what no command's environment may hold.
    `has_seen` tells whether the model knows all of a file with those bytes, and blocks.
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
    """`text` and `images` go to the model. `outcome` (such as "212 lines" or "exit 1") and `diff` are for the user.

    `error` is a word for a failure that still has output, such as a command's.
    """

    text: str
    images: tuple[Image, ...] = ()
    outcome: str = ""
    diff: str = ""
    error: str = ""


class Tool(NamedTuple):
    """`run` gets arguments that fit the schema. It runs on the UI's event loop, so it must not block."""

    spec: ToolSpec
    run: Callable[[Arguments, Job], Awaitable[Output]]
    needs_sight: bool = False
