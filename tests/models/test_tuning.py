"""The search for a model's fastest settings, and what becomes of its winners."""

import asyncio
import json
import os
import random
import shutil
from dataclasses import replace
from itertools import count
from types import SimpleNamespace

import psutil
import pytest

from tests.support.terminal import tuffy
from tuffy_tui.app import model_check_and_tune
from tuffy_tui.config.presets import Preset
from tuffy_tui.config.sections import SpeedSettings
from tuffy_tui.core.errors import ChildDiedError, UsageError
from tuffy_tui.core.paths import Paths
from tuffy_tui.engine.options import LoadOptions
from tuffy_tui.engine.trials import SpeedTester, Timing
from tuffy_tui.models.fit import Footprint
from tuffy_tui.models.header import read_header
from tuffy_tui.models.tuning import Tuning, TuningStore
from tuffy_tui.models.tuning_search import Search
from tuffy_tui.providers.local_loading import plan_loading

START = LoadOptions("m.gguf", 8192, 8, reading_threads=8)
WINNERS = Tuning(threads=3, reading_threads=5, flash_attention=True, batch=64, cache_type="q8_0")


class Machine:
    """Stands for the process that times laps. `slowness` gives factors for reading and writing under some options."""

    is_alive, pid = True, os.getpid()

    def __init__(self, slowness, noise=0.02):
        self._slowness, self._noise, self._random, self._drift = slowness, noise, random.Random(0), 1.0

    async def set_runners(self, runners):
        self._runners = [self._slowness(options) for options in runners]

    async def lap(self, runner, read, write):
        self._drift *= 1.01  # As when a laptop warms up.
        reading, writing = (
            each * self._drift * self._random.lognormvariate(0, self._noise) for each in self._runners[runner]
        )
        return Timing(0.003 * reading * bool(read), 0.02 * writing * bool(write))

    async def free_gpu_memory(self):
        return 0

    async def load(self, options):
        pass

    async def stop(self):
        pass


def searched(machine, start=START, fixed=()):
    async def run():
        search = Search(machine, start, lambda *_: None)
        outcomes = [outcome async for outcome in search.outcomes(8, 16, fixed)]
        return search.tuning, outcomes

    return asyncio.run(run())


def favouring(options):
    reading = (1 + abs(options.reading_threads - 16) / 20) * (0.8 if options.batch == 64 else 1)
    writing = (1 + abs(options.threads - 6) / 8) * (0.7 if options.flash_attention else 1)
    return reading, writing * (0.6 if options.cache_type == "q8_0" else 1)


def test_each_setting_is_won_by_its_fastest_value():
    assert searched(Machine(favouring))[0] == Tuning(6, 16, True, 64, "q8_0")


def test_noise_and_drift_win_nothing():
    tuning, outcomes = searched(Machine(lambda _: (1, 1), noise=0.03))
    assert (tuning, {outcome.setting for outcome in outcomes}) == (Tuning(), set(Tuning._fields))


def test_a_slow_model_still_has_its_batch_size_tried():
    _, outcomes = searched(Machine(lambda _: (30, 30)))
    assert [outcome.value for outcome in outcomes if outcome.setting == "batch"] == [32]


def test_a_lossy_cache_has_to_gain_more_than_the_rest():
    assert searched(Machine(lambda options: (0.91, 0.91) if options.cache_type == "q8_0" else (1, 1)))[0] == Tuning()
    assert searched(Machine(lambda options: (0.91, 0.91) if options.flash_attention else (1, 1)))[0].flash_attention


def test_what_the_user_has_set_is_not_tried():
    fixed = ("threads", "reading_threads", "flash_attention")
    tuning, outcomes = searched(Machine(favouring), START._replace(flash_attention=False), fixed)
    assert tuning == Tuning(batch=64)
    assert "needs flash attention" in outcomes[-1].problem


def test_a_setting_that_cannot_run_is_passed_over_but_a_crash_ends_the_search():
    def refusing(options):
        if options.flash_attention:
            raise UsageError("Not here.") if machine.is_alive else ChildDiedError("It crashed.")
        return favouring(options)

    tuning, outcomes = searched(machine := Machine(refusing))
    assert (tuning, outcomes[-1].gain, outcomes[-1].problem) == (Tuning(6, 16, batch=64), None, "Not here.")
    machine.is_alive = False
    with pytest.raises(ChildDiedError):
        searched(machine)


@pytest.fixture
def model_file(tiny, tmp_path):
    return shutil.copy(tiny, tmp_path / "m.gguf")


@pytest.fixture
def paths(home):
    return Paths(home, home / "data", home / "cache")


def planned(model, paths, free_vram=0, **settings):
    preset = replace(Preset("m", str(model)), **settings)
    options = plan_loading(read_header(model), preset, SpeedSettings(), paths, free_vram, Footprint()).options
    return Tuning(**{name: getattr(options, name) for name in Tuning._fields}), options


def test_the_winners_are_used_at_load_beneath_the_users_settings(model_file, paths):
    TuningStore(paths, model_file).keep(WINNERS)
    assert planned(model_file, paths)[0] == WINNERS._replace(flash_attention=None)  # The cache type switches it on.
    assert planned(model_file, paths, threads=7, batch=128, cache_type="f16")[0] == Tuning(7, 7, True, 128, "f16")
    assert planned(model_file, paths, flash_attention=False)[0] == Tuning(3, 5, False, 64, "f16")


def test_layers_go_to_a_gpu_with_room_and_winners_from_without_it_do_not(model_file, paths):
    untuned, on_cpu = planned(model_file, paths)
    TuningStore(paths, model_file).keep(WINNERS)
    tuning, on_gpu = planned(model_file, paths, free_vram=8 * 10**9)
    assert (tuning, on_cpu.gpu_layers, on_gpu.gpu_layers) == (untuned, 0, 7)


def test_winners_for_a_changed_file_or_another_engine_are_ignored(model_file, paths, monkeypatch):
    tunings = TuningStore(paths, model_file)
    tunings.keep(WINNERS)
    with monkeypatch.context() as patch:
        patch.setattr("importlib.metadata.version", lambda _: "99")
        assert tunings.recall() == Tuning()
    assert tunings.recall() == WINNERS
    os.utime(model_file, (1, 1))
    assert tunings.recall() == Tuning()


@pytest.mark.parametrize("winners", ['{"threads": 0}', '{"batch": "64"}', '{"context": 512}', "[1]", "null", "{"])
def test_damaged_winners_are_ignored(model_file, paths, winners):
    TuningStore(paths, model_file).keep(Tuning())
    (file,) = (paths.data / "tuning").iterdir()
    file.write_text(file.read_text().replace('"winners": {}', f'"winners": {winners}'))
    assert TuningStore(paths, model_file).recall() == Tuning()


@pytest.mark.parametrize(("share", "keeps_threads"), [(0.02, True), (0.6, False)])
def test_thread_counts_from_a_busy_machine_are_not_kept(model_file, paths, monkeypatch, share, keeps_threads):
    async def start(_):
        return Machine(lambda options: (1, (0.5 if options.flash_attention else 1) * options.threads))

    eight_cores = model_check_and_tune.this_machine()._replace(cores=8)
    monkeypatch.setattr(model_check_and_tune.SpeedTester, "start", start)
    # So many seconds pass between two readings that this process's own do not count.
    readings = (SimpleNamespace(user=share * at, system=0, idle=(1 - share) * at) for at in count(step=10**6))
    monkeypatch.setattr("psutil.cpu_times", lambda: next(readings))
    for module in ("tuffy_tui.app.model_check_and_tune", "tuffy_tui.providers.local_loading"):
        monkeypatch.setattr(f"{module}.this_machine", lambda: eight_cores)
    asyncio.run(model_check_and_tune.tune(Preset("m", str(model_file)), paths, lambda _: None, lambda _: None))
    kept = TuningStore(paths, model_file).recall()
    assert (kept.flash_attention, kept.threads is not None) == (True, keeps_threads)


def test_the_command_times_a_real_engine_and_the_next_load_heeds_it(model_file, paths, configure):
    configure(f"[models.m]\nmodel = '{model_file}'\ncontext = 512\nthreads = 1")
    status, output, said = tuffy("models", "tune", "m", "--json")
    record = json.loads(output)
    gains = {trial["setting"]: trial["gain"] for trial in record["trials"]}
    assert (status, list(gains), min(gains.values()) > 0) == (0, ["batch", "flash_attention", "cache_type"], True)
    assert "Left as you have set them: threads for writing, threads for reading." in said
    assert TuningStore(paths, model_file).recall().winners == record["winners"]

    TuningStore(paths, model_file).keep(Tuning(batch=96, flash_attention=True))
    (paths.logs / "engine.log").unlink()
    tuffy("-p", "Hi", "--model", "m", "--no-tools", "--max-tokens", 1)
    log = " ".join((paths.logs / "engine.log").read_text().split())
    assert ("n_ubatch = 96" in log, "flash_attn = enabled" in log) == (True, True)

    assert tuffy("models", "tune", "m", "--forget")[:2] == (0, "m is back to the defaults.\n")
    assert TuningStore(paths, model_file).recall() == Tuning()


async def test_settings_are_timed_with_the_allocator_settings_of_a_chat(paths):
    trials = await SpeedTester.start(paths.logs)
    try:
        await trials.free_gpu_memory()
        assert {"GLIBC_TUNABLES", "MALLOC_ARENA_MAX"} <= psutil.Process(trials.pid).environ().keys()
    finally:
        await trials.stop()


def test_a_model_on_a_server_cannot_be_tuned(server):
    status, _, said = tuffy("models", "tune")
    assert (status, "alpha runs on a server" in said) == (2, True)


@pytest.mark.slow
def test_a_real_model_is_tuned(small_model, configure):
    configure(f"[models.m]\nmodel = '{small_model}'\ncontext = 512")
    status, output, _ = tuffy("models", "tune", "m", "--json")
    trials = json.loads(output)["trials"]
    assert (status, [trial["problem"] for trial in trials if trial["gain"] is None]) == (0, [])
    assert {"batch", "flash_attention", "cache_type"} <= {trial["setting"] for trial in trials}


def test_only_the_users_threads_are_fixed(model_file, paths):
    TuningStore(paths, model_file).keep(WINNERS)
    assert [planned(model_file, paths, **each)[1].fixed_threads for each in ({}, {"threads": 3})] == [False, True]
