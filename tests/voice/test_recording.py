import numpy as np
import pytest

from tuffy_tui.voice.child.recording import Recording
from tuffy_tui.voice.child.samples import RATE, Resampler


def times(seconds):
    return np.arange(int(seconds * RATE)) / RATE


def quiet(seconds):
    return np.zeros(int(seconds * RATE))


def syllables(seconds):
    """Pitched bursts, three a second."""
    pitched = sum(np.sin(2 * np.pi * 140 * overtone * times(seconds)) / overtone for overtone in range(1, 8))
    return 0.1 * pitched * (times(seconds) * 3 % 1 < 0.7)


def noise(count, level=1.0):
    return np.random.default_rng(0).normal(0, level, count)


def record(*parts, room=0.002):
    sound = np.concatenate([*parts, quiet(9)])
    sound = (sound + noise(len(sound), room)).astype(np.float32)
    recording, pieces = Recording(1.2), []
    for start in range(0, len(sound), 1600):
        pieces += recording.add(sound[start : start + 1600])
        if recording.ending:
            break
    last = dict(pieces + (late := recording.finish()))
    return recording, [len(samples) / RATE for samples in last.values()], late


@pytest.mark.parametrize("source", [8000, 22_050, 44_100, 48_000])
def test_resampling_in_blocks_keeps_a_tone_and_drops_what_is_too_high(source):
    clock = np.arange(source) / source
    sound = np.sin(2 * np.pi * 1000 * clock) + (source > 24_000) * np.sin(2 * np.pi * 11_000 * clock)
    resample, cuts = Resampler(source, RATE), np.sort(np.random.default_rng(0).integers(0, source, 200))
    result = np.concatenate([resample(block) for block in np.split(sound.astype(np.float32), cuts)])
    assert RATE - 30 < len(result) <= RATE
    assert np.abs(result - np.sin(2 * np.pi * 1000 * times(1))[: len(result)])[40:].max() < 0.01


@pytest.mark.parametrize("room", [0, 0.002, 0.03])
@pytest.mark.parametrize("wait", [0, 5])
def test_it_ends_on_the_pause_after_speech_with_its_piece_already_out(room, wait):
    sound = syllables(2) + (room == 0) * noise(2 * RATE, 0.001)  # With no room to be heard, as behind a noise gate.
    recording, pieces, late = record(quiet(wait), sound, quiet(0.9), sound, room=room)
    assert (recording.ending, late) == ("pause", [])
    assert recording.seconds == pytest.approx(wait + 4.8 + 1.2, abs=0.2)
    assert pieces == [pytest.approx(5.4, abs=0.3)]


def test_it_waits_longer_after_a_first_word():
    recording, *_ = record(syllables(0.3), quiet(1.5), syllables(2))
    assert recording.seconds > 4.8


@pytest.mark.parametrize(
    "sound",
    [
        0.1 * np.sin(2 * np.pi * 120 * times(9)),
        noise(9 * RATE, 0.05) * (1.1 + np.sin(4 * times(9))),
        noise(9 * RATE, 0.4) * np.exp(-200 * (times(9) % 0.17)),
        np.full(9 * RATE, np.nan),
    ],
    ids=["hum", "gusts", "typing", "garbage"],
)
def test_noise_is_not_speech(sound):
    recording, pieces, _ = record(sound)
    assert (recording.ending, round(recording.seconds), pieces) == ("nothing", 8, [])


def test_only_a_microphone_that_gives_zeros_is_dead():
    assert record(room=0)[0].is_dead
    assert not record(room=0.0002)[0].is_dead


def test_a_long_recording_is_cut_into_pieces_that_whisper_can_hear_and_has_a_limit(monkeypatch):
    monkeypatch.setattr("tuffy_tui.voice.child.recording.LONGEST_SECONDS", 70)
    recording, pieces, _ = record(syllables(80))
    assert recording.ending == "length"
    assert max(pieces) < 30
    assert sum(pieces) == pytest.approx(70, abs=0.3)
