"""Whether a model will fit in memory, told from its size alone, before it is downloaded."""

from typing import Literal

from tuffy_tui.core.errors import TooBigError
from tuffy_tui.text.formatting import short_size

# These bound what `fit.py` finds for the usual architectures: at the smallest context, and at a useful one.
_LEAST_FACTOR, _AMPLE_FACTOR, _FIXED_BYTES = 1.1, 1.3, 600_000_000


def least_memory(size: int) -> int:
    return int(size * _LEAST_FACTOR) + _FIXED_BYTES


def guessed_fit(size: int, free: int) -> Literal["should fit", "tight", "too big"]:
    if least_memory(size) > free:
        return "too big"
    return "tight" if size * _AMPLE_FACTOR + _FIXED_BYTES > free else "should fit"


def require_room(title: str, size: int, free: int) -> None:
    if guessed_fit(size, free) == "too big":
        raise TooBigError(
            f"{title} needs about {short_size(least_memory(size))} of memory, and {short_size(free)} is free.",
            "Pick a smaller model, or free some memory. `tuffy models pull` with --anyway downloads it regardless.",
        )
