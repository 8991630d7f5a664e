"""The `remember` and `recall` tools, which work on a chat and not on its folder."""

from tuffy_tui.agent.journal import Journal
from tuffy_tui.agent.runtime import Runtime
from tuffy_tui.context.archive import RECALL
from tuffy_tui.core.tool_table import SPECS, spec
from tuffy_tui.tools.base import Tool
from tuffy_tui.tools.builtin import lazy_tool

_RECALL_THIS_CHAT = spec(RECALL, "Search the older part of this chat, which you no longer see.", query="string")


def memory_tools(runtime: Runtime, journal: Journal) -> list[Tool]:
    homes = [(_RECALL_THIS_CHAT, "recall")]
    if runtime.has_memory:
        homes = [(SPECS["remember"], "remembering"), (SPECS[RECALL], "recall")]
    return [lazy_tool(each, f"{__package__}.{home}", runtime, journal) for each, home in homes]
