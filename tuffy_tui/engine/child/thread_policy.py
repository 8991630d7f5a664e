"""Decides how many threads to run, from the processor time that the engine gets. It reads no clock and no file."""

from collections import deque
from statistics import median_low
from typing import NamedTuple

# The part of a core that the threads may lose before one has to go, and that may be missing when one is added.
_SHORTFALL, _SLACK = 0.35, 0.25
_FIRST_DISTRUST_SECONDS, _LONGEST_DISTRUST_SECONDS = 0.5, 16.0
_CROWDED = 0.75  # With more of the cores free than this, there is too little to gain from the others.
_SHARING_MARGIN = 0.9  # Sharing wins a near tie, since it takes up a freed core in mid-batch.
_MEMORY_SECONDS = 30.0
_SMOOTHING = 0.15
_RESTART_MARGIN = 1.1


class CpuUsage(NamedTuple):
    """How the processors spent some `seconds`, in cores: on the engine, on nothing, and on others' niced work."""

    seconds: float
    own: float
    idle: float
    niced: float = 0.0


class _Yield(NamedTuple):
    """The cores' worth of time that one way of prefilling got, and when."""

    cores: float
    at: float


class ThreadPolicy:
    """Tracks the number of `free` cores, up to the most threads for `writing` or `reading`.

    A model's threads meet hundreds of times for each token, so one that has to wait for a core stops them all.
    Generation therefore runs on the free cores only. Prefill's steps are long enough to share cores with other
    programs, if its threads sleep while they wait. On a crowded machine it does that, unless it gets less time so.
    """

    def __init__(self, writing: int, reading: int, *, can_sleep: bool = True) -> None:
        self.free = self._most = max(writing, reading)
        self._reading = reading
        self._can_sleep = can_sleep
        self._now = 0.0
        self._own = 0.0
        self._recent: deque[int] = deque([self._most], maxlen=3)
        self._distrust_seconds = _FIRST_DISTRUST_SECONDS
        self._trusts_niced_at = 0.0
        self._shared: _Yield | None = None
        self._alone: _Yield | None = None

    def observe(self, usage: CpuUsage, running: int, *, is_prefill: bool = False) -> None:
        """Take in a period in which `running` threads were at work throughout, or 0 if the work had gaps."""
        self._now += usage.seconds
        self._own = usage.own
        available = usage.own + usage.idle
        had_cores = 0 < running <= self.free
        is_short = available < running - _SHORTFALL
        if had_cores and is_short:
            self._distrust_niced(usage)
        if is_prefill and running == self._reading > self.free:
            self._shared = self._smoothed(self._shared, usage.own)
        elif is_prefill and 0 < running < self._reading:
            self._alone = self._smoothed(self._alone, usage.own)
        if self._now >= self._trusts_niced_at:
            available += usage.niced
        kept = running if had_cores and not is_short else 1
        found = min(max(int(available + _SLACK), kept), self._most)
        self._recent.append(found)
        # Cores are given up at once. They are taken when two of the last three periods agree.
        self.free = min(found, max(self.free, median_low(self._recent)))
        if self.free == self._most:
            self._shared = self._alone = None

    def is_misplaced(self, usage: CpuUsage, running: int) -> bool:
        """Whether threads lacked cores only because niced work kept some, which it would give up to them."""
        available = usage.own + usage.idle
        return running <= self.free and available < running - _SHORTFALL <= available + usage.niced

    def prefill_threads(self) -> int:
        """The threads for a long batch."""
        if not self._can_sleep or self.free > self._reading * _CROWDED:
            return min(self.free, self._reading)
        shared, alone = self._recall(self._shared), self._recall(self._alone)
        is_better_shared = shared is None or shared >= _SHARING_MARGIN * (self.free if alone is None else alone)
        return self._reading if is_better_shared else self.free

    def should_restart(self, running: int, wanted: int, done: float) -> bool:
        """Whether a batch that is `done` to that share would end sooner if it began again on `wanted` threads."""
        if wanted == running or wanted > self.free:
            return False
        if running <= self.free:
            return (1 - done) * wanted > _RESTART_MARGIN * running
        # Threads that cannot sleep spin away nearly all the time that they get.
        return not self._can_sleep or (1 - done) * wanted > _RESTART_MARGIN * self._own

    def _distrust_niced(self, usage: CpuUsage) -> None:
        """Niced work usually gives way, but not from another session or control group. Then it is tried ever less."""
        longer = min(2 * self._distrust_seconds, _LONGEST_DISTRUST_SECONDS)
        self._distrust_seconds = longer if usage.niced > _SHORTFALL else _FIRST_DISTRUST_SECONDS
        self._trusts_niced_at = self._now + self._distrust_seconds

    def _smoothed(self, earlier: _Yield | None, cores: float) -> _Yield:
        before = self._recall(earlier) or max(cores, self.free)  # One poor period must not rule a way out.
        return _Yield(before + _SMOOTHING * (cores - before), self._now)

    def _recall(self, measured: _Yield | None) -> float | None:
        return measured.cores if measured and self._now - measured.at < _MEMORY_SECONDS else None
