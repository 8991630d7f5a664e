"""A tool call in a few words, the same on the screen and on stderr."""

from collections.abc import Mapping

from tuffy_tui.core.text import one_line
from tuffy_tui.core.tool_table import BUILT_IN

_SHOWN = {name: row.shown.split() for name, row in BUILT_IN.items()} | {"load_tools": ["load", "names"]}


def verb_and_subject(name: str, arguments: Mapping[str, object] | None) -> tuple[str, str]:
    arguments = arguments or {}
    verb, *keys = _SHOWN.get(name) or (name.replace("__", " ", 1), *arguments)
    values = (str(value) for key in keys if isinstance(value := arguments.get(key), str | int | float))
    return one_line(verb, 60), one_line("  ".join(values).strip().replace("\n", " ⏎ "), 300)
