"""Loads a model's weights, and creates its context."""

import ctypes
import mmap
import os
import re
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from tuffy_tui.core.errors import ModelFileError, OutOfMemoryError, TuffyError, UsageError
from tuffy_tui.engine.child import native
from tuffy_tui.engine.child.native import Pointer, api
from tuffy_tui.engine.limits import BATCH, LONGEST_DRAFT, SEQUENCES
from tuffy_tui.engine.options import LoadOptions

_SMALL_STATES = (b"lfm2", b"lfm2moe", b"lfm3")
_EXPERTS = rb"\.ffn_(up|down|gate|gate_up)_(ch)?exps"


class _Placement(ctypes.Structure):
    """llama.cpp's `llama_model_tensor_buft_override`, which the binding lacks."""

    _fields_ = (("pattern", ctypes.c_char_p), ("buffer_type", ctypes.c_void_p))


def load_weights(options: LoadOptions, on_progress: Callable[[float], bool]) -> Pointer:
    params = api.llama_model_default_params()
    params.n_gpu_layers = options.gpu_layers
    params.progress_callback = api.llama_progress_callback(lambda fraction, _: on_progress(fraction))
    # The empty second one ends the list.
    placements = (_Placement * 2)(_Placement(_EXPERTS, native.cpu_buffer_type()))
    if options.cpu_experts:
        params.tensor_buft_overrides = ctypes.addressof(placements)
    weights = api.llama_model_load_from_file(os.fsencode(options.path), params)
    if not weights:
        raise _load_failure(options)
    release_file_pages()
    return weights


def make_context(weights: Pointer, options: LoadOptions) -> Pointer:
    params = api.llama_context_default_params()
    params.n_ctx = options.window  # Side requests borrow the chat's cells, so none are held in reserve.
    params.n_batch, params.n_ubatch = max(options.batch, BATCH), options.batch
    params.n_threads, params.n_threads_batch = options.threads, options.reading_threads or options.threads
    params.n_seq_max = SEQUENCES
    params.n_rs_seq = LONGEST_DRAFT if _keeps_states_of_drafts(weights, options) else 0
    params.kv_unified = True  # Sequences share their cells, so a copy of one costs nothing.
    params.swa_full = False
    params.type_k = params.type_v = getattr(api, f"GGML_TYPE_{options.cache_type.upper()}")
    params.flash_attn_type = getattr(api, f"LLAMA_FLASH_ATTN_TYPE_{_flash_attention(options)}")
    native.forget_errors()
    context = api.llama_init_from_model(weights, params)
    if not context:
        raise _load_failure(options)
    return context


def _keeps_states_of_drafts(weights: Pointer, options: LoadOptions) -> bool:
    """Whether to keep a recurrent state for each token of a draft. Qwen3.5's would take gigabytes, and slow it down."""
    architecture = ctypes.create_string_buffer(64)
    api.llama_model_meta_val_str(weights, b"general.architecture", architecture, len(architecture))
    has_room = min(options.batch, options.window) > LONGEST_DRAFT + 1  # llama.cpp aborts otherwise.
    return options.drafting and has_room and architecture.value in _SMALL_STATES


def _flash_attention(options: LoadOptions) -> str:
    if options.flash_attention is not None:
        return "ENABLED" if options.flash_attention else "DISABLED"
    if options.cache_type != "f16":
        return "ENABLED"
    # On a CPU it makes prefill a little faster and generation a quarter slower.
    return "AUTO" if options.gpu_layers else "DISABLED"


def _load_failure(options: LoadOptions) -> TuffyError:
    name, reason = Path(options.path).name, native.take_error()
    if re.search("cache type|quantized V cache", reason):
        cause = f"{name} cannot have a {options.cache_type} cache: {reason}."
        return UsageError(cause, 'Set cache_type = "f16" for it in config.toml.')
    if re.search("alloc|out of memory|mmap failed", reason):
        remedy = "Close other programs, pick a smaller model, or lower --context."
        return OutOfMemoryError(f"{name} does not fit in memory: {reason}.", remedy)
    if re.search("file bounds|end of file|failed to read", reason):
        return ModelFileError(f"{name} is cut short, as by an unfinished download.", "Download it again.")
    remedy = "It may be damaged, or too new for this llama.cpp. Download it again, or pick another model."
    return ModelFileError(f"llama.cpp cannot load {name}: {reason}.", remedy)


def release_file_pages() -> None:
    """Release the resident pages of GGUF files, which would nearly double the engine's memory.

    On a CPU, llama.cpp copies most four-bit tensors into a faster layout, and keeps the file's pages as well. Those
    that are still in use come back from the page cache.
    """
    if sys.platform != "linux":
        return
    with suppress(OSError):
        for line in Path("/proc/self/maps").read_bytes().splitlines():
            span, access, *_, name = line.split(maxsplit=5)
            if access == b"r--s" and _is_gguf(name):
                start, end = (int(address, 16) for address in span.split(b"-"))
                ctypes.CDLL(None).madvise(ctypes.c_void_p(start), ctypes.c_size_t(end - start), mmap.MADV_DONTNEED)


def _is_gguf(name: bytes) -> bool:
    """Check the magic number, since the caches of other programs name their files by a hash."""
    path = Path(os.fsdecode(name))
    with suppress(OSError):
        if path.is_file():
            with path.open("rb") as file:
                return file.read(4) == b"GGUF"
    return False
