"""A tool call in a few words, the same on the screen and on stderr."""

from collections.abc import Mapping

from tuffy_tui.core.text import one_line

_VERBS = {
    "read_file": ("read", "path"),
    "write_file": ("write", "path"),
    "edit_file": ("edit", "path"),
    "list_files": ("list", "path", "glob"),
    "search_files": ("search", "pattern", "path", "glob"),
    "run_shell": ("run", "command"),
    "run_python": ("python", "code"),
    "web_search": ("web", "query"),
    "fetch_url": ("fetch", "url"),
    "get_time": ("time", "timezone"),
    "system_stats": ("system",),
    "view_image": ("view", "path"),
    "capture_image": ("capture", "source"),
    "read_skill": ("skill", "name", "file"),
    "recall": ("recall", "query"),
    "load_tools": ("load", "names"),
}


def verb_and_subject(name: str, arguments: Mapping[str, object] | None) -> tuple[str, str]:
    arguments = arguments or {}
    verb, *keys = _VERBS.get(name, (name.replace("__", " ", 1), *arguments))
    values = (str(value) for key in keys if isinstance(value := arguments.get(key), str | int | float))
    return one_line(verb, 60), one_line("  ".join(values).strip().replace("\n", " ⏎ "), 300)
