"""The tools that Tuffy comes with. Each is imported when it is first called."""

import asyncio
from functools import partial
from importlib import import_module
from typing import TYPE_CHECKING

from tuffy_tui.core.vision_settings import VisionSettings
from tuffy_tui.tools.base import Arguments, Job, Output, Tool
from tuffy_tui.tools.specs import CAPTURE_IMAGE, DEFAULT_SPECS, VIEW_IMAGE

if TYPE_CHECKING:
    from tuffy_tui.providers.base import Provider

_HOMES = {
    "read_file": "files.read",
    "write_file": "files.write",
    "edit_file": "files.write",
    "list_files": "files.find",
    "search_files": "files.find",
    "run_shell": "shell.run",
    "run_python": "shell.run",
    "web_search": "web.search",
    "fetch_url": "web.fetch",
    "get_time": "clock",
    "system_stats": "system",
}


def builtin_tools() -> list[Tool]:
    def lazy(name: str) -> Tool:
        async def run(arguments: Arguments, job: Job) -> Output:
            module = await asyncio.to_thread(import_module, f"{__package__}.{_HOMES[name]}")
            output: Output = await getattr(module, name)(arguments, job)
            return output

        return Tool(next(spec for spec in DEFAULT_SPECS if spec.name == name), run)

    return [lazy(spec.name) for spec in DEFAULT_SPECS]


def sight_tools(settings: VisionSettings) -> list[Tool]:
    async def run(name: str, arguments: Arguments, job: Job) -> Output:
        module = await asyncio.to_thread(import_module, f"{__package__}.pictures.tools")
        output: Output = await getattr(module, name)(arguments, job, settings)
        return output

    return [Tool(spec, partial(run, spec.name), needs_sight=True) for spec in (VIEW_IMAGE, CAPTURE_IMAGE)]


def can_use(provider: "Provider", tool: Tool) -> bool:
    return not tool.needs_sight or (provider.abilities.images and not provider.abilities.guesses_images)
