"""The `list_files` and `search_files` tools."""

import asyncio

from tuffy_tui.text.formatting import counted
from tuffy_tui.tools.base import Access, Arguments, Output, ToolContext, ToolError
from tuffy_tui.tools.files.access import ResolvedPath, locate, not_found_error, stat_of
from tuffy_tui.tools.files.scanning import Findings, scan


async def list_files(arguments: Arguments, job: ToolContext) -> Output:
    target = await _permitted(arguments, job)
    found = await scan("list", target.path, target.workspace, glob=arguments.get("glob", ""))
    folders = sum(line.endswith("/") for line in found.lines)
    outcome = counted(len(found.lines) - folders, "file") + (f", {counted(folders, 'folder')}" if folders else "")
    return Output(_formatted(found, "No files.", job.room), outcome=outcome)


async def search_files(arguments: Arguments, job: ToolContext) -> Output:
    if not (pattern := arguments["pattern"]):
        raise ToolError("pattern is empty.", "To find files by name, use list_files.", kind="invalid_arguments")
    target = await _permitted(arguments, job)
    glob, largest, own = arguments.get("glob", ""), job.settings.max_file_size, (*job.paths, job.paths.settings)
    found = await scan("search", target.path, target.workspace, pattern=pattern, glob=glob, largest=largest, own=own)
    count = len(found.lines)
    return Output(_formatted(found, "No matches.", job.room), outcome=f"{count:,} match{'' if count == 1 else 'es'}")


async def _permitted(arguments: Arguments, job: ToolContext) -> ResolvedPath:
    target = await locate(arguments.get("path", "."), job)
    await job.permit(Access("read", str(target.path)))
    if await asyncio.to_thread(stat_of, target) is None:
        raise await not_found_error(target)
    return target


def _formatted(found: Findings, if_empty: str, room: int) -> str:
    """Format the findings. If the text will be truncated, the notes go first so that they survive."""
    lines = found.lines or ([] if found.is_timed_out else [if_empty])
    notes = [f"[{note}]" for note in found.notes]
    text = "\n".join(lines + notes)
    return text if len(text) <= room else "\n".join(notes + lines)
