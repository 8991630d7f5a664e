"""Token counts for a model whose tokeniser is out of reach."""

import math
import re
from collections.abc import Iterator

from tuffy_tui.core.messages import Request

_TOKENS_AROUND_A_MESSAGE = 4
_TOKENS_FOR_AN_IMAGE = 1000
_BYTES_PER_TOKEN = 3.6  # Counting UTF-8 bytes puts a CJK character near one token, where it belongs.
_MOST_CHARACTERS_PER_TOKEN = 7  # No tokeniser averages this on real text, in any language.
_FEWEST_CHARACTERS_TO_JUDGE = 4000


def guess_tokens(text: str) -> float:
    return len(text.encode(errors="replace")) / _BYTES_PER_TOKEN


def was_cut(request: Request, reported: int) -> bool:
    """Whether a server has counted so few tokens that it cannot have read the whole request."""
    enough = max(_FEWEST_CHARACTERS_TO_JUDGE, reported * _MOST_CHARACTERS_PER_TOKEN)
    if sum(map(len, _texts(request))) < enough:
        return False
    # A run of one character, such as indentation, can be a single token.
    return sum(len(re.sub(r"(.)\1+", r"\1", text)) for text in _texts(request)) >= enough


class Estimator:
    """A guess from the text's length, corrected by what the server last reported."""

    def __init__(self) -> None:
        self._scale = 1.0
        self._offset = 0.0

    def count(self, request: Request) -> int:
        return max(1, math.ceil(_guess(request) * self._scale + self._offset))

    def learn(self, request: Request, reported: int) -> None:
        """Within reason, a difference is the tokeniser's. A surplus past that is text that the server adds."""
        guess = _guess(request)
        self._scale = min(max(reported / guess, 0.5), 1.6)
        self._offset = max(0.0, reported - guess * self._scale)

    def learn_from_overflow(self, request: Request, at_least: int) -> None:
        """All of the surplus counts as the tokeniser's, so that a shorter request is seen to fit."""
        self._scale, self._offset = max(self._scale, at_least / _guess(request)), 0.0


def _texts(request: Request) -> Iterator[str]:
    for tool in request.tools:
        yield from (tool.name, tool.description, tool.parameters)
    for message in request.messages:
        yield message.text
        yield from (call.name + call.arguments for call in message.calls)
        yield from (result.text for result in message.results)


def _guess(request: Request) -> float:
    messages = request.messages
    images = sum(len(message.images) + sum(len(each.images) for each in message.results) for message in messages)
    framing = _TOKENS_AROUND_A_MESSAGE * len(messages) + _TOKENS_FOR_AN_IMAGE * images
    return sum(map(guess_tokens, _texts(request))) + framing
