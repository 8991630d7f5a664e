"""The tools that Tuffy comes with. Each is imported when it is first called."""

import asyncio
from importlib import import_module

from tuffy_tui.config.sections import VisionSettings
from tuffy_tui.core.messages import ToolSpec
from tuffy_tui.core.tool_table import BUILT_IN, SPECS
from tuffy_tui.tools.base import Arguments, Output, Tool, ToolContext


def lazy_tool(spec: ToolSpec, module: str, *first: object) -> Tool:
    """A tool that imports `module` when called, and runs its function of that name as `f(*first, arguments, job)`."""

    async def run(arguments: Arguments, job: ToolContext) -> Output:
        function = getattr(await asyncio.to_thread(import_module, module), spec.name)
        output: Output = await function(*first, arguments, job)
        return output

    return Tool(spec, run)


def builtin_tools() -> list[Tool]:
    return [lazy_tool(row.spec, f"{__package__}.{row.home}") for row in BUILT_IN.values() if row.home]


def vision_tools(settings: VisionSettings) -> list[Tool]:
    home = f"{__package__}.pictures.tools"
    tools = (lazy_tool(SPECS[name], home, settings) for name in ("view_image", "capture_image"))
    return [tool._replace(needs_vision=True) for tool in tools]
