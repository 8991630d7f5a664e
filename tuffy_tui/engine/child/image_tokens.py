"""Represents an image in a list of tokens, as one negative number for each cell of the KV cache that it fills.

The numbers are a hash of the image, so comparing two lists compares their images too. Each also has flags, so a list
shows where it can be cut and which position an index has. Index and position differ under M-RoPE, where a grid of cells
takes only as many positions as its longer side has cells.
"""

import hashlib
from collections.abc import Sequence

import numpy as np

_JOINED = 1  # It cannot be parted from the cell before it.
_NO_POSITION = 2  # It takes no position.
_CAPTURED = 4  # It is from a camera or a screen, and nothing of it may reach the disk.


def cells_of(identity: str, count: int, positions: int, *, is_whole: bool, is_captured: bool) -> list[int]:
    bits = np.frombuffer(hashlib.shake_128(identity.encode()).digest(4 * count), "<u4") >> 4 << 3
    bits |= _CAPTURED * is_captured
    bits[1:] |= _JOINED * is_whole
    bits[positions:] |= _NO_POSITION
    return list((~bits.astype(np.int32)).tolist())


def cut_before(tokens: Sequence[int], index: int) -> int:
    """The last index, up to this one, at which the tokens can be cut."""
    while _is_joined(tokens, index):
        index -= 1
    return index


def cut_after(tokens: Sequence[int], index: int) -> int:
    while _is_joined(tokens, index):
        index += 1
    return index


def position_of(tokens: Sequence[int], index: int) -> int:
    """The position of an index at which the tokens can be cut."""
    before = np.array(tokens[:index], np.int32)
    return index - int(np.count_nonzero(~before[before < 0] & _NO_POSITION))


def before_captured(tokens: Sequence[int]) -> int:
    return next((index for index, token in enumerate(tokens) if token < 0 and ~token & _CAPTURED), len(tokens))


def _is_joined(tokens: Sequence[int], index: int) -> bool:
    return 0 < index < len(tokens) and tokens[index] < 0 and bool(~tokens[index] & _JOINED)
