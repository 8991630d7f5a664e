"""`tuffy models tune`."""

import asyncio
import json
import os
from argparse import Namespace
from pathlib import Path

import psutil

from tuffy_tui.agent.runtime import Runtime
from tuffy_tui.cli.console import ProgressLine, tell, write
from tuffy_tui.config.launch import LaunchOptions
from tuffy_tui.config.presets import Preset
from tuffy_tui.config.sections import SpeedSettings
from tuffy_tui.core.errors import NoModelError, UsageError
from tuffy_tui.core.events import Progress
from tuffy_tui.core.paths import Paths
from tuffy_tui.engine.client import require_llama_cpp
from tuffy_tui.engine.trials import Trials
from tuffy_tui.models.fit import Footprint
from tuffy_tui.models.header import read_header
from tuffy_tui.models.machine import this_machine
from tuffy_tui.models.tuning import Tuning, Tunings
from tuffy_tui.models.tuning_search import LAPS, Outcome, Search
from tuffy_tui.providers.local_loading import plan_tuned

_BUSY = 0.15
_LABELS = {
    "threads": "threads for writing",
    "reading_threads": "threads for reading",
    "batch": "batch size",
    "flash_attention": "flash attention",
    "cache_type": "cache type",
}


def tune(arguments: Namespace, paths: Paths) -> None:
    model_id, preset = asyncio.run(_local_model(arguments.name or arguments.model))
    if arguments.forget:
        was_tuned = Tunings(paths, Path(preset.model)).forget()
        said = f"{preset.name} is back to the defaults." if was_tuned else f"{preset.name} has not been tuned here."
        record: dict[str, object] = {"forgotten": was_tuned}
    else:
        try:
            tuning, outcomes = asyncio.run(_search(preset, paths))
        except KeyboardInterrupt:
            tell("Stopped. Nothing was changed.")
            raise
        kept = ", ".join(_described(*each) for each in tuning.winners.items())
        said = f"From its next load, {preset.name} uses: {kept}." if kept else "Nothing clearly beat the defaults."
        record = {"winners": tuning.winners, "trials": [outcome._asdict() for outcome in outcomes]}
    write(f"{json.dumps({'id': model_id, **record}, indent=2) if arguments.json else said}\n")


async def _local_model(name: str | None) -> tuple[str, Preset]:
    runtime = Runtime(LaunchOptions(Path()))
    try:
        await runtime.read_settings()
        if runtime.settings.problems:
            raise runtime.settings.problems[0]
        if not (wanted := name or await runtime.usual_model()):
            raise NoModelError("There is no model to tune.", "Get one with: tuffy models pull")
        model_id, preset = runtime.library.resolve(wanted)
    finally:
        await runtime.close()
    if preset.provider != "local":
        raise UsageError(f"{preset.name} runs on a server, which Tuffy cannot tune.", "Name a local model.")
    return model_id, preset


async def _search(preset: Preset, paths: Paths) -> tuple[Tuning, list[Outcome]]:
    require_llama_cpp()
    header, line, outcomes = read_header(Path(preset.model)), ProgressLine(), []
    fixed = [name for name in Tuning._fields if getattr(preset, name.removeprefix("reading_")) is not None]
    tell(f"Tuning {preset.name}. It takes a few minutes, and is best done on an idle machine.")
    if fixed:
        tell(f"Left as you have set them: {', '.join(_LABELS[name] for name in fixed)}.")

    def on_lap(setting: str, value: object, lap: int) -> None:
        line.show(Progress("judging", _described(setting, value), lap, LAPS + 1))

    trials, since = await Trials.start(paths.logs), _cpu_seconds()
    try:
        line.show(Progress("loading", preset.name))
        free_vram = await trials.free_gpu_memory()
        options = plan_tuned(header, preset, Tuning(), SpeedSettings(), free_vram, Footprint()).options
        await trials.load(options)
        search, cores = Search(trials, options, on_lap), this_machine().cores
        async for outcome in search.outcomes(cores, _logical_cores(cores), fixed):
            outcomes.append(outcome)
            tell(f"  {_described(outcome.setting, outcome.value):<28}{_verdict(outcome)}")
        tuning, share = search.tuning, _share_of_others(since, trials.pid)
    finally:
        line.clear()
        await trials.stop()
    if share > _BUSY and (tuning.threads or tuning.reading_threads):
        # Fewer threads win on a busy machine, and would then hold back an idle one.
        tell(f"Other programs took {share:.0%} of the processor, so the thread counts are not kept. Try again later.")
        tuning = tuning._replace(threads=None, reading_threads=None)
    Tunings(paths, Path(preset.model), has_gpu=free_vram > 0).keep(tuning)
    return tuning, outcomes


def _cpu_seconds() -> tuple[float, float]:
    """Of all cores together: at work, and idle."""
    times = psutil.cpu_times()
    return times.user + times.system + getattr(times, "nice", 0), times.idle


def _share_of_others(since: tuple[float, float], pid: int) -> float:
    working, idle = (now - then for now, then in zip(_cpu_seconds(), since, strict=True))
    ours: float = sum(psutil.Process(pid).cpu_times()[:2])
    return (working - ours) / max(working + idle, 1e-9)


def _logical_cores(cores: int) -> int:
    usable = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min(usable, 2 * cores)  # A container may be allowed far fewer than it sees.


def _described(setting: str, value: object) -> str:
    return f"{_LABELS[setting]} {('on' if value else 'off') if isinstance(value, bool) else value}"


def _verdict(outcome: Outcome) -> str:
    if outcome.gain is None:
        return f"not possible. {outcome.problem}"
    verdict = "taken" if outcome.has_won else "no clear gain" if outcome.gain > 1 else "slower"
    return f"{outcome.gain:.2f} times the speed: {verdict}"
