"""From a path as a model spells it to a file's bytes, with every failure in words."""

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
from tuffy_tui.tools.base import Job, ToolError
from tuffy_tui.tools.files.scanning import scan


class Place(NamedTuple):
    """`path` and `workspace` have their links resolved. `name` is what the model and the user are shown."""

    path: Path
    name: str
    workspace: Path


async def locate(spelled: str, job: Job) -> Place:
    return await asyncio.to_thread(_locate, spelled, job.folder)


def _locate(spelled: str, folder: Path) -> Place:
    path = Path(spelled)
    with suppress(RuntimeError, ValueError):  # With no such user, `~name` is a plain name.
        path = path.expanduser()
    with suppress(OSError, RuntimeError, ValueError):
        path, workspace = (folder / path).resolve(), folder.resolve()
        if path.resolve() == path:  # Links that come after a loop of them are left unresolved.
            name = str(path.relative_to(workspace)) if path.is_relative_to(workspace) else abbreviated(path)
            return Place(path, encodable(name), workspace)
    raise ToolError(f"{one_line(spelled, 80)!r} is not a usable path.", kind="invalid_arguments")


@contextmanager
def explained(place: Place, verb: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise ToolError(f"Cannot {verb} {one_line(place.name)}: {error.strerror or error}.") from error


def changed(place: Place) -> ToolError:
    return ToolError(f"{place.name} changed meanwhile, so nothing was done.", "Read it again.", kind="changed")


def status_of(place: Place) -> os.stat_result | None:
    """This blocks. It gives `None` if nothing is there, and refuses a link that has appeared on the way there."""
    with explained(place, "read"):
        if os.path.realpath(place.path) != str(place.path):
            raise changed(place)
        try:
            return place.path.stat()
        except (FileNotFoundError, NotADirectoryError):
            return None


def contents(place: Place, limit: int | None) -> bytes | None:
    """This blocks. A device or a pipe is never opened, as that alone can hang or have effects."""
    if (status := status_of(place)) is None:
        return None
    if stat.S_ISDIR(status.st_mode):
        raise ToolError(f"{place.name} is a folder.", "Name a file; list_files shows them.", kind="not_a_file")
    if not stat.S_ISREG(status.st_mode):
        raise ToolError(f"{place.name} is a device, pipe or socket, not a file.", kind="not_a_file")
    with explained(place, "read"), place.path.open("rb") as file:
        if limit is None:
            return file.read()
        # Some files claim no size, and others grow.
        if status.st_size <= limit and len(data := file.read(limit + 1)) <= limit:
            return data
    cause = f"{place.name} is over the limit of {limit:,} bytes (max_file_size)."
    raise ToolError(cause, "Use a shell command on a part of it.", kind="too_large")


def not_text(place: Place) -> ToolError:
    if re.search(PICTURE_NAMES, place.name):
        return ToolError(f"{place.name} is a picture, not text.", "If you have view_image, that shows it.", "binary")
    return ToolError(f"{place.name} is a binary file, not text.", kind="binary")


async def missing(place: Place) -> ToolError:
    """Near names come from the workspace alone: leave to read one file elsewhere is no leave to list its folder."""
    near = []
    if place.path.is_relative_to(place.workspace):
        near = (await scan("near", place.workspace, place.workspace, pattern=place.name)).lines
    remedy = f"Did you mean {' or '.join(near)}?" if near else "list_files shows what does."
    return ToolError(f"{place.name} does not exist.", remedy, kind="not_found")
