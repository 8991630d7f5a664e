"""Audio as arrays: encoding it for the pipe, and resampling."""

import base64
import math

import numpy as np
from numpy.typing import NDArray

Samples = NDArray[np.float32]
RATE = 16_000  # Whisper's.
SILENCE: Samples = np.zeros(0, np.float32)
_ZERO_CROSSINGS = 12


def packed(samples: Samples) -> str:
    return base64.b64encode((np.clip(samples, -1, 1) * 32767).astype("<i2").tobytes()).decode()


def unpacked(text: str) -> Samples:
    return np.frombuffer(base64.b64decode(text), "<i2").astype(np.float32) / np.float32(32768)


class Resampler:
    """A streaming windowed-sinc resampler, which also filters out aliasing. Blocks join without a click."""

    def __init__(self, source: int, target: int) -> None:
        common = math.gcd(source, target)
        self._up, self._down = target // common, source // common
        cutoff = 0.95 * min(1, target / source)
        reach = math.ceil(_ZERO_CROSSINGS / cutoff)
        distance = np.arange(1 - reach, reach + 1) - np.arange(self._up)[:, None] / self._up
        filters = np.sinc(cutoff * distance) * np.cos(np.pi * distance / (2 * reach)) ** 2
        self._filters = (filters / filters.sum(axis=1, keepdims=True)).astype(np.float32)
        self._held = np.zeros(reach - 1, np.float32)
        self._next = 0  # Where the next sample lies in what is held, in steps of 1/up.

    def __call__(self, block: Samples) -> Samples:
        if self._up == self._down:
            return block
        held, taps = np.concatenate([self._held, block]), self._filters.shape[1]
        positions = np.arange(self._next, (len(held) - taps + 1) * self._up, self._down)
        if not len(positions):
            self._held = held
            return SILENCE
        windows = np.lib.stride_tricks.sliding_window_view(held, taps)[positions // self._up]
        used, self._next = divmod(int(positions[-1]) + self._down, self._up)
        self._held = held[used:]
        resampled: Samples = np.einsum("ij,ij->i", windows, self._filters[positions % self._up])
        return resampled
