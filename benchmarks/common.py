"""What the benchmarks share."""

import compileall
import sys
import tempfile
import time
from contextlib import contextmanager, nullcontext
from pathlib import Path

import psutil

from tests.support.server import sealed_off
from tests.support.sessions import engines, paths_of, services
from tests.support.terminal import TUFFY, Terminal
from tuffy_tui.engine.service import control

BARE = [sys.executable, str(Path(__file__).with_name("bare_app.py"))]


@contextmanager
def temporary_home():
    """Its engine is stopped before it is removed, since the engine may still be saving caches there."""
    with tempfile.TemporaryDirectory() as folder:
        try:
            yield Path(folder)
        finally:
            control.stop(paths_of(folder))


@contextmanager
def tuffy(*arguments, config="", home=None):
    """The app at 120x40, in a home of its own unless it is given one."""
    compileall.compile_dir(Path(__file__).parent.parent / "tuffy_tui", quiet=1)  # As an installation does.
    with nullcontext(home) if home else temporary_home() as folder:
        if config:
            Path(folder, "config.toml").write_text(config)
        with Terminal(
            [*TUFFY, *map(str, arguments)], TUFFY_HOME=str(folder), HF_HUB_OFFLINE="1", **sealed_off()
        ) as terminal:
            terminal.home = Path(folder)
            yield terminal


def time_until(terminal, marker: str, seconds=120) -> float:
    """When `marker` next appears in the raw output. Emulating the screen would be slower than the app."""
    start, deadline = len(terminal.output), time.monotonic() + seconds
    while terminal.output.find(marker.encode(), start) < 0:
        assert time.monotonic() < deadline, terminal.screen
        terminal.read(0.005)
    return time.monotonic()


def seconds_to_echo(terminal) -> float:
    """From the process's start until a key, typed every 10 ms once the terminal is raw, shows on the screen."""
    while "ж".encode() not in terminal.output:
        assert time.monotonic() - terminal.started < 60, terminal.screen
        if terminal.is_raw:
            terminal.type("ж\x1b[C")  # The arrow makes each a key of its own, and not part of a paste.
        pass_time(terminal, 0.01)
    return time.monotonic() - terminal.started


def pass_time(terminal, seconds):
    deadline = time.monotonic() + seconds
    while (left := deadline - time.monotonic()) > 0:
        terminal.read(left)


def cpu_seconds(terminal, *, children=False) -> float:
    process = psutil.Process(terminal.process.pid)
    others = {*process.children(), *services(terminal.home), *engines(process.pid, terminal.home)} if children else ()
    return sum(sum(each.cpu_times()[:2]) for each in [process, *others])


def megabytes(terminal) -> float:
    return psutil.Process(terminal.process.pid).memory_info().rss / 1e6


def report(name, figure, target=""):
    print(f"{name:<46}{figure:<34}{target and f'target: {target}'}", flush=True)
