import random

import pytest

from tuffy_tui.core.errors import UsageError
from tuffy_tui.core.stops import StopScanner, checked_stops


def test_the_text_ends_before_the_stop_that_is_complete_first_at_any_chunking():
    chance = random.Random(0)
    for _ in range(500):
        text, *stops = ("".join(chance.choices("ab\n", k=size)) for size in (20, 3, 4, 5))
        ends = (end for end in range(len(text) + 1) if text[:end].endswith(tuple(stops)))
        end = next(ends, None)
        wanted = text if end is None else text[: end - max(len(stop) for stop in stops if text[:end].endswith(stop))]
        scanner, size = StopScanner(stops), chance.randint(1, 20)
        shown = "".join(scanner.feed(text[start : start + size]) for start in range(0, len(text), size))
        assert (shown + scanner.finish(), scanner.has_stopped) == (wanted, end is not None)


def test_only_what_may_begin_a_stop_is_held_back():
    scanner = StopScanner(["END"])
    assert [scanner.feed(piece) for piece in ("The E", "N", "T is")] == ["The ", "", "ENT is"]


def test_empty_stops_are_dropped_and_too_many_refused():
    assert checked_stops(["", "\n"]) == ("\n",)
    with pytest.raises(UsageError, match="32 stop sequences"):
        checked_stops(["a"] * 33)
