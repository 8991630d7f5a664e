"""Resolving the path that a model gives and reading the file, with a `ToolError` for every failure."""

import asyncio
import os
import re
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from tuffy_tui.core.attachments import PICTURE_NAMES
from tuffy_tui.core.paths import abbreviated
from tuffy_tui.text.formatting import encodable, one_line
from tuffy_tui.tools.base import ToolContext, ToolError
from tuffy_tui.tools.files.scanning import scan


class ResolvedPath(NamedTuple):
    """A path and its workspace, with links resolved. `name` is the form shown to the model and the user."""

    path: Path
    name: str
    workspace: Path


async def locate(written: str, job: ToolContext) -> ResolvedPath:
    return await asyncio.to_thread(_locate, written, job.folder)


def _locate(written: str, folder: Path) -> ResolvedPath:
    path = Path(written)
    with suppress(RuntimeError, ValueError):  # With no such user, `~name` is a plain name.
        path = path.expanduser()
    with suppress(OSError, RuntimeError, ValueError):
        path, workspace = (folder / path).resolve(), folder.resolve()
        if path.resolve() == path:  # Links that come after a loop of them are left unresolved.
            name = str(path.relative_to(workspace)) if path.is_relative_to(workspace) else abbreviated(path)
            return ResolvedPath(path, encodable(name), workspace)
    raise ToolError(f"{one_line(written, 80)!r} is not a usable path.", kind="invalid_arguments")


@contextmanager
def os_errors_explained(target: ResolvedPath, verb: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise ToolError(f"Cannot {verb} {one_line(target.name)}: {error.strerror or error}.") from error


def changed_error(target: ResolvedPath) -> ToolError:
    return ToolError(f"{target.name} changed meanwhile, so nothing was done.", "Read it again.", kind="changed")


def stat_of(target: ResolvedPath) -> os.stat_result | None:
    """Stat the path, or return `None` if it does not exist. Raises if a link has since appeared in it. Blocks."""
    with os_errors_explained(target, "read"):
        if os.path.realpath(target.path) != str(target.path):
            raise changed_error(target)
        try:
            return target.path.stat()
        except (FileNotFoundError, NotADirectoryError):
            return None


def read_bytes(target: ResolvedPath, limit: int | None) -> bytes | None:
    """A file's bytes, or `None` if it is missing. Blocks. A device or pipe is never opened, as that is not safe."""
    if (status := stat_of(target)) is None:
        return None
    if stat.S_ISDIR(status.st_mode):
        raise ToolError(f"{target.name} is a folder.", "Name a file; list_files shows them.", kind="not_a_file")
    if not stat.S_ISREG(status.st_mode):
        raise ToolError(f"{target.name} is a device, pipe or socket, not a file.", kind="not_a_file")
    with os_errors_explained(target, "read"), target.path.open("rb") as file:
        if limit is None:
            return file.read()
        # Some files claim no size, and others grow.
        if status.st_size <= limit and len(data := file.read(limit + 1)) <= limit:
            return data
    cause = f"{target.name} is over the limit of {limit:,} bytes (max_file_size)."
    raise ToolError(cause, "Use a shell command on a part of it.", kind="too_large")


def not_text_error(target: ResolvedPath) -> ToolError:
    if re.search(PICTURE_NAMES, target.name):
        return ToolError(f"{target.name} is a picture, not text.", "If you have view_image, that shows it.", "binary")
    return ToolError(f"{target.name} is a binary file, not text.", kind="binary")


async def not_found_error(target: ResolvedPath) -> ToolError:
    """A "does not exist" error. It suggests names only in the workspace, since other folders may not be listed."""
    near = []
    if target.path.is_relative_to(target.workspace):
        near = (await scan("near", target.workspace, target.workspace, pattern=target.name)).lines
    remedy = f"Did you mean {' or '.join(near)}?" if near else "list_files shows what does."
    return ToolError(f"{target.name} does not exist.", remedy, kind="not_found")
