"""The choice of threads, on simulated machines with noisy clocks."""

import random
from statistics import mean

import pytest

from tuffy_tui.engine.child.thread_policy import CpuUsage, ThreadPolicy

PERIOD = 0.1
SIZES = [2, 4, 8, 16, 32, 64]
SOME_TAKEN = [(cores, taken) for cores in SIZES for taken in sorted({1, cores // 2, cores - 1})]


class Machine:
    """Busy loops on `cores`. The `niced` ones give way to the engine, and the `stubborn` ones are niced but do not.

    `light` is the part of a core that brief work such as drawing takes. Prefill threads that sleep use the share
    `sharing` of the time that they are entitled to.
    """

    def __init__(self, cores, writing=None, **load):
        self.cores, self.writing = cores, writing or cores
        self.policy = ThreadPolicy(self.writing, cores)
        self._random = random.Random(cores)
        self.set_load(**load)

    def set_load(self, taken=0, niced=0, stubborn=0, light=0.03, sharing=1.0):
        self._taken, self._niced, self._stubborn, self._light, self._sharing = taken, niced, stubborn, light, sharing

    def write(self, seconds):
        """The threads in each period, and their speed in cores. One that lacks a core all but stops the others."""
        counts = []
        for _ in range(round(seconds / PERIOD)):
            counts.append(threads := min(self.writing, self.policy.free))
            self.policy.observe(self._usage(threads), threads)
        return counts, mean(count if count <= max(self.free, 1) else 0.05 for count in counts)

    def read(self, batches):
        """The speed in cores over batches of three seconds, none of which is restarted."""
        return mean(self._batch(self.policy.prefill_threads()) for _ in range(batches))

    def reading_speed(self, threads):
        if threads <= self.free:
            return threads
        return self._entitled(threads) * (self._sharing if threads > 1 else 1)

    @property
    def free(self):
        return self.cores - self._taken - self._stubborn

    def _batch(self, threads):
        for _ in range(30):
            own = self.reading_speed(threads) if threads > self.policy.free else None
            self.policy.observe(self._usage(threads, own), threads, is_prefill=True)
        return self.reading_speed(threads)

    def _entitled(self, threads):
        if self.free <= 0:
            return threads * self.cores / (threads + self.cores - self.free)
        return min(threads, (threads + self.free) / 2)

    def _usage(self, threads, own=None):
        light = self._random.uniform(0.5, 1.5) * self._light
        if own is None:
            # A thread too many shares a core with a loop, or with another thread.
            is_stacked = threads > 1 and self._random.random() < 0.5
            own = min(threads, max(self.free, 0.5)) if is_stacked else self._entitled(threads)
        spare = self.free - own - light
        own += min(spare, 0) if threads <= self.free else 0
        niced = min(self._niced, max(spare, 0))
        idle = max(spare - niced, 0)
        niced += self._stubborn
        # Each running thread's time is known to a tick, and each processor's to a hundredth of a second.
        own, idle, niced = self._noisy(own, own, 0.016), self._noisy(idle, idle, 0.04), self._noisy(niced, own, 0.04)
        return CpuUsage(PERIOD, own, idle, niced)

    def _noisy(self, value, cores, each):
        return max(value + self._random.gauss(0, each * cores**0.5), 0)


@pytest.mark.parametrize("cores", SIZES)
@pytest.mark.parametrize("light", [0.03, 0.18])
def test_an_idle_machine_keeps_its_threads_while_the_screen_is_drawn(cores, light):
    counts, _ = Machine(cores, light=light).write(60)
    assert mean(counts) > 0.98 * cores


@pytest.mark.parametrize(("cores", "taken"), SOME_TAKEN)
def test_the_threads_follow_a_load_within_a_second_both_ways(cores, taken):
    machine = Machine(cores)
    for _ in range(5):
        machine.write(2)
        machine.set_load(taken=taken)
        assert machine.write(1)[0][-1] == cores - taken
        assert machine.write(10)[1] > 0.95 * (cores - taken)
        machine.set_load()
        assert cores in machine.write(0.5)[0]


@pytest.mark.parametrize("cores", SIZES)
def test_a_load_that_keeps_changing_is_followed_closely(cores):
    machine, spans, got, possible = Machine(cores), random.Random(1), 0, 0
    for _ in range(60):
        machine.set_load(taken=spans.randrange(cores // 2 + 1))
        seconds = spans.randrange(10, 50) * PERIOD
        got, possible = got + seconds * machine.write(seconds)[1], possible + seconds * machine.free
    assert got > 0.9 * possible


def test_one_burst_costs_one_period():
    machine = Machine(2)
    machine.write(1)
    machine.set_load(taken=1)
    machine.write(PERIOD)
    machine.set_load()
    assert machine.write(3 * PERIOD)[0] == [1, 2, 2]


def test_load_on_cores_that_writing_does_not_need_changes_nothing():
    assert set(Machine(64, writing=16, taken=40).write(10)[0]) == {16}


@pytest.mark.parametrize("cores", SIZES)
def test_cores_are_taken_back_from_niced_work(cores):
    machine = Machine(cores, taken=cores // 2, niced=cores)
    machine.write(2)
    machine.set_load(niced=cores)
    assert machine.write(20)[1] > 0.9 * cores


@pytest.mark.parametrize("cores", SIZES)
def test_niced_work_that_does_not_give_way_is_seldom_tried(cores):
    machine = Machine(cores, stubborn=cores // 2)
    assert machine.write(60)[1] > 0.95 * machine.free
    machine.set_load()
    assert cores in machine.write(0.5)[0]


@pytest.mark.parametrize("cores", SIZES)
@pytest.mark.parametrize("share_taken", [0.1, 0.5, 0.9, 1, 2])
@pytest.mark.parametrize("sharing", [0.3, 0.6, 0.9])
def test_prefill_shares_cores_where_that_gets_it_more_time(cores, share_taken, sharing):
    machine = Machine(cores, taken=max(int(cores * share_taken), 1), sharing=sharing)
    best = max(machine.reading_speed(threads) for threads in (max(machine.free, 1), cores))
    assert machine.read(40) > 0.9 * best


def test_the_period_in_which_a_load_arrives_is_not_held_against_sharing():
    policy = ThreadPolicy(2, 2)
    for own in (1.98, 1.4, 0.85, *[0.97] * 30):
        policy.observe(CpuUsage(PERIOD, own, 0), 2, is_prefill=True)
        assert policy.prefill_threads() == 2


def test_threads_that_cannot_sleep_never_share():
    policy = ThreadPolicy(8, 8, can_sleep=False)
    policy.observe(CpuUsage(PERIOD, 4, 0), 8, is_prefill=True)
    assert (policy.prefill_threads(), policy.should_restart(8, 4, done=0.9)) == (4, True)


def test_a_batch_starts_again_only_if_it_then_ends_sooner():
    policy = ThreadPolicy(16, 16)
    assert [policy.should_restart(4, 16, done) for done in (0.1, 0.7, 0.8)] == [True, True, False]
    assert not policy.should_restart(15, 16, 0.05)
    policy.observe(CpuUsage(PERIOD, 6, 6), 16, is_prefill=True)
    assert [policy.should_restart(16, 12, done) for done in (0.3, 0.6)] == [True, False]


def test_only_niced_work_makes_threads_count_as_misplaced():
    policy = ThreadPolicy(2, 2)
    usages = [CpuUsage(PERIOD, 1, 0, 1), CpuUsage(PERIOD, 1, 0, 0), CpuUsage(PERIOD, 1.8, 0, 0.2)]
    assert [policy.is_misplaced(usage, 2) for usage in usages] == [True, False, False]
