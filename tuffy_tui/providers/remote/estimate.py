"""Estimates token counts for a remote model, whose tokeniser is not available."""

import math
import re
from collections.abc import Iterator

from tuffy_tui.core.messages import Request
from tuffy_tui.engine.image_registry import images_in

_TOKENS_AROUND_A_MESSAGE = 4
_TOKENS_FOR_AN_IMAGE, _TOKENS_FOR_A_LARGE_IMAGE = 1000, 1600
_BYTES_PER_TOKEN = 3.6  # Counting UTF-8 bytes puts a CJK character near one token, where it belongs.
_MOST_CHARACTERS_PER_TOKEN = 7  # No tokeniser averages this on real text, in any language.
_FEWEST_CHARACTERS_TO_JUDGE = 4000
_ENCRYPTED_PER_TOKEN = 5
_TOKENS_OF_DOUBT = 1000
_SMALLEST_SCALE_OF_NEW_TEXT, _USUAL_SCALE, _LARGEST_SCALE = 0.9, 1.6, 4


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
    """Guesses from the text's length, corrected by the counts that the server last reported.

    Some servers count the reasoning that is sent back to them and some drop it, and what an image costs varies
    twentyfold, so those two are learnt separately.
    """

    def __init__(self) -> None:
        self._scale = 1.0
        self._reasoning_share = 0.0
        self._image_share = 1.0
        self._most_pixels = 0
        self._offset = 0.0
        self._last_guess = 0.0

    def count(self, request: Request) -> int:
        """Estimate the tokens. Text added since the last report may be denser, so it is never assumed to be cheap."""
        guess = _guess(request)
        others = _reasoning(request) * self._reasoning_share + self._images(request)
        caution = max(0, guess - self._last_guess) * max(0, _SMALLEST_SCALE_OF_NEW_TEXT - self._scale)
        return max(1, math.ceil(guess * self._scale + caution + others + self._offset))

    def learn(self, request: Request, reported: float, window: int) -> None:
        """Learn from a count. A difference goes to images, then reasoning, the tokeniser, and the server's own text."""
        guess = self._last_guess = _guess(request)
        if images := _TOKENS_FOR_AN_IMAGE * len(pixels := _pixels(request)):
            self._most_pixels = max(pixels)
            rest = guess * self._scale + self._offset + _reasoning(request) * self._reasoning_share
            self._image_share = min(max((reported - rest) / images, 0), 2)
            reported -= images * self._image_share
        if reasoning := _reasoning(request):
            self._reasoning_share = min(max((reported - guess * self._scale - self._offset) / reasoning, 0), 2)
            reported -= reasoning * self._reasoning_share
        self._offset = min(max(0.0, reported - guess * _USUAL_SCALE), window / 4)
        # A short request is weak evidence that text is cheap, and believing it could overflow a long one.
        doubted = (reported + _TOKENS_OF_DOUBT * _SMALLEST_SCALE_OF_NEW_TEXT) / (guess + _TOKENS_OF_DOUBT)
        seen = (reported - self._offset) / guess
        self._scale = min(max(seen, min(doubted, _SMALLEST_SCALE_OF_NEW_TEXT), 0.5), _LARGEST_SCALE)

    def learn_from_overflow(self, request: Request, at_least: int) -> None:
        """Learn from a refusal. None of the excess counts as the server's own text, so a shorter request can fit."""
        if at_least > self.count(request):
            self.learn(request, at_least, 0)

    def _images(self, request: Request) -> float:
        """The tokens for images, scaled by area as most servers charge, since an icon says little of a photo."""
        learnt, known = _TOKENS_FOR_AN_IMAGE * self._image_share, self._most_pixels
        scaled = (learnt * pixels / known if known else 0 for pixels in _pixels(request))
        return sum(max(learnt, min(each, _TOKENS_FOR_A_LARGE_IMAGE)) for each in scaled)


def _reasoning(request: Request) -> float:
    return sum(max(guess_tokens(each.reasoning), len(each.native) / _ENCRYPTED_PER_TOKEN) for each in request.messages)


def _texts(request: Request) -> Iterator[str]:
    for tool in request.tools:
        yield from (tool.name, tool.description, tool.parameters)
    for message in request.messages:
        yield message.text
        yield from (call.name + call.arguments for call in message.calls)
        yield from (result.text for result in message.results)


def _pixels(request: Request) -> list[int]:
    """The pixel count of each image, or 0 where that is not known."""
    return [image.width * image.height for image in images_in(request)]


def _guess(request: Request) -> float:
    return sum(map(guess_tokens, _texts(request))) + _TOKENS_AROUND_A_MESSAGE * len(request.messages)
