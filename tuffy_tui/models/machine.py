"""This machine's memory, cores, GPU and battery."""

import platform
import shutil
import sys
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from tuffy_tui.engine.cores import performance_cores

_CGROUP = Path("/sys/fs/cgroup")
_BACKENDS = {"cuda": "CUDA", "metal": "Metal", "hip": "ROCm", "vulkan": "Vulkan", "sycl": "SYCL"}


class Machine(NamedTuple):
    total_memory: int
    free_memory: int
    cores: int
    has_gpu: bool = False
    gpu_shares_memory: bool = False


def this_machine() -> Machine:
    import psutil

    memory = psutil.virtual_memory()
    total, free = memory.total, memory.available
    if limit := _cgroup_numbers("memory.max"):
        held = _cgroup_numbers("memory.stat")[:1]  # Its first line counts what cannot be dropped like a file's pages.
        total, free = min(total, limit[0]), min(free, limit[0] - sum(held))
    cores = performance_cores()
    is_apple_silicon = sys.platform == "darwin" and platform.machine() == "arm64"
    return Machine(total, free, cores, is_apple_silicon or shutil.which("nvidia-smi") is not None, is_apple_silicon)


def backend() -> str:
    """What llama.cpp was built for, told from its libraries without loading them. Empty if it is not installed."""
    from importlib.util import find_spec

    if not (spec := find_spec("llama_cpp")) or not spec.origin:
        return ""
    libraries = " ".join(path.name for path in Path(spec.origin).with_name("lib").glob("*ggml-*"))
    return next((title for name, title in _BACKENDS.items() if f"ggml-{name}" in libraries), "CPU")


def free_gpu_memory(machine: Machine, built_for: str) -> int:
    """Estimate the free GPU memory without starting an engine. It is 0 where only the engine can tell."""
    import subprocess

    if built_for == "Metal" and machine.gpu_shares_memory:
        return machine.total_memory * 2 // 3  # What macOS lets the GPU hold.
    if built_for != "CUDA":
        return 0
    command = ["nvidia-smi", "--query-gpu=memory.free", "--format=csv,noheader,nounits"]
    try:
        output = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, timeout=5, check=True).stdout
    except (OSError, subprocess.SubprocessError):
        return 0
    return sum(int(word) for word in output.split() if word.isdigit()) * 2**20


def held_by_engine() -> int:
    """The memory that unloading this process's largest model would free."""
    import psutil

    held = [0]
    for child in psutil.Process().children():
        with suppress(psutil.Error):
            if "tuffy_tui.engine.child.main" in child.cmdline() and (memory := memory_of(child.pid)):
                held.append(memory[1])
    return max(held)


def _cgroup_numbers(name: str) -> list[int]:
    """The numbers in a cgroup file: a container's limits, which the machine's own figures do not show."""
    try:
        return [int(word) for word in (_CGROUP / name).read_text().split() if word.isdigit()]
    except OSError:
        return []


def memory_of(pid: int) -> tuple[int, int] | None:
    """A process's resident memory, and the part of it that is not mapped files, which count as free already."""
    import psutil

    try:
        memory = psutil.Process(pid).memory_info()
    except psutil.Error:
        return None
    return memory.rss, memory.rss - getattr(memory, "shared", 0)


def is_on_battery() -> bool:
    import psutil

    with suppress(AttributeError, OSError, RuntimeError, ValueError):
        battery = psutil.sensors_battery()
        return battery is not None and battery.power_plugged is False
    return False
