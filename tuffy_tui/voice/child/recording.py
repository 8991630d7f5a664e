"""Voice activity detection: finding the speech in a recording, and its end.

Speech is sound that is both well above the background level and pitched, as vowels are. A fan has no pitch, a hum is
part of the background, and a key click is too short.
"""

from typing import NamedTuple

import numpy as np

from tuffy_tui.voice.child.samples import RATE, SILENCE, Samples
from tuffy_tui.voice.limits import LONGEST_SECONDS, SECONDS_TO_BEGIN

_HOP, _WINDOW = 320, 640
_PER_SECOND = RATE // _HOP  # Frames, which are the unit of all that follows.
_BACKGROUND_FRAMES = 5 * _PER_SECOND
_SHORTEST_VOWEL, _FIRST_WORD = 4, 20
_MARGIN = 20  # For the consonants on either side of a vowel.
_LONGEST_PIECE, _CUT_WITHIN = 28 * _PER_SECOND, 8 * _PER_SECOND  # Whisper hears 30 seconds at a time.
_DEAD_DB, _FAINTEST_DB, _ABOVE_NOISE_DB, _BELOW_VOICE_DB = -100, -62, 6, 25
_PITCHED = 0.45
_LAGS = slice(RATE // 400, RATE // 70)
_TAPER = np.hanning(_WINDOW)
_TAPER_CORRELATION = np.correlate(_TAPER, _TAPER, "full")[_WINDOW - 1 :][_LAGS] / (_TAPER @ _TAPER)
_HERTZ = np.fft.rfftfreq(2 * _WINDOW, 1 / RATE)
_BAND = np.clip((_HERTZ - 80) / 220, 0, 1) ** 2 * (_HERTZ < 3000)


class Piece(NamedTuple):
    """A stretch to transcribe. It replaces an earlier one of the same `number`."""

    number: int
    samples: Samples


class Recording:
    def __init__(self, pause_seconds: float) -> None:
        frames = (LONGEST_SECONDS + 1) * _PER_SECOND
        self._pause = pause_seconds * _PER_SECOND
        self._samples = np.zeros(frames * _HOP + _WINDOW, np.float32)
        self._levels, self._pitched, self._vowels = np.zeros(frames), np.zeros(frames, bool), np.zeros(frames, bool)
        self._length = self._frames = 0
        self._number = self._piece_start = self._emitted_to = 0

    @property
    def seconds(self) -> float:
        return self._length / RATE

    @property
    def has_speech(self) -> bool:
        return bool(self._vowels.any())

    @property
    def is_dead(self) -> bool:
        """Whether it is quieter than any room: the microphone is muted, or the system withholds it."""
        return bool(self._frames and (self._levels[: self._frames] <= _DEAD_DB).all())

    @property
    def loudness(self) -> float:
        """The current level from 0 to 1, for a meter."""
        latest = self._levels[max(0, self._frames - 4) : self._frames].max(initial=_DEAD_DB)
        return float(np.clip((latest + 65) / 50, 0, 1))

    @property
    def ending(self) -> str:
        """Why it should stop now, if it should: `pause`, `nothing` or `length`."""
        vowels = np.flatnonzero(self._vowels)
        if not len(vowels):
            return "nothing" if self.seconds >= SECONDS_TO_BEGIN else ""
        stretch = 1.5 if len(vowels) < _FIRST_WORD else 1  # People say "So," and then think.
        if self._frames - vowels[-1] >= self._pause * stretch:
            return "pause"
        return "length" if self.seconds >= LONGEST_SECONDS else ""

    def add(self, block: Samples) -> list[Piece]:
        """Add samples. A piece is returned at each short pause, so that its text is ready if the pause is the last."""
        block = np.nan_to_num(block[: len(self._samples) - _HOP - self._length])
        self._samples[self._length : self._length + len(block)] = block
        self._length += len(block)
        self._measure()
        self._find_vowels()
        pieces = []
        if self._frames - self._piece_start >= _LONGEST_PIECE:
            cut = self._quietest_frame()
            pieces += self._emit(cut, is_cut=True)
            self._number, self._piece_start, self._emitted_to = self._number + 1, cut, 0
        is_pausing = not self._vowels[max(0, self._frames - _MARGIN) : self._frames].any()
        return pieces + (self._emit(self._frames) if is_pausing else [])

    def finish(self) -> list[Piece]:
        return self._emit(self._frames)

    def _measure(self) -> None:
        fresh = self._samples[self._frames * _HOP : self._length]
        if len(fresh) < _WINDOW:
            return
        windows = np.lib.stride_tricks.sliding_window_view(fresh, _WINDOW)[::_HOP]
        centred = windows - windows.mean(axis=1, keepdims=True)
        correlation = np.fft.irfft(np.abs(np.fft.rfft(centred * _TAPER, 2 * _WINDOW)) ** 2 * _BAND)
        energy, new = correlation[:, 0] + 1e-12, slice(self._frames, self._frames + len(windows))
        self._levels[new] = 10 * np.log10(energy / (_TAPER @ _TAPER))
        self._pitched[new] = (correlation[:, _LAGS] / _TAPER_CORRELATION).max(axis=1) / energy > _PITCHED
        self._frames = new.stop

    def _find_vowels(self) -> None:
        """Mark loud, pitched frames. Recent ones are judged again, since the background may be heard only later."""
        start = max(0, self._frames - _BACKGROUND_FRAMES)
        levels = self._levels[start : self._frames]
        live = levels[levels > _DEAD_DB]  # Devices start with zeros, which say nothing of the background.
        if len(live) < _SHORTEST_VOWEL:
            return
        voice = np.percentile(self._levels[self._vowels], 75) if self.has_speech else _DEAD_DB
        least = max(_FAINTEST_DB, np.percentile(live, 10) + _ABOVE_NOISE_DB, voice - _BELOW_VOICE_DB)
        run = np.ones(_SHORTEST_VOWEL)
        whole_runs = np.convolve((levels > least) & self._pitched[start : self._frames], run, "valid") == len(run)
        self._vowels[start : self._frames] |= np.convolve(whole_runs, run) > 0

    def _quietest_frame(self) -> int:
        start, width = self._frames - _CUT_WITHIN, 10
        smoothed = np.convolve(self._levels[start : self._frames], np.ones(width), "valid")
        return start + int(smoothed.argmin()) + width // 2

    def _emit(self, end: int, *, is_cut: bool = False) -> list[Piece]:
        vowels = np.flatnonzero(self._vowels[self._piece_start : end]) + self._piece_start
        if not len(vowels):  # If some of it was emitted, that now belongs to the next piece.
            return [Piece(self._number, SILENCE)] if is_cut and self._emitted_to else []
        first, last = max(self._piece_start, vowels[0] - _MARGIN), min(end, int(vowels[-1]) + _MARGIN)
        if last == self._emitted_to:
            return []
        self._emitted_to = last
        return [Piece(self._number, self._samples[first * _HOP : last * _HOP])]
