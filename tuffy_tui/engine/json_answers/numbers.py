"""GBNF for the numbers within a schema's bounds."""

import math
from collections.abc import Iterator
from fractions import Fraction

from tuffy_tui.engine.tool_calls.grammar import either
from tuffy_tui.engine.tool_calls.schemas import Schema

_MOST_DIGITS, _MOST_DECIMALS = 19, 6
_BOUNDS = ("minimum", "exclusiveMinimum", "maximum", "exclusiveMaximum")


def bounded_number(schema: Schema) -> str:
    """An expression for the numbers in range. Empty if there are no bounds, or if none of them can be written."""
    bounds = {name: Fraction(str(schema[name])) for name in _BOUNDS if type(schema.get(name)) in (int, float)}
    if not bounds:
        return ""
    options: list[str] = []
    for decimals in range(1 if schema["type"] == "integer" else _MOST_DECIMALS + 1):
        low, high = _scaled_range(bounds, decimals)
        options += _magnitudes(max(low, 0), high, decimals)
        options += (f'"-" {each}' for each in _magnitudes(max(-high, 1), -low, decimals))
    return either(options) if options else ""


def _scaled_range(bounds: dict[str, Fraction], decimals: int) -> tuple[int, int]:
    """The least and the greatest number with this many decimals, as integers without the point."""
    high = 10**_MOST_DIGITS - 1
    low = -high
    for name, bound in bounds.items():
        scaled = bound * 10**decimals
        match name:
            case "minimum":
                low = max(low, math.ceil(scaled))
            case "exclusiveMinimum":
                low = max(low, math.floor(scaled) + 1)
            case "maximum":
                high = min(high, math.floor(scaled))
            case _:
                high = min(high, math.ceil(scaled) - 1)
    return low, high


def _magnitudes(low: int, high: int, decimals: int) -> Iterator[str]:
    """Expressions for the integers from `low` to `high`, written with a point before their last `decimals` digits."""
    for width in range(decimals + 1, _MOST_DIGITS + 1):
        first, last = max(low, 10 ** (width - 1) if width > decimals + 1 else 0), min(high, 10**width - 1)
        if first <= last:
            for digits in _digit_classes(str(first).zfill(width), str(last).zfill(width)):
                yield " ".join([*digits[:-decimals], '"."', *digits[-decimals:]] if decimals else digits)


def _digit_classes(low: str, high: str) -> Iterator[list[str]]:
    """Sequences of character classes that together match `low` to `high`, which have the same length."""
    if not low:
        yield []
        return
    first, last, zeros, nines = int(low[0]), int(high[0]), "0" * len(low[1:]), "9" * len(low[1:])
    if first == last:
        yield from ([f"[{first}]", *rest] for rest in _digit_classes(low[1:], high[1:]))
        return
    if low[1:] != zeros:
        yield from _digit_classes(low, low[0] + nines)
        first += 1
    if high[1:] != nines:
        yield from _digit_classes(high[0] + zeros, high)
        last -= 1
    if first <= last:
        yield [f"[{first}-{last}]", *("[0-9]" for _ in zeros)]
