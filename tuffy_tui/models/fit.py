"""How much memory a model needs, and the settings that make it fit."""

from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

from tuffy_tui.config.presets import Preset
from tuffy_tui.core.errors import TooBigError
from tuffy_tui.engine.limits import BATCH, EMBEDDING_BYTES, SEQUENCES, checkpoints_kept
from tuffy_tui.models.header import Header
from tuffy_tui.models.machine import Machine
from tuffy_tui.text.formatting import short_size, short_window

_CPU_WINDOW, _GPU_WINDOW, _SMALLEST_DEFAULT_WINDOW = 16_384, 32_768, 2048
_SMALLEST_USEFUL_WINDOW = 4096
_SMALLER_CACHE, _VALUES_PER_BLOCK = "q8_0", 32  # q4_0 costs too much accuracy to be chosen unasked.
_PROCESS_BYTES = 50_000_000  # Python and the libraries.
_BYTES_PER_WORD = 200  # llama.cpp's tables of tokens and merges, and the engine's own.
_GPU_SPARE_BYTES = 600_000_000  # The driver's own, and a margin: a GPU that runs out fails at once.
_BYTES_PER_VALUE = {"f16": 2, "q8_0": 34 / 32, "q4_0": 18 / 32}
_WEIGHTS_PER_BYTE, _PRODUCTS_PER_BATCH_AND_CORE, _FIRST_BATCH = 1.5, 170e9, 128
_COMFORTABLE_SHARE = 0.85
_MOST_THREADS = 16  # Generation is bound by memory bandwidth, and more threads only wait for each other.
_MOST_LAYERS = 4096
_ENCODING_BYTES = 300_000_000  # For the largest picture that the engine encodes on a CPU. A GPU gets larger ones.
_ENCODING_BYTES_ON_A_GPU = 4 * _ENCODING_BYTES
_SMALLEST_VISION_WINDOW = 8192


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
    cpu_experts: bool
    projector: Literal["cpu", "gpu"] | None = None
    cache_type: str | None = None  # Set if the preset leaves it open, and f16 would not fit.


class Fit(NamedTuple):
    """Whether a model fits in memory, and how it would be loaded."""

    verdict: Literal["fits", "tight", "too big"]
    plan: Plan
    free: int
    smaller: int = 0  # If it is too big, a context size with which it would fit.
    projector_shortfall: int = 0  # The bytes that are missing for its projector, without which it then loads.

    @property
    def summary(self) -> str:
        return self.verdict if self.verdict == "too big" else f"{self.verdict} {short_window(self.plan.window)}"

    @property
    def sentence(self) -> str:
        plan, need = self.plan, self.plan.footprint
        on_gpu = f", and {short_size(need.vram)} on the GPU," if need.vram else ""
        needs = f"about {short_size(need.ram)}{on_gpu} with a context of {plan.window:,}"
        needs += f" in a {plan.cache_type} cache" if plan.cache_type else ""
        instead = f" It would fit with {self.smaller:,}." if self.smaller else ""
        return f"{self.verdict.capitalize()}: {needs}, and {short_size(self.free)} is free.{instead}"


class _LayerCache(NamedTuple):
    """A layer's bytes in the KV cache, and in each checkpoint, which holds only what cannot be truncated."""

    live: int
    checkpoint: int = 0


def _layer_caches(header: Header, window: int, cache_type: str | None) -> list[_LayerCache]:
    layers = min(header.number("block_count"), _MOST_LAYERS) - header.number("attention.shared_kv_layers")
    return [_layer_cache(header, layer, window, _BYTES_PER_VALUE[cache_type or "f16"]) for layer in range(layers)]


def cache_bytes(header: Header, window: int, cache_type: str | None = None) -> int:
    """The size of the attention cache, with the state of recurrent layers."""
    return sum(layer.live for layer in _layer_caches(header, window, cache_type))


def checkpoint_bytes(header: Header, window: int, cache_type: str | None = None) -> int:
    each = sum(layer.checkpoint for layer in _layer_caches(header, window, cache_type))
    return each * checkpoints_kept(each)


def _for_layer(header: Header, key: str, layer: int) -> int | None:
    value = header.get(key)
    if isinstance(value, list):
        value = value[layer] if layer < len(value) else None
    return value if isinstance(value, int) else None


def _layer_cache(header: Header, layer: int, window: int, each: float) -> _LayerCache:
    heads = header.number("attention.head_count")
    kv_heads = _for_layer(header, "attention.head_count_kv", layer)
    interval = header.number("full_attention_interval", 1)
    if kv_heads == 0 or not heads or (layer + 1) % interval or _for_layer(header, "attention.recurrent_layers", layer):
        inner, state = header.number("ssm.inner_size"), header.number("ssm.state_size")
        convolution = (header.number("ssm.conv_kernel", 1) - 1) * (inner + 2 * header.number("ssm.group_count") * state)
        return _LayerCache(SEQUENCES * (held := 4 * (convolution + state * inner)), held)
    if rank := header.number("attention.kv_lora_rank"):
        return _LayerCache(int(window * (rank + header.number("rope.dimension_count")) * each))
    head_size = header.number("embedding_length") // heads
    sizes = {part: header.number(f"attention.{part}_length", head_size) for part in ("key", "value")}
    if not _slides(header, layer):
        return _LayerCache(int(window * (kv_heads or heads) * sum(sizes.values()) * each))
    width = sum(header.number(f"attention.{part}_length_swa", sizes[part]) for part in sizes)
    cell = int((kv_heads or heads) * width * each)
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


def expert_bytes(header: Header) -> int:
    """Estimate the size of the experts' weights. The other weights usually have half as many bits again."""
    width, layers = header.number("embedding_length"), header.number("block_count")
    inner = header.number("expert_feed_forward_length", header.number("feed_forward_length"))
    experts = (
        3 * width * inner * header.number("expert_count") * max(0, layers - header.number("leading_dense_block_count"))
    )
    rest = width * (
        layers * (4 * width + 3 * header.number("expert_shared_feed_forward_length")) + 2 * header.number("vocab_size")
    )
    return int(header.size * experts / (experts + 1.5 * rest)) if experts else 0


def _scratch_bytes(header: Header, preset: Preset, window: int, threads: int, *, on_gpu: bool) -> int:
    """The working memory for prefilling a batch at the end of a full context."""
    width, batch = header.number("embedding_length"), preset.batch or BATCH
    each = 4 * (4 * width + 3 * header.number("feed_forward_length", 4 * width))
    if on_gpu:
        each += 4 * header.number("vocab_size")  # It is all reserved at once, with room for every token's logits.
    else:
        # Only what is touched counts, and the engine sizes its batches to take three seconds.
        products = header.size * _WEIGHTS_PER_BYTE + 2 * header.number("block_count") * width * window
        batch = min(batch, max(_FIRST_BATCH, int(threads * _PRODUCTS_PER_BATCH_AND_CORE / max(products, 1))))
    is_flash = (
        on_gpu or preset.cache_type not in (None, "f16") if preset.flash_attention is None else preset.flash_attention
    )
    scores = 0 if is_flash else header.number("attention.head_count")
    return batch * (each + 4 * window * (1 + scores))


def _plan(header: Header, preset: Preset, machine: Machine, free: Footprint, window: int, cache: str | None) -> Plan:
    preset = replace(preset, cache_type=cache or preset.cache_type)
    threads, layers = preset.threads or min(machine.cores, _MOST_THREADS), header.number("block_count") + 1
    whole = header.size + cache_bytes(header, window, preset.cache_type)
    movable = max(1, whole - (expert_bytes(header) if preset.cpu_experts else 0))
    gpu_scratch = _scratch_bytes(header, preset, window, threads, on_gpu=True)
    fitting = int(layers * max(0, free.vram - gpu_scratch - _GPU_SPARE_BYTES) / movable)
    gpu_layers = min(fitting if preset.gpu_layers is None else preset.gpu_layers, layers) if free.vram else 0
    scratch = gpu_scratch if gpu_layers else _scratch_bytes(header, preset, window, threads, on_gpu=False)
    vram = movable * gpu_layers // layers + (scratch if gpu_layers else 0)
    process = _PROCESS_BYTES + _BYTES_PER_WORD * header.number("vocab_size")
    ram = whole + scratch + process + checkpoint_bytes(header, window, preset.cache_type)
    footprint = Footprint(ram - (0 if machine.gpu_shares_memory else vram), vram)
    return Plan(window, threads, gpu_layers, footprint, bool(preset.cpu_experts), cache_type=cache)


def _may_shrink_cache(header: Header, preset: Preset) -> bool:
    """Whether the cache's type is open, and llama.cpp can quantise it: that needs flash attention, which Grok lacks."""
    heads = header.number("attention.head_count")
    if preset.cache_type or preset.flash_attention is False or not heads or header.architecture == "grok":
        return False
    keys = (f"attention.{part}_length{kind}" for part in ("key", "value") for kind in ("", "_swa"))
    usual = header.number("attention.key_length", header.number("embedding_length") // heads)
    return all(header.number(key, usual) % _VALUES_PER_BLOCK == 0 for key in keys)


def _with_projector(plan: Plan, size: int, header: Header, machine: Machine, free: Footprint) -> Plan:
    """Add a vision projector to a plan. It goes on the GPU only if the model's layers leave room there."""
    ram, vram = plan.footprint.ram + EMBEDDING_BYTES, plan.footprint.vram
    there = size + _ENCODING_BYTES_ON_A_GPU
    if plan.gpu_layers > header.number("block_count") and vram + there + _GPU_SPARE_BYTES <= free.vram:
        footprint = Footprint(ram + there * machine.gpu_shares_memory, vram + there)
        if footprint.ram <= free.ram:
            return replace(plan, footprint=footprint, projector="gpu")
    return replace(plan, footprint=Footprint(ram + size + _ENCODING_BYTES, vram), projector="cpu")


def _with_experts_placed(header: Header, preset: Preset, machine: Machine, free: Footprint) -> Preset:
    """Keep a mixture's experts on the CPU, if the rest then fits the GPU and the CPU reads less for each token."""
    is_open = preset.cpu_experts is None and preset.gpu_layers is None
    if not (is_open and free.vram and (experts := expert_bytes(header))):
        return preset
    placed, layers = replace(preset, cpu_experts=True), header.number("block_count") + 1
    by_layers, by_experts = (_fit_without_projector(header, each, machine, free) for each in (preset, placed))
    if by_experts.verdict == "too big" or by_experts.plan.gpu_layers < layers:
        return preset
    active = experts * header.number("expert_used_count") / header.number("expert_count")
    left_on_cpu = (header.size - experts + active) * (1 - by_layers.plan.gpu_layers / layers)
    return placed if by_layers.verdict == "too big" or active < left_on_cpu else preset


def fit_of(header: Header, preset: Preset, machine: Machine, free: Footprint, projector_size: int = 0) -> Fit:
    """Plan how to load a model. A projector may shrink an automatic context, but never keeps the model from loading."""
    preset = _with_experts_placed(header, preset, machine, free)
    fit = _fit_without_projector(header, preset, machine, free)
    if not projector_size or fit.verdict == "too big":
        return fit
    windows, cache_type = [fit.plan.window], fit.plan.cache_type
    while not preset.context and windows[-1] // 2 >= _SMALLEST_VISION_WINDOW:
        windows.append(windows[-1] // 2)
    for window in windows:
        plan = _plan(header, preset, machine, free, window, cache_type)
        plan = _with_projector(plan, projector_size, header, machine, free)
        if plan.footprint.ram <= free.ram:
            return Fit(fit.verdict if plan.footprint.ram <= free.ram * _COMFORTABLE_SHARE else "tight", plan, free.ram)
    return fit._replace(projector_shortfall=plan.footprint.ram - free.ram)


def _fit_without_projector(header: Header, preset: Preset, machine: Machine, free: Footprint) -> Fit:
    """Take the preset's choices, and for the rest the largest settings that fit in `free`."""
    trained = header.number("context_length", _CPU_WINDOW)
    windows = [min(preset.context or (_GPU_WINDOW if free.vram else _CPU_WINDOW), trained)]
    while windows[-1] > _SMALLEST_DEFAULT_WINDOW:
        windows.append(max(windows[-1] // 2, _SMALLEST_DEFAULT_WINDOW))
    caches = [None, _SMALLER_CACHE] if _may_shrink_cache(header, preset) else [None]
    candidates = [_plan(header, preset, machine, free, size, cache) for size in windows for cache in caches]
    allowed = candidates[: len(caches)] if preset.context else candidates
    fitting = [each for each in allowed if each.footprint.ram <= free.ram]
    if not fitting:
        smaller = next((each.window for each in candidates if each.footprint.ram <= free.ram), 0)
        return Fit("too big", allowed[-1], free.ram, smaller)
    # The smallest window is the last resort. Before it comes a smaller cache type, and before that any useful window.
    fitting = [each for each in fitting if each.window >= _SMALLEST_USEFUL_WINDOW] or fitting
    exact = [each for each in fitting if not each.cache_type]
    on_gpu = [each for each in exact if each.gpu_layers > header.number("block_count") and each.window >= 8192]
    comfortable = [each for each in (*on_gpu, *exact, *fitting) if each.footprint.ram <= free.ram * _COMFORTABLE_SHARE]
    chosen = comfortable[0] if comfortable else fitting[-1]
    # Layers that the user has forced on to the GPU are tried, since a driver may spill them into main memory.
    return Fit("fits" if comfortable and chosen.footprint.vram <= free.vram else "tight", chosen, free.ram)


def fit_to_load(header: Header, preset: Preset, machine: Machine, free: Footprint, projector_size: int = 0) -> Fit:
    """As `fit_of`, but a model that is too big is an error, unless its preset says to load it anyway."""
    fit = fit_of(header, preset, machine, free, projector_size)
    if fit.verdict != "too big" or preset.load_anyway:
        return fit
    plan, smaller = fit.plan, fit.smaller
    remedy = (
        f"Try --context {smaller}, or close other programs."
        if smaller
        else "Pick a smaller model, or free some memory."
    )
    raise TooBigError(
        f"{preset.name} needs about {short_size(plan.footprint.ram)} of memory with a context of "
        f"{plan.window:,} tokens, and {short_size(free.ram)} is free.",
        f"{remedy} --load-anyway overrules this estimate.",
    )
