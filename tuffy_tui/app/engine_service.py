"""The shared engine as the command line sees it."""

from tuffy_tui.core.paths import Paths
from tuffy_tui.engine.protocol import Json
from tuffy_tui.engine.service import control
from tuffy_tui.models.machine import memory_of


def status(paths: Paths) -> Json:
    """The running `services`, their loaded `models`, and the `requests` for the lock in order. It blocks."""
    statuses = control.statuses(paths)
    models = [model for each in statuses for model in each["models"]]
    return {
        "services": [{"pid": each["pid"]} for each in statuses],
        "models": [model | {"memory_bytes": (memory_of(model["pid"]) or (None,))[0]} for model in models],
        "requests": [request for each in statuses for request in each["requests"]],
    }


def stop(paths: Paths) -> list[str] | None:
    """Stop the engine. Returns the names of the models that it had loaded, or `None` if it was not running."""
    statuses = control.stop(paths)
    return [model["name"] for each in statuses for model in each["models"] if model["name"]] if statuses else None
