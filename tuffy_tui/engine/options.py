"""The options for loading a model."""

from typing import NamedTuple

from tuffy_tui.engine.limits import BATCH


class LoadOptions(NamedTuple):
    """Plain values, since they cross the pipe as JSON. A `None` leaves the choice to the engine."""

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
    fixed_threads: bool = False  # Otherwise the two counts are upper limits, and the engine follows the free cores.
