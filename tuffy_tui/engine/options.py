"""How a model is to be loaded."""

from typing import NamedTuple


class LoadOptions(NamedTuple):
    """It crosses the pipe as JSON, so its fields are plain values."""

    path: str
    window: int
    threads: int
    gpu_layers: int = 0
    chat_template: str | None = None
    drafting: bool = True
