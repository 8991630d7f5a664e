"""The tools on offer, and running a call to one."""

from collections.abc import Iterable

from tuffy_tui.core.errors import TuffyError
from tuffy_tui.core.messages import ToolCall, ToolResult, ToolSpec
from tuffy_tui.core.text import encodable
from tuffy_tui.tools.base import Tool


class Toolbox:
    def __init__(self, tools: Iterable[Tool] = ()) -> None:
        self._tools = {tool.spec.name: tool for tool in tools}

    @property
    def specs(self) -> tuple[ToolSpec, ...]:
        return tuple(tool.spec for tool in self._tools.values())

    async def run(self, call: ToolCall) -> ToolResult:
        tool, arguments = self._tools.get(call.name), call.parsed
        if tool is None:
            known = f"The tools are {', '.join(self._tools)}." if self._tools else "Answer without tools."
            return ToolResult(call.id, call.name, f"There is no such tool. {known}", "unknown_tool")
        if arguments is None:
            return ToolResult(call.id, call.name, "The arguments must be one JSON object.", "invalid_arguments")
        try:
            output = await tool.run(arguments, None)  # type: ignore[arg-type]
        except TuffyError as error:
            return ToolResult(call.id, call.name, encodable(str(error)), "failed")
        return ToolResult(call.id, call.name, encodable(output.text), images=output.images)
