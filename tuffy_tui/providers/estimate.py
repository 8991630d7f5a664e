"""Token counts for a model whose tokeniser is out of reach."""

import math

from tuffy_tui.core.messages import Request

_TOKENS_AROUND_A_MESSAGE = 4
_BYTES_PER_TOKEN = 3.6  # Counting UTF-8 bytes puts a CJK character near one token, where it belongs.


def guess_tokens(text: str) -> float:
    return len(text.encode()) / _BYTES_PER_TOKEN


class Estimator:
    """A guess from the text's length, corrected by what the server last reported."""

    def __init__(self) -> None:
        self._scale = 1.0
        self._offset = 0.0

    def count(self, request: Request) -> int:
        return max(1, math.ceil(self._guess(request) * self._scale + self._offset))

    def learn(self, request: Request, reported: int) -> None:
        """Within reason, a difference is the tokeniser's. A surplus past that is text that the server adds."""
        guess = self._guess(request)
        self._scale = min(max(reported / guess, 0.6), 1.6)
        self._offset = max(0.0, reported - guess * self._scale)

    @staticmethod
    def _guess(request: Request) -> float:
        return sum(guess_tokens(message.text) + _TOKENS_AROUND_A_MESSAGE for message in request.messages)
