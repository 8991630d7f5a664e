"""Where a mixture's experts go, given amounts of free memory."""

from pathlib import Path

import pytest

from tuffy_tui.config.presets import Preset
from tuffy_tui.config.sections import SpeedSettings
from tuffy_tui.models.fit import Footprint
from tuffy_tui.models.header import Header
from tuffy_tui.models.machine import Machine
from tuffy_tui.models.tuning import Tuning
from tuffy_tui.providers import local_loading

GB = 10**9
SHAPE = {
    "block_count": 48,
    "context_length": 32_768,
    "embedding_length": 2048,
    "vocab_size": 151_936,
    "attention.head_count": 32,
    "attention.head_count_kv": 4,
    "expert_count": 128,
    "expert_used_count": 8,
    "expert_feed_forward_length": 768,
}
VALUES = {"general.architecture": "qwen3moe"} | {f"qwen3moe.{key}": value for key, value in SHAPE.items()}
MIXTURE = Header(Path("m.gguf"), 18 * GB, VALUES)


@pytest.mark.parametrize(
    ("ram", "vram", "settings", "cpu_experts", "is_whole"),
    [
        pytest.param(32, 6, {}, True, True, id="the rest then fits"),
        pytest.param(32, 24, {}, False, True, id="all fits"),
        pytest.param(32, 18, {}, False, False, id="most layers fit"),
        pytest.param(32, 1.5, {}, False, False, id="not even the rest fits"),
        pytest.param(16, 8, {}, False, False, id="the experts do not fit main memory"),
        pytest.param(32, 0, {}, False, False, id="no GPU"),
        pytest.param(32, 6, {"cpu_experts": False}, False, False, id="the user forbids it"),
        pytest.param(32, 6, {"gpu_layers": 10}, False, False, id="the user chose the layers"),
    ],
)
def test_experts_stay_on_the_cpu_when_that_is_the_better_split(monkeypatch, ram, vram, settings, cpu_experts, is_whole):
    monkeypatch.setattr(local_loading, "this_machine", lambda: Machine(ram * GB, ram * GB, 8))
    preset = Preset("m", "m.gguf", **settings)
    plan = local_loading.plan_tuned(MIXTURE, preset, Tuning(), SpeedSettings(), int(vram * GB), Footprint())
    assert (plan.options.cpu_experts, plan.options.gpu_layers == 49) == (cpu_experts, is_whole)
    assert plan.footprint.vram <= vram * GB
