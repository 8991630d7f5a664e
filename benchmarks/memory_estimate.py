"""With both real models: the estimate of memory, against the engine's resident memory once its context is full.

Arguments choose the cases: `small:2048`, `starter:4096:q8_0`.
"""

import asyncio
import sys
import tempfile
from pathlib import Path

import psutil

from benchmarks.common import report
from tests.support.models import SMALL, STARTER, real_model
from tuffy_tui.config.presets import Preset
from tuffy_tui.config.sections import SpeedSettings
from tuffy_tui.core.messages import Message, Request, Sampling
from tuffy_tui.core.paths import Paths
from tuffy_tui.engine.client import Engine
from tuffy_tui.engine.lock import ModelLock
from tuffy_tui.models.fit import Footprint
from tuffy_tui.models.header import read_header
from tuffy_tui.providers.local_loading import plan_loading

CASES = ("small:1024", "small:4096", "small:4096:q8_0", "starter:1024", "starter:4096")
SENTENCE = "The river runs past the old mill and on to the sea. "


def request_of(sentences):
    return Request((Message("user", SENTENCE * sentences),), "2026-01-01", Sampling(max_tokens=8))


async def measure(paths, which, window, cache_type=None):
    model = real_model({"starter": STARTER, "small": SMALL}[which])
    preset = Preset(which, str(model), context=int(window), cache_type=cache_type, gpu_layers=0)
    loading = plan_loading(read_header(model), preset, SpeedSettings(), paths, 0, Footprint())
    engine = await Engine.start(ModelLock(), paths.logs)
    try:
        async for _ in engine.load(loading.options):
            pass
        each = (await engine.count(request_of(101)) - await engine.count(request_of(1))) // 100
        async for _ in engine.generate(request_of((int(window) - 64) // each)):
            pass
        used = psutil.Process(engine.pid).memory_info().rss
    finally:
        await engine.stop()
    estimate = loading.footprint.ram
    figure = f"{estimate / 1e6:,.0f} for {used / 1e6:,.0f} MB: {estimate / used - 1:+.1%}"
    report(f"{model.stem}, {window}, {cache_type or 'f16'}", figure, "within 15%")


def main(*cases):
    with tempfile.TemporaryDirectory() as home:
        for case in cases or CASES:
            asyncio.run(measure(Paths(*[Path(home)] * 3), *case.split(":")))


if __name__ == "__main__":
    main(*sys.argv[1:])
