"""Finding files, by name or by what is in them."""

import asyncio

from tuffy_tui.text.formatting import counted
from tuffy_tui.tools.base import Access, Arguments, Job, Output, ToolError
from tuffy_tui.tools.files.access import Place, locate, missing, status_of
from tuffy_tui.tools.files.scanning import Findings, scan


async def list_files(arguments: Arguments, job: Job) -> Output:
    place = await _permitted(arguments, job)
    found = await scan("list", place.path, place.workspace, glob=arguments.get("glob", ""))
    folders = sum(line.endswith("/") for line in found.lines)
    outcome = counted(len(found.lines) - folders, "file") + (f", {counted(folders, 'folder')}" if folders else "")
    return Output(_written(found, "No files.", job.room), outcome=outcome)


async def search_files(arguments: Arguments, job: Job) -> Output:
    if not (pattern := arguments["pattern"]):
        raise ToolError("pattern is empty.", "To find files by name, use list_files.", kind="invalid_arguments")
    place = await _permitted(arguments, job)
    glob, largest, own = arguments.get("glob", ""), job.settings.max_file_size, (*job.paths, job.paths.settings)
    found = await scan("search", place.path, place.workspace, pattern=pattern, glob=glob, largest=largest, own=own)
    count = len(found.lines)
    return Output(_written(found, "No matches.", job.room), outcome=f"{count:,} match{'' if count == 1 else 'es'}")


async def _permitted(arguments: Arguments, job: Job) -> Place:
    place = await locate(arguments.get("path", "."), job)
    await job.permit(Access("read", str(place.path)))
    if await asyncio.to_thread(status_of, place) is None:
        raise await missing(place)
    return place


def _written(found: Findings, nothing: str, room: int) -> str:
    """Notes come first in a text that will lose its end."""
    lines = found.lines or ([] if found.is_timed_out else [nothing])
    notes = [f"[{note}]" for note in found.notes]
    text = "\n".join(lines + notes)
    return text if len(text) <= room else "\n".join(notes + lines)
