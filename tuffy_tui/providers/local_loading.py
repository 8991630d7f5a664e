"""Chooses the options with which a GGUF model is loaded on this machine."""

from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from tuffy_tui.config.presets import Preset
from tuffy_tui.config.sections import SpeedSettings
from tuffy_tui.core.bounds import LARGEST_TEMPLATE
from tuffy_tui.core.errors import TemplateError, UsageError
from tuffy_tui.core.paths import Paths, abbreviated
from tuffy_tui.engine.limits import BATCH
from tuffy_tui.engine.options import LoadOptions
from tuffy_tui.models.fit import Footprint, fit_to_load
from tuffy_tui.models.header import Header
from tuffy_tui.models.machine import this_machine
from tuffy_tui.models.projectors import is_non_causal, vision_support
from tuffy_tui.models.tuning import Tuning, TuningStore
from tuffy_tui.text.encoding import decode_file

_MOST_READING_THREADS = 64  # Prefill is bound by arithmetic, so it can use more cores than generation.


class LoadPlan(NamedTuple):
    """How to load a model. If it `needs_room`, the outgoing model has to be unloaded first."""

    options: LoadOptions
    footprint: Footprint
    needs_room: bool
    why_no_images: str = ""


def plan_loading(
    header: Header, preset: Preset, speed: SpeedSettings, paths: Paths, free_vram: int, outgoing: Footprint
) -> LoadPlan:
    """Plan as if the `outgoing` model's memory were free already. It reads the disk."""
    tuning = TuningStore(paths, Path(preset.model), has_gpu=free_vram + outgoing.vram > 0).recall()
    return plan_tuned(header, preset, tuning, speed, free_vram, outgoing)


def plan_tuned(
    header: Header, preset: Preset, tuning: Tuning, speed: SpeedSettings, free_vram: int, outgoing: Footprint
) -> LoadPlan:
    if preset.flash_attention is False and preset.cache_type not in (None, "f16"):
        cause = f"A {preset.cache_type} cache needs flash attention, which is switched off for {preset.name}."
        raise UsageError(cause, "Remove flash_attention = false, or cache_type, from its settings.")
    template, machine = _template_source(preset), this_machine()
    reading_threads = preset.threads or tuning.reading_threads or min(machine.cores, _MOST_READING_THREADS)
    fixed_threads, preset = preset.threads is not None, tuning.applied_to(preset)
    free = Footprint(machine.free_memory + outgoing.ram, free_vram + outgoing.vram)
    vision = vision_support(preset, header)
    if vision.size and (preset.batch or BATCH) < BATCH and is_non_causal(vision.projector):
        preset = replace(preset, batch=BATCH)
    fit = fit_to_load(header, preset, machine, free, vision.size)
    plan, vision = fit.plan, vision.limited_by(fit, preset.name)
    options = LoadOptions(
        preset.model,
        plan.window,
        plan.threads,
        plan.gpu_layers,
        template,
        speed.drafting,
        reading_threads=reading_threads,
        cache_type=plan.cache_type or preset.cache_type or "f16",
        flash_attention=preset.flash_attention,
        batch=preset.batch or BATCH,
        cpu_experts=plan.cpu_experts,
        projector=vision.projector if plan.projector else None,
        projector_on_gpu=plan.projector == "gpu",
        fixed_threads=fixed_threads,
    )
    needs_room = plan.footprint.ram > machine.free_memory or plan.footprint.vram > free_vram
    return LoadPlan(options, plan.footprint, needs_room, vision.why_not)


def _template_source(preset: Preset) -> str | None:
    chosen = preset.chat_template
    if chosen in (None, "chatml"):
        return chosen
    try:
        with Path(str(chosen)).open("rb") as file:
            data = file.read(LARGEST_TEMPLATE + 1)
    except OSError as error:
        cause = f"The chat template {abbreviated(str(chosen))} cannot be read: {error.strerror}."
        raise TemplateError(cause, "Correct chat_template in config.toml.") from error
    if len(data) > LARGEST_TEMPLATE:
        cause = f"{abbreviated(str(chosen))} is too large to be a chat template."
        raise TemplateError(cause, "Correct chat_template in config.toml.")
    return decode_file(data)
