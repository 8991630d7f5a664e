"""Looking through folders in a child process.

A regex, a glob or a line of `.gitignore` can backtrack for ever, and in a thread it would hold the interpreter's lock.
"""

import asyncio
import json
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Literal, NamedTuple

from tuffy_tui.text.formatting import encodable, one_line
from tuffy_tui.tools.base import ToolError

_SECONDS = {"list": 20.0, "search": 20.0, "near": 3.0}


class Findings(NamedTuple):
    lines: list[str]
    notes: list[str]
    is_timed_out: bool


async def scan(
    task: Literal["list", "search", "near"],
    root: Path,
    workspace: Path,
    *,
    pattern: str = "",
    glob: str = "",
    largest: int = 0,
    own: Sequence[Path] = (),
) -> Findings:
    """`own` are Tuffy's files and folders, which a search leaves out."""
    request = json.dumps([task, _SECONDS[task], str(root), str(workspace), pattern, glob, largest, list(map(str, own))])
    command, pipe = (sys.executable, "-m", "tuffy_tui.tools.files.scanner"), asyncio.subprocess.PIPE
    # Python imports from where it starts, which must be our own folder and never the workspace.
    child = await asyncio.create_subprocess_exec(
        *command, stdin=pipe, stdout=pipe, stderr=pipe, cwd=Path(__file__).parents[3]
    )
    try:
        output, complaint = await child.communicate(request.encode())
    finally:
        if child.returncode is None:
            with suppress(ProcessLookupError):
                child.kill()
            await child.wait()
    found: dict[str, list[str]] = {"line": [], "note": [], "error": []}
    for row in output.split(b"\n")[:-1]:
        kind, text = json.loads(row)
        found[kind].append(encodable(text))
    if found["error"]:
        raise ToolError(found["error"][0])
    if is_timed_out := b"Timeout (" in complaint:
        found["note"].append(f"Stopped after {_SECONDS[task]:g} seconds. Use a simpler pattern or a narrower path.")
    elif child.returncode:
        last_words = complaint.decode(errors="replace").strip().rpartition("\n")[2]
        raise ToolError(f"Looking through the files failed: {one_line(last_words) or child.returncode}.")
    return Findings(found["line"], found["note"], is_timed_out)
