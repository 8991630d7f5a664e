"""Chooses the prebuilt wheels that this machine can run, and the backend to build for."""

import ctypes
import os
import platform
import re
import shutil
import sys
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from environment import output_of, succeeds

CPU_INFO = Path("/proc/cpuinfo")
GRAPHICS_CARDS = Path("/sys/class/drm")
# The x86-64 wheels use all of these, with no check of their own.
_NEEDED_FLAGS = {"sse4_2", "avx", "avx2", "bmi2", "fma", "f16c"}
# With either, a build has faster kernels than the wheels: those of faster-kernels.cmake, or Arm's dot product.
_FASTER_IF_BUILT = {"avx2", "asimddp"}
# The CUDA versions that have an index, newest first, with the lowest and highest compute capability of each.
_CUDA_VERSIONS = {
    **dict.fromkeys([(13, 2), (13, 0)], (7.5, 99.0)),
    **dict.fromkeys([(12, 5), (12, 4), (12, 3), (12, 2), (12, 1)], (6.0, 99.0)),
    (11, 8): (6.0, 8.9),
}
_AMD, _INTEL = "0x1002", "0x8086"
_INTEGRATED_INTEL = "0000:00:02.0"
_LEAST_AMD_MEMORY = 3 * 2**30  # An integrated one has less set aside.
_BUILD = "TUFFY_LOCAL=native scripts/run"


class Index(NamedTuple):
    name: str
    backend: str


def cpu_flags() -> set[str]:
    with suppress(OSError):
        if flags := re.search(r"^(?:flags|Features)\s*:(.*)", CPU_INFO.read_text(errors="replace"), re.MULTILINE):
            return set(flags[1].split())
    return set()


def is_apple_silicon() -> bool:
    return sys.platform == "darwin" and platform.machine() == "arm64"


def has_nvidia_gpu() -> bool:
    return succeeds("nvidia-smi", "-L")


def backend_to_build() -> str:
    if is_apple_silicon():
        return "Metal"  # llama-cpp-python turns it on by itself.
    return "CUDA" if (shutil.which("nvcc") or os.environ.get("CUDACXX")) and has_nvidia_gpu() else "CPU"


def can_load(library: str) -> bool:
    try:
        ctypes.CDLL(library)
    except OSError:
        return False
    return True


def cuda_runtime(major: int) -> tuple[int, int] | None:
    """The version of the installed CUDA runtime. The wheels leave out that and cuBLAS."""
    runtime, version = "libcudart.so.11.0" if major == 11 else f"libcudart.so.{major}", ctypes.c_int()
    if not (can_load(runtime) and can_load(f"libcublas.so.{major}")):
        return None
    ctypes.CDLL(runtime).cudaRuntimeGetVersion(ctypes.byref(version))
    return version.value // 1000, version.value % 1000 // 10


def cuda_index() -> Index | None:
    """The newest CUDA index that the driver, the runtime and every GPU can take."""
    stated = re.search(r"CUDA (?:\w+ )?Version\s*: (\d+)\.(\d+)", output_of("nvidia-smi") or "")
    listed = output_of("nvidia-smi", "--query-gpu=compute_cap", "--format=csv,noheader") or ""
    if not stated or not (capabilities := [float(each) for each in re.findall(r"\d+\.\d", listed)]):
        return None
    for (major, minor), (lowest, highest) in _CUDA_VERSIONS.items():
        if (major, minor) <= (int(stated[1]), int(stated[2])) and all(lowest <= gpu <= highest for gpu in capabilities):
            runtime = cuda_runtime(major)
            if runtime and (major, minor) <= runtime:
                return Index(f"cu{major}{minor}", "CUDA")
    return None


def has_discrete_gpu() -> bool:
    """Whether a GPU has memory of its own. An integrated one is often slower than the CPU."""
    for device in GRAPHICS_CARDS.glob("card*/device"):
        with suppress(OSError, ValueError):
            vendor = (device / "vendor").read_text().strip()
            if vendor == _INTEL and device.resolve().name != _INTEGRATED_INTEL:
                return True
            if vendor == _AMD and int((device / "mem_info_vram_total").read_text()) >= _LEAST_AMD_MEMORY:
                return True
    return has_nvidia_gpu()


def suitable_indexes() -> list[Index]:
    """The indexes to try, best first."""
    if is_apple_silicon():
        return [Index("metal", "Metal"), Index("cpu", "Metal")]  # The second one's wheel for macOS has Metal too.
    if sys.platform != "linux" or (platform.machine() == "x86_64" and not cpu_flags() >= _NEEDED_FLAGS):
        return []
    indexes = [cuda] if (cuda := cuda_index()) else []
    if backend_to_build() == "CUDA":
        return indexes  # A build for the GPU is worth more than a wheel of another kind.
    if has_discrete_gpu() and can_load("libvulkan.so.1"):
        indexes.append(Index("vulkan", "Vulkan"))
    return [*indexes, Index("cpu", "CPU")]


def advice(index: Index | None) -> str:
    """How to get a faster engine than the one from `index`, or than a build if that is `None`, if one can."""
    backend = index.backend if index else backend_to_build()
    if backend != "CPU" or os.environ.get("CMAKE_ARGS"):
        return ""
    if has_nvidia_gpu():
        return f"It does not use the NVIDIA GPU. For that, install the CUDA toolkit and run: {_BUILD}"
    if index and cpu_flags() & _FASTER_IF_BUILT:
        return f"A build for this processor runs models faster. To compile one, run: {_BUILD}"
    return ""
