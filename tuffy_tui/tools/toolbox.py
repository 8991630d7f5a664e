"""A set of tools, and running a call to one. Whatever goes wrong becomes a result that the model can act on."""

import asyncio
import time
from collections.abc import Iterable

from tuffy_tui.config.settings import suggestion
from tuffy_tui.core.crashes import report_bug
from tuffy_tui.core.errors import TuffyError
from tuffy_tui.core.messages import ToolCall, ToolResult
from tuffy_tui.core.pictures import with_digest
from tuffy_tui.text.formatting import encodable
from tuffy_tui.tools.base import Arguments, Output, Tool, ToolContext, ToolError
from tuffy_tui.tools.paging import fitted

_TOOLS_KEEPING_END = ("run_shell", "run_python")


class Toolbox:
    def __init__(self, tools: Iterable[Tool] = ()) -> None:
        self.tools = {tool.spec.name: tool for tool in tools}

    async def run(self, call: ToolCall, job: ToolContext) -> ToolResult:
        started = time.monotonic()
        try:
            tool = self._tool(call.name)
            output = await tool.run(await asyncio.to_thread(_checked, tool, call), job)
        except ToolError as error:
            output = Output(str(error), error=error.kind)
        except Exception as error:  # noqa: BLE001 - One call's bug must not end a long task.
            explained = (
                error if isinstance(error, TuffyError) else await asyncio.to_thread(report_bug, error, job.paths)
            )
            output = Output(str(explained), error="failed")
        text = encodable(output.text)
        if len(text) > job.room:
            text = await asyncio.to_thread(fitted, text, job, keep_end=call.name in _TOOLS_KEEPING_END)
        images = await asyncio.to_thread(lambda: tuple(map(with_digest, output.images))) if output.images else ()
        seconds = round(time.monotonic() - started, 3)
        shown = encodable(output.outcome), encodable(output.diff)
        return ToolResult(call.id, call.name, text, output.error, images, *shown, seconds)

    def _tool(self, name: str) -> Tool:
        if name not in self.tools:
            names = list(self.tools)
            known = f"The tools are {', '.join(names[:30])}." if names else "Answer without tools."
            raise ToolError("There is no such tool.", suggestion(name, names) or known, "unknown_tool")
        return self.tools[name]


def _checked(tool: Tool, call: ToolCall) -> Arguments:
    from tuffy_tui.tools.arguments import checked  # jsonschema is slow to load.

    if (arguments := call.parsed) is None:
        raise ToolError("The arguments are not one whole JSON object.", "Write the call again.", "invalid_arguments")
    return checked(tool.spec, arguments)
