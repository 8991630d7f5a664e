"""The `system_stats` tool. Processes are listed by name only, since a command line may hold a secret."""

import asyncio
import platform
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil

from tuffy_tui.text.formatting import counted, one_line, short_size
from tuffy_tui.tools.base import Arguments, Output, ToolContext

_SAMPLE_SECONDS, _TOP = 0.3, 5


class _Usage(NamedTuple):
    name: str
    cpu: float
    memory: int


async def system_stats(arguments: Arguments, job: ToolContext) -> Output:
    return await asyncio.to_thread(_report, job.folder)


def _report(folder: Path) -> Output:
    # CPU use is the difference between two readings, and this takes the first.
    processes = list(psutil.process_iter(["cpu_percent"]))
    cpu, memory, uses = psutil.cpu_percent(_SAMPLE_SECONDS), psutil.virtual_memory(), []
    for process in processes:
        with suppress(psutil.Error), process.oneshot():
            name = f"{one_line(process.name(), 30)} (pid {process.pid})"
            uses.append(_Usage(name, process.cpu_percent(), process.memory_info().rss))
    hours = (time.time() - psutil.boot_time()) / 3600
    lines = [
        f"System: {platform.system()} {platform.machine()}, up {hours:.1f} hours",
        f"CPU: {cpu:.0f}% of {counted(psutil.cpu_count() or 1, 'core')}",
        f"Memory: {memory.percent:.0f}% used, {short_size(memory.available)} free of {short_size(memory.total)}",
    ]
    with suppress(OSError):
        disk = psutil.disk_usage(str(folder))
        lines.append(f"Disk: {disk.percent:.0f}% used, {short_size(disk.free)} free of {short_size(disk.total)}")
    busiest = sorted((use for use in uses if use.cpu), key=lambda use: -use.cpu)[:_TOP]
    largest = sorted(uses, key=lambda use: -use.memory)[:_TOP]
    lines.append("Top by CPU: " + (", ".join(f"{use.name} {use.cpu:.0f}%" for use in busiest) or "all idle"))
    lines.append("Top by memory: " + ", ".join(f"{use.name} {short_size(use.memory)}" for use in largest))
    return Output("\n".join(lines), outcome=f"CPU {cpu:.0f}% · RAM {memory.percent:.0f}%")
