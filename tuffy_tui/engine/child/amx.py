"""Disables Intel's AMX instructions where llama.cpp was miscompiled for them.

GCC 12 drops the stores that set up the tiles, and the first prompt then ends in SIGILL. Tuffy's own build prevents
that, but pip's does not. Without AMX, llama.cpp uses AVX-512.
"""

import ctypes
import os
import signal
import sys
import warnings
from functools import cache
from itertools import count, takewhile
from typing import Any

import llama_cpp
from llama_cpp._ggml import libggml

_F32, _Q8_0 = 0, 8
_SIDE = 32
_SCRATCH = 2**20
_TOO_SMALL_FOR_TILES = 8192
_NO_SIGNAL_STACK = 2


class _Arena(ctypes.Structure):
    _fields_ = (("size", ctypes.c_size_t), ("memory", ctypes.c_void_p), ("holds_no_data", ctypes.c_bool))


class _SignalStack(ctypes.Structure):
    _fields_ = (("memory", ctypes.c_void_p), ("flags", ctypes.c_int), ("size", ctypes.c_size_t))


def is_built_in() -> bool:
    return sys.platform == "linux" and b"AMX_INT8 = 1" in llama_cpp.llama_print_system_info()


@cache
def avoid_if_broken() -> None:
    """Try AMX in a forked process, and disable it if that crashes. Call this before any model is loaded."""
    if is_built_in() and _trial_crashes():
        print("This build of llama.cpp crashes on AMX, so it is not used.", file=sys.stderr, flush=True)
        _disable_amx()


def _disable_amx() -> None:
    """Make llama.cpp's one request for AMX tiles fail: Linux refuses while a signal stack is too small for them."""
    libc, memory = ctypes.CDLL(None), ctypes.create_string_buffer(_TOO_SMALL_FOR_TILES)
    libc.sigaltstack(ctypes.byref(_SignalStack(ctypes.addressof(memory), 0, len(memory))), None)
    buffer_type()
    libc.sigaltstack(ctypes.byref(_SignalStack(None, _NO_SIGNAL_STACK, 0)), None)


def buffer_type() -> ctypes.c_void_p | None:
    registry = _call("ggml_backend_cpu_reg")
    address = _call("ggml_backend_reg_get_proc_address", registry, b"ggml_backend_dev_get_extra_bufts")
    listed = ctypes.CFUNCTYPE(ctypes.POINTER(ctypes.c_void_p), ctypes.c_void_p)(address.value or 0)(None)
    kinds = (ctypes.c_void_p(kind) for kind in takewhile(bool, (listed[index] for index in count())))
    return next((kind for kind in kinds if ctypes.string_at(_call("ggml_backend_buft_name", kind)) == b"AMX"), None)


def _trial_crashes() -> bool:
    if sys.platform != "linux":
        return False
    import resource

    with warnings.catch_warnings(action="ignore"):  # Other threads hold no lock that the trial takes.
        trial = os.fork()
    if not trial:
        try:
            resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
            _multiply()
        finally:
            os._exit(0)
    return os.waitstatus_to_exitcode(os.waitpid(trial, 0)[1]) == -signal.SIGILL


def _multiply() -> None:
    if kind := buffer_type():
        side = ctypes.c_int64(_SIDE)
        tiled, plain = (_call("ggml_init", _Arena(_SCRATCH, None, holds_no_data)) for holds_no_data in (True, False))
        weights = _call("ggml_new_tensor_2d", tiled, _Q8_0, side, side)
        _call("ggml_backend_alloc_ctx_tensors_from_buft", tiled, kind)
        product = _call("ggml_mul_mat", plain, weights, _call("ggml_new_tensor_2d", plain, _F32, side, side))
        graph = _call("ggml_new_graph", plain)
        _call("ggml_build_forward_expand", graph, product)
        _call("ggml_graph_compute_with_ctx", plain, graph, 1)


def _call(name: str, *arguments: Any) -> ctypes.c_void_p:
    function = libggml[name]  # An object of its own, so that the binding's keeps its types.
    function.restype = ctypes.c_void_p
    return ctypes.c_void_p(function(*arguments))
