"""When there are too many tools for a window, the model gets an index of them, and loads those that it needs."""

import re
from collections.abc import Iterable, Sequence

from tuffy_tui.core import tool_table
from tuffy_tui.core.messages import ToolSpec
from tuffy_tui.text.formatting import one_line
from tuffy_tui.tools.base import Arguments, Output, Tool, ToolContext, ToolError

LOAD_TOOLS = "load_tools"
SMALLEST_WINDOW = 2048
_MOST_TOKENS, _MOST_TOOLS, _MOST_AT_ONCE = 12_000, 100, 5
_CHARACTERS_PER_TOKEN = 4


def _size(spec: ToolSpec) -> int:
    return len(spec.name) + len(spec.description) + len(spec.parameters)


def _room(window: int) -> int:
    return min(window // 4, _MOST_TOKENS) * _CHARACTERS_PER_TOKEN


def tools_to_send(tools: Sequence[Tool], loaded: Sequence[str], window: int) -> list[Tool]:
    """The tools to send: all if they fit in a quarter of the window, and otherwise some plus `load_tools`.

    `loaded` are the names that the model has asked for, newest first.
    """
    room = _room(window)
    if sum(_size(tool.spec) for tool in tools) <= room and len(tools) <= _MOST_TOOLS:
        return list(tools)
    # Only MCP tools have "__" in their names. Built-in ones are small and widely useful, so they need no loading.
    by_name = {tool.spec.name: tool for tool in tools}
    wanted = [name for name in loaded if name in by_name] + [name for name in by_name if "__" not in name]
    chosen: set[str] = set()
    for name in list(dict.fromkeys(wanted))[:_MOST_TOOLS]:
        if (size := _size(by_name[name].spec)) <= room or not chosen:
            chosen.add(name)
            room -= size
    others = [tool.spec for tool in tools if tool.spec.name not in chosen]
    return [*(tool for tool in tools if tool.spec.name in chosen), _loader(others, by_name, _room(window) // 2)]


def _loader(others: Sequence[ToolSpec], known: Iterable[str], room: int) -> Tool:
    async def load(arguments: Arguments, _: ToolContext) -> Output:
        words = re.findall(r"[\w-]+", arguments["names"].lower())
        names = [name for name in known if name.lower() in words] or _best_matches(others, words)
        if not names:
            raise ToolError("No tool matches that.", "Give a name from the index, or other words.")
        loaded = ", ".join(names[:_MOST_AT_ONCE])
        return Output(f"You can now call: {loaded}.", outcome=loaded)

    description = f"Load more tools, by name or by words that describe them. Index:\n{_index(others, room)}"
    return Tool(tool_table.spec(LOAD_TOOLS, description, names="string"), load)


def _best_matches(specs: Sequence[ToolSpec], words: Sequence[str]) -> list[str]:
    def score(spec: ToolSpec) -> int:
        return sum(2 * (word in spec.name.lower()) + (word in spec.description.lower()) for word in words if word[2:])

    return [spec.name for spec in sorted(filter(score, specs), key=score, reverse=True)[:3]]


def _index(specs: Sequence[ToolSpec], room: int) -> str:
    described = "\n".join(f"{spec.name}: {one_line(spec.description, 60)}" for spec in specs)
    names = ", ".join(spec.name for spec in specs)
    return next(
        (text for text in (described, names) if len(text) <= room), f"{names[:room].rpartition(',')[0]}, and more"
    )
