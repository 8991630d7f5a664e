"""How much memory a model needs, and the settings that make it fit."""

from dataclasses import dataclass
from typing import NamedTuple

from tuffy_tui.core.errors import OutOfMemoryError
from tuffy_tui.core.presets import Preset
from tuffy_tui.core.text import short_size
from tuffy_tui.engine.limits import BATCH, SEQUENCES, checkpoints_kept
from tuffy_tui.models.header import Header
from tuffy_tui.models.machine import Machine

_CPU_WINDOW, _GPU_WINDOW, _SMALLEST_DEFAULT_WINDOW = 16_384, 32_768, 2048
_WORKING_BYTES = 400_000_000
_COMFORTABLE_SHARE = 0.85
_MOST_THREADS = 16  # Writing is bound by memory bandwidth, and more threads only wait for each other.
_MOST_LAYERS = 4096


@dataclass(frozen=True)
class Footprint:
    ram: int = 0
    vram: int = 0


@dataclass(frozen=True)
class Plan:
    window: int
    threads: int
    gpu_layers: int
    footprint: Footprint


class _LayerCache(NamedTuple):
    """Bytes in the cache, and in each checkpoint, which holds only what cannot be cut back."""

    live: int
    checkpoint: int = 0


def _layer_caches(header: Header, window: int) -> list[_LayerCache]:
    layers = min(header.number("block_count"), _MOST_LAYERS) - header.number("attention.shared_kv_layers")
    return [_layer_cache(header, layer, window) for layer in range(layers)]


def cache_bytes(header: Header, window: int) -> int:
    """The size of the attention cache in f16, with the state of recurrent layers."""
    return sum(layer.live for layer in _layer_caches(header, window))


def checkpoint_bytes(header: Header, window: int) -> int:
    each = sum(layer.checkpoint for layer in _layer_caches(header, window))
    return each * checkpoints_kept(each)


def _for_layer(header: Header, key: str, layer: int) -> int | None:
    value = header.get(key)
    if isinstance(value, list):
        value = value[layer] if layer < len(value) else None
    return value if isinstance(value, int) else None


def _layer_cache(header: Header, layer: int, window: int) -> _LayerCache:
    heads = header.number("attention.head_count")
    kv_heads = _for_layer(header, "attention.head_count_kv", layer)
    interval = header.number("full_attention_interval", 1)
    if kv_heads == 0 or not heads or (layer + 1) % interval or _for_layer(header, "attention.recurrent_layers", layer):
        inner, state = header.number("ssm.inner_size"), header.number("ssm.state_size")
        convolution = (header.number("ssm.conv_kernel", 1) - 1) * (inner + 2 * header.number("ssm.group_count") * state)
        return _LayerCache(SEQUENCES * (held := 4 * (convolution + state * inner)), held)
    if rank := header.number("attention.kv_lora_rank"):
        return _LayerCache(window * (rank + header.number("rope.dimension_count")) * 2)
    head_size = header.number("embedding_length") // heads
    sizes = {part: header.number(f"attention.{part}_length", head_size) for part in ("key", "value")}
    if not _slides(header, layer):
        return _LayerCache(window * (kv_heads or heads) * sum(sizes.values()) * 2)
    cell = (kv_heads or heads) * sum(header.number(f"attention.{part}_length_swa", sizes[part]) for part in sizes) * 2
    sliding = header.number("attention.sliding_window")
    return _LayerCache(min(window, SEQUENCES * sliding + BATCH) * cell, min(window, sliding) * cell)


def _slides(header: Header, layer: int) -> bool:
    if not header.number("attention.sliding_window"):
        return False
    key = "attention.sliding_window_pattern"
    if isinstance(header.get(key), list):
        return bool(_for_layer(header, key, layer))
    # llama.cpp knows these patterns by itself. An unknown one counts as full attention, which errs on the safe side.
    period = header.number(key, {"gemma2": 2, "gemma3": 6, "gpt-oss": 2}.get(header.architecture, 1))
    return bool((layer + 1) % period)


def plan_for(header: Header, preset: Preset, machine: Machine, free: Footprint) -> Plan:
    """Take the preset's choices, and for the rest the largest settings that fit in `free`."""
    trained = header.number("context_length", _CPU_WINDOW)
    threads = preset.threads or min(machine.cores, _MOST_THREADS)

    def plan(window: int) -> Plan:
        layers = header.number("block_count") + 1
        need = header.size + cache_bytes(header, window)
        fitting = int(layers * max(0, free.vram - 2 * _WORKING_BYTES) / need)
        wanted = fitting if preset.gpu_layers is None else preset.gpu_layers
        gpu_layers = min(wanted, layers) if free.vram else 0
        vram = need * gpu_layers // layers
        ram = need + checkpoint_bytes(header, window) + _WORKING_BYTES - (0 if machine.gpu_shares_memory else vram)
        return Plan(window, threads, gpu_layers, Footprint(ram, vram))

    window = min(preset.context or (_GPU_WINDOW if free.vram else _CPU_WINDOW), trained)
    candidates = [plan(window)]
    while window > _SMALLEST_DEFAULT_WINDOW:
        window = max(window // 2, _SMALLEST_DEFAULT_WINDOW)
        candidates.append(plan(window))
    allowed = candidates[:1] if preset.context else candidates
    on_gpu = [each for each in allowed if each.gpu_layers > header.number("block_count") and each.window >= 8192]
    comfortable = [each for each in (*on_gpu, *allowed) if each.footprint.ram <= free.ram * _COMFORTABLE_SHARE]
    chosen = comfortable[0] if comfortable else allowed[-1]
    if chosen.footprint.ram <= free.ram:
        return chosen
    smaller = next((each.window for each in candidates if each.footprint.ram <= free.ram), None)
    raise OutOfMemoryError(
        f"{preset.name} needs about {short_size(chosen.footprint.ram)} of memory with a context of "
        f"{chosen.window:,} tokens, and {short_size(free.ram)} is free.",
        f"Try --context {smaller}, or close other programs."
        if smaller
        else "Pick a smaller model, or free some memory.",
    )
