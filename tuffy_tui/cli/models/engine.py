"""`tuffy models ps` and `tuffy models stop`."""

import math
from argparse import Namespace
from typing import Any

from tuffy_tui.app import engine_service
from tuffy_tui.cli.console import tell, write, write_json, write_table
from tuffy_tui.core.paths import Paths
from tuffy_tui.text.formatting import one_line, short_size, short_window

_COLUMNS = ("MODEL", "CONTEXT", "MEMORY", "STATE", "USED BY")


def ps(arguments: Namespace, paths: Paths) -> None:
    status = engine_service.status(paths)
    if arguments.json:
        write_json(status)
        return
    write_table([_COLUMNS, *map(_row, status["models"])] if status["models"] else [("No model is loaded.",)])
    if requests := status["requests"]:
        write("\n")
        write_table([("REQUEST", "FROM", "STATE"), *((each["work"], _who(each), each["state"]) for each in requests)])


def stop(_: Namespace, paths: Paths) -> None:
    names = engine_service.stop(paths)
    if names is None:
        tell("The engine is not running.")
    else:
        tell(f"Stopped the engine, and unloaded {', '.join(names)}." if names else "Stopped the engine.")


def _row(model: dict[str, Any]) -> tuple[str, ...]:
    users = ", ".join(map(_who, model["clients"]))
    return (
        one_line(model["name"] or "…"),
        short_window(model["context"]) if model["context"] else "",
        short_size(model["memory_bytes"]) if model["memory_bytes"] else "",
        model["state"],
        users or f"nobody: unloads within {max(math.ceil(model['unloads_in_seconds'] / 60), 1)} min",
    )


def _who(client: dict[str, Any]) -> str:
    return f"{client['kind']} {client['pid']}"
