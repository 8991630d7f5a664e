"""Choosing how a GGUF model is loaded on this machine."""

from pathlib import Path
from typing import NamedTuple

from tuffy_tui.core.errors import TemplateError
from tuffy_tui.core.paths import Paths, abbreviated
from tuffy_tui.core.presets import Preset
from tuffy_tui.core.speed_settings import SpeedSettings
from tuffy_tui.core.text import decode_file
from tuffy_tui.engine.options import LoadOptions
from tuffy_tui.models.fit import Footprint, plan_for
from tuffy_tui.models.header import Header
from tuffy_tui.models.machine import this_machine


class Loading(NamedTuple):
    """If it `needs_room`, the outgoing model has to go before this one comes."""

    options: LoadOptions
    footprint: Footprint
    needs_room: bool


def plan_loading(
    header: Header, preset: Preset, speed: SpeedSettings, paths: Paths, free_vram: int, outgoing: Footprint
) -> Loading:
    """Plan as if the `outgoing` model's memory were free already. It reads the disk."""
    template, machine = _template_source(preset), this_machine()
    plan = plan_for(header, preset, machine, Footprint(machine.free_memory + outgoing.ram, free_vram + outgoing.vram))
    options = LoadOptions(preset.model, plan.window, plan.threads, plan.gpu_layers, template, speed.drafting)
    return Loading(options, plan.footprint, plan.footprint.ram > machine.free_memory or plan.footprint.vram > free_vram)


def _template_source(preset: Preset) -> str | None:
    chosen = preset.chat_template
    if chosen in (None, "chatml"):
        return chosen
    try:
        return decode_file(Path(str(chosen)).read_bytes())
    except OSError as error:
        cause = f"The chat template {abbreviated(str(chosen))} cannot be read: {error.strerror}."
        raise TemplateError(cause, "Correct chat_template in config.toml.") from error
