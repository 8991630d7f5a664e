"""How a model is to be loaded."""

from typing import NamedTuple

from tuffy_tui.engine.limits import BATCH


class LoadOptions(NamedTuple):
    """It crosses the pipe as JSON, so its fields are plain values. A `None` leaves the choice to the engine."""

    path: str
    window: int
    threads: int
    gpu_layers: int = 0
    chat_template: str | None = None
    drafting: bool = True
    reading_threads: int | None = None
    cache_type: str = "f16"
    flash_attention: bool | None = None
    batch: int = BATCH
    cpu_experts: bool = False
    projector: str | None = None
    projector_on_gpu: bool = False
