from pathlib import Path

import pytest

from tuffy_tui.config.presets import Preset
from tuffy_tui.core.errors import OutOfMemoryError
from tuffy_tui.models.catalog import offers
from tuffy_tui.models.fit import Footprint, cache_bytes, fit_to_load
from tuffy_tui.models.header import Header
from tuffy_tui.models.machine import Machine

GB = 10**9


def header(architecture, layers, kv_heads, head_size, **more):
    values = {
        "block_count": layers,
        "context_length": 262_144,
        "attention.head_count": 32,
        "attention.head_count_kv": kv_heads,
        "attention.key_length": head_size,
        "attention.value_length": head_size,
        **more,
    }
    named = {f"{architecture}.{key}": value for key, value in values.items()}
    return Header(Path("m.gguf"), 3 * GB, {"general.architecture": architecture, **named})


DENSE = header("qwen3", 36, 8, 128)


@pytest.mark.parametrize(
    ("model", "kib_per_token"),
    [
        (DENSE, 144),
        (header("qwen35", 32, 4, 256, full_attention_interval=4), 32),
        (header("gpt-oss", 24, 8, 64, **{"attention.sliding_window": 128}), 24),
        (header("lfm2", 6, [0, 0, 8, 0, 0, 8], 64), 4),
    ],
)
def test_only_layers_with_full_attention_grow_with_the_window(model, kib_per_token):
    assert cache_bytes(model, 16_384) - cache_bytes(model, 8192) == kib_per_token * 1024 * 8192


def plan(ram, vram=0, **preset):
    return fit_to_load(DENSE, Preset("m", "m", **preset), Machine(ram, ram, 6), Footprint(ram, vram)).plan


def test_the_default_window_shrinks_to_the_memory_that_is_free():
    assert [plan(int(free * GB)).window for free in (32, 6, 5, 3.8)] == [16_384, 8192, 4096, 2048]
    assert (plan(32 * GB).threads, plan(32 * GB).gpu_layers) == (6, 0)


def test_layers_go_to_the_gpu_as_far_as_they_fit():
    assert (plan(32 * GB, 24 * GB).gpu_layers, plan(32 * GB, 24 * GB).window) == (37, 32_768)
    assert (plan(32 * GB, 6 * GB).gpu_layers, plan(32 * GB, 6 * GB).window) == (37, 8192)
    assert 0 < plan(32 * GB, 3 * GB).gpu_layers < 37
    assert plan(32 * GB, 24 * GB, gpu_layers=0).gpu_layers == 0


def test_what_does_not_fit_is_refused_with_a_setting_that_would():
    with pytest.raises(OutOfMemoryError, match="Try --context 16384"):
        plan(6 * GB, context=65_536)
    with pytest.raises(OutOfMemoryError, match="smaller model"):
        plan(2 * GB)


@pytest.mark.parametrize(
    ("gib", "cores", "has_gpu", "best"),
    [
        (3, 8, False, "qwen3.5-2b"),
        (7.6, 8, False, "qwen3.5-4b"),
        (15.4, 8, False, "qwen3.5-9b"),
        (64, 2, False, "qwen3.5-2b"),
        (64, 2, True, "qwen3.6-35b-a3b"),
    ],
)
def test_the_offers_start_at_the_best_fit_and_end_at_the_starter(gib, cores, has_gpu, best):
    offered = offers(Machine(int(gib * 2**30), 0, cores, has_gpu))
    assert (offered[0].id, offered[-1].id) == (best, "smollm2-1.7b")
