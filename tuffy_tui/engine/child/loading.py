"""Loading a model's weights, and making its context."""

import os
import re
from collections.abc import Callable
from pathlib import Path

from tuffy_tui.core.errors import ModelFileError, OutOfMemoryError, TuffyError
from tuffy_tui.engine.child import native
from tuffy_tui.engine.child.native import Pointer, api
from tuffy_tui.engine.limits import BATCH, SEQUENCES, cells_for
from tuffy_tui.engine.options import LoadOptions


def load_weights(options: LoadOptions, on_progress: Callable[[float], bool]) -> Pointer:
    params = api.llama_model_default_params()
    params.n_gpu_layers = options.gpu_layers
    params.progress_callback = api.llama_progress_callback(lambda fraction, _: on_progress(fraction))
    weights = api.llama_model_load_from_file(os.fsencode(options.path), params)
    if not weights:
        raise _load_failure(options.path)
    return weights


def make_context(weights: Pointer, options: LoadOptions) -> Pointer:
    on_gpu = options.gpu_layers > 0
    params = api.llama_context_default_params()
    params.n_ctx = cells_for(options.window)
    params.n_batch = params.n_ubatch = BATCH
    params.n_threads = params.n_threads_batch = options.threads
    params.n_seq_max = SEQUENCES
    params.kv_unified = True  # Sequences share their cells, so a copy of one costs nothing.
    params.swa_full = False
    # On a CPU, flash attention reads a little faster and writes a quarter slower.
    params.flash_attn_type = api.LLAMA_FLASH_ATTN_TYPE_AUTO if on_gpu else api.LLAMA_FLASH_ATTN_TYPE_DISABLED
    context = api.llama_init_from_model(weights, params)
    if not context:
        raise _load_failure(options.path)
    return context


def _load_failure(path: str) -> TuffyError:
    name, reason = Path(path).name, native.take_error()
    if re.search("alloc|out of memory|mmap failed", reason):
        remedy = "Close other programs, pick a smaller model, or lower --context."
        return OutOfMemoryError(f"{name} does not fit in memory: {reason}.", remedy)
    if re.search("file bounds|end of file|failed to read", reason):
        return ModelFileError(f"{name} is cut short, as by an unfinished download.", "Download it again.")
    remedy = "It may be damaged, or too new for this llama.cpp. Download it again, or pick another model."
    return ModelFileError(f"llama.cpp cannot load {name}: {reason}.", remedy)
