"""Prompt-lookup drafting: guesses the next tokens from an earlier occurrence of the last ones, if that pays off."""

from collections import deque
from collections.abc import Sequence
from itertools import cycle, islice
from statistics import median, median_low

import numpy as np

from tuffy_tui.engine.limits import LONGEST_DRAFT

# A draft goes in one batch with the token before it. The CPU kernels take rows in fours, so 7 cost more than 8.
_BATCHES = (2, 4, 8, 16, LONGEST_DRAFT + 1)
_PRIOR_COST = 0.3  # Of each further token in a batch, as a share of a token alone. Timings soon replace it.
_LEAST_GAIN = 1.1
# The initial chance that a match of 1, 2 to 3, 4 to 7, 8 to 15, 16 to 31, or more tokens continues for one more.
_PRIOR_CHANCES = (0.15, 0.4, 0.65, 0.8, 0.9, 0.95)
_PRIOR_WEIGHT = 4
_DECAY = 0.96


class Drafter:
    """Proposes drafts. It scores each guess even when it drafts nothing, and so learns for free when to start again."""

    def __init__(self, prompt: Sequence[int], window: int, *, loses_whole_drafts: bool = False) -> None:
        """If the cache `loses_whole_drafts`, the correct part of a wrong draft has to be evaluated again."""
        self._loses_whole_drafts = loses_whole_drafts
        self._tokens = np.empty(window + 1, np.int32)
        self._tokens[: len(prompt)] = prompt
        self._count = len(prompt)
        # For each place, how many tokens before it are the same as the reply's last.
        self._matches = np.zeros(window + 2, np.int32)
        self._source = self._match = 0
        self._chances = list(_PRIOR_CHANCES)
        self._weights = [float(_PRIOR_WEIGHT)] * len(_PRIOR_CHANCES)
        self._seconds_alone: deque[float] = deque(maxlen=9)
        self._costs = {size: deque([1 + _PRIOR_COST * (size - 1)], maxlen=5) for size in _BATCHES}

    def follow(self, token: int) -> None:
        count = self._count
        if self._match:
            bucket = _bucket(self._match)
            self._weights[bucket] = self._weights[bucket] * _DECAY + 1
            is_right = int(self._tokens[self._source]) == token
            self._chances[bucket] += (is_right - self._chances[bucket]) / self._weights[bucket]
        matches = self._matches[: count + 1]
        matches[1:] = (matches[:-1] + 1) * (self._tokens[:count] == token)
        self._source = count - int(matches[::-1].argmax())  # Of the longest, the latest.
        self._match = int(matches[self._source])
        self._tokens[count] = token
        self._count += 1

    def draft(self, most: int) -> list[int]:
        """The draft with the best expected tokens per second, which is often an empty one."""
        if not (self._match and self._seconds_alone):
            return []
        if len(image_cells := np.flatnonzero(self._tokens[self._source : self._count][: _BATCHES[-1]] < 0)):
            most = min(most, int(image_cells[0]))  # A reply cannot contain an image.
        best, best_gain, chance, tokens = 0, _LEAST_GAIN, 1.0, 1.0
        for length in range(1, min(most + 1, _BATCHES[-1])):
            chance *= self._chances[_bucket(self._match + length - 1)]
            tokens += chance
            if length + 1 in self._costs:
                cost = median_low(self._costs[length + 1])
                again = tokens - chance * (length + 1) if self._loses_whole_drafts else 0
                if (gain := tokens / (cost + again * (cost - 1) / length)) > best_gain:
                    best, best_gain = length, gain
        # What follows the source may run up to the present, as in a list of like lines, and then it repeats.
        return list(islice(cycle(self._tokens[self._source : self._count][:best].tolist()), best))

    def seconds_for(self, size: int) -> float:
        nearest = next((each for each in _BATCHES if each >= size), _BATCHES[-1])
        return median(self._seconds_alone) * median_low(self._costs[nearest])

    def record_time(self, size: int, seconds: float) -> None:
        if size == 1:
            self._seconds_alone.append(max(seconds, 1e-9))
        else:
            self._costs[size].append(max(seconds / median(self._seconds_alone), 1))


def _bucket(match: int) -> int:
    return min(match.bit_length(), len(_PRIOR_CHANCES)) - 1
