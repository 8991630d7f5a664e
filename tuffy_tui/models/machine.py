"""What this machine can give a model."""

import os
import platform
import shutil
import sys
from pathlib import Path
from typing import NamedTuple

_CGROUP = Path("/sys/fs/cgroup")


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
    cores = psutil.cpu_count(logical=False) or os.cpu_count() or 1
    if hasattr(os, "sched_getaffinity"):
        cores = min(cores, len(os.sched_getaffinity(0)))
    if len(quota := _cgroup_numbers("cpu.max")) == 2:
        cores = min(cores, max(1, quota[0] // quota[1]))
    is_apple_silicon = sys.platform == "darwin" and platform.machine() == "arm64"
    return Machine(total, free, cores, is_apple_silicon or shutil.which("nvidia-smi") is not None, is_apple_silicon)


def _cgroup_numbers(name: str) -> list[int]:
    """A container's limits, which the machine's own figures do not show."""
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
