"""Checking and tuning one model, outside any chat."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from pathlib import Path

import psutil

from tuffy_tui.agent.model.check import Probe, check_model
from tuffy_tui.agent.model.slot import ModelSlot
from tuffy_tui.app.model_list import ModelList
from tuffy_tui.app.services import Services
from tuffy_tui.app.startup import read_valid_settings
from tuffy_tui.config.launch import LaunchOptions
from tuffy_tui.config.presets import Preset
from tuffy_tui.config.sections import SpeedSettings
from tuffy_tui.core.errors import NoModelError, UsageError
from tuffy_tui.core.events import Emit, Progress
from tuffy_tui.core.paths import Paths
from tuffy_tui.engine.cores import logical_cores
from tuffy_tui.engine.service import control
from tuffy_tui.engine.service.machine_lock import MachineLock
from tuffy_tui.engine.trials import SpeedTester
from tuffy_tui.models.engine_setup import wait_for_engine
from tuffy_tui.models.fit import Footprint
from tuffy_tui.models.header import read_header
from tuffy_tui.models.machine import this_machine
from tuffy_tui.models.tuning import Tuning, TuningStore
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


@asynccontextmanager
async def _named_model(name: str | None, verb: str) -> AsyncIterator[tuple[str, ModelList, ModelSlot]]:
    """Set up the services for working on one model: the named one, or else the usual one."""
    services = Services()
    config = services.join(LaunchOptions(Path()))
    models = ModelList(services, config)
    slot = ModelSlot(models.make_provider, services.lock, {})
    try:
        await read_valid_settings(services, config)
        if not (wanted := name or await models.usual_model()):
            raise NoModelError(f"There is no model to {verb}.", "Get one with: tuffy models pull")
        yield wanted, models, slot
    finally:
        await services.leave(config, slot)


async def check(name: str | None, emit: Emit, on_probe: Callable[[str], None]) -> tuple[str, list[Probe]]:
    """Load a model and try it. Returns its id and the probes, of which `on_probe` gets each as a line."""
    async with _named_model(name, "check") as (wanted, _, slot):
        provider, probes = await slot.switch(wanted, emit), []
        emit(trying := Progress("waiting", provider.name))
        async for probe in check_model(provider):
            probes.append(probe)
            on_probe(str(probe))
            emit(trying)
        return provider.id, probes


async def model_to_tune(name: str | None) -> tuple[str, Preset]:
    async with _named_model(name, "tune") as (wanted, models, _):
        model_id, preset = models.library.resolve(wanted)
    if preset.provider != "local":
        raise UsageError(f"{preset.name} runs on a server, which Tuffy cannot tune.", "Name a local model.")
    return model_id, preset


async def tune(
    preset: Preset, paths: Paths, print_line: Callable[[str], None], show: Callable[[Progress], None]
) -> tuple[Tuning, list[Outcome]]:
    """Find the fastest settings, and save them."""
    await wait_for_engine(show)
    header, outcomes = read_header(Path(preset.model)), []
    fixed = [name for name in Tuning._fields if getattr(preset, name.removeprefix("reading_")) is not None]
    print_line(f"Tuning {preset.name}. It takes a few minutes, and is best done on an idle machine.")
    if fixed:
        print_line(f"Left as you have set them: {', '.join(_LABELS[name] for name in fixed)}.")

    def on_lap(setting: str, value: object, lap: int) -> None:
        show(Progress("judging", described(setting, value), lap, LAPS + 1))

    await asyncio.to_thread(control.unload_unused, paths)
    trials, since = await SpeedTester.start(paths.logs), _cpu_seconds()
    trials.lock = lock = MachineLock(paths)
    try:
        show(Progress("loading", preset.name))
        free_vram = await trials.free_gpu_memory()
        options = plan_tuned(header, preset, Tuning(), SpeedSettings(), free_vram, Footprint()).options
        await trials.load(options)
        search, cores = Search(trials, options, on_lap), this_machine().cores
        async for outcome in search.outcomes(cores, logical_cores(), fixed):
            outcomes.append(outcome)
            print_line(f"  {described(outcome.setting, outcome.value):<28}{_verdict(outcome)}")
        tuning, share = search.tuning, _share_of_others(since, trials.pid)
    finally:
        await trials.stop()
        await lock.close()
    if share > _BUSY and (tuning.threads or tuning.reading_threads):
        # Fewer threads win on a busy machine, and would then hold back an idle one.
        print_line(
            f"Other programs took {share:.0%} of the processor, so the thread counts are not kept. Try again later."
        )
        tuning = tuning._replace(threads=None, reading_threads=None)
    TuningStore(paths, Path(preset.model), has_gpu=free_vram > 0).keep(tuning)
    return tuning, outcomes


def _cpu_seconds() -> tuple[float, float]:
    """The busy and the idle seconds of all cores together."""
    times = psutil.cpu_times()
    return times.user + times.system + getattr(times, "nice", 0), times.idle


def _share_of_others(since: tuple[float, float], pid: int) -> float:
    working, idle = (now - then for now, then in zip(_cpu_seconds(), since, strict=True))
    ours: float = sum(psutil.Process(pid).cpu_times()[:2])
    return (working - ours) / max(working + idle, 1e-9)


def described(setting: str, value: object) -> str:
    return f"{_LABELS[setting]} {('on' if value else 'off') if isinstance(value, bool) else value}"


def _verdict(outcome: Outcome) -> str:
    if outcome.gain is None:
        return f"not possible. {outcome.problem}"
    verdict = "taken" if outcome.has_won else "no clear gain" if outcome.gain > 1 else "slower"
    return f"{outcome.gain:.2f} times the speed: {verdict}"
