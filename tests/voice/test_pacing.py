from types import SimpleNamespace

import pytest

from tuffy_tui.voice.pacing import Pacer

RATE = 1000
LOUD, QUIET = b"\x00\x20" * RATE, bytes(200)


@pytest.mark.parametrize(
    ("first", "seconds_later", "breath"),
    [(LOUD + QUIET, 0.2, 600), (LOUD + QUIET, 0.001, 0), (LOUD, 0.2, 0), (LOUD + QUIET, 2, 0)],
    ids=["between sentences", "within a burst", "within a word", "after a wait that was pause enough"],
)
async def test_a_breath_comes_only_between_sentences(monkeypatch, first, seconds_later, breath):
    clock = SimpleNamespace(monotonic=iter([100, 100 + seconds_later]).__next__)
    monkeypatch.setattr("tuffy_tui.voice.pacing.time", clock)
    pacer = Pacer(RATE)
    pacer.add(first)
    pacer.add(LOUD)
    pacer.end()
    assert b"".join([block async for block in pacer]) == first + bytes(breath) + LOUD
