"""Validation rules for settings."""

from collections.abc import Callable
from typing import Any, NamedTuple


class Rule(NamedTuple):
    """A test of a value. `wanted` describes the valid values, and completes "It must be …"."""

    wanted: str
    accepts: Callable[[Any], bool]


def number(low: float, high: float) -> Rule:
    return Rule(f"a number from {low} to {high}", lambda value: type(value) in (int, float) and low <= value <= high)


def whole(low: int, high: int) -> Rule:
    return Rule(f"a whole number from {low} to {high}", lambda value: type(value) is int and low <= value <= high)


def one_of(*choices: str) -> Rule:
    return Rule(f"one of {', '.join(choices)}", lambda value: value in choices)


SWITCH = Rule("true or false", lambda value: isinstance(value, bool))
TEXT = Rule("text in quotes", lambda value: isinstance(value, str) and bool(value.strip()))
TEXTS = Rule('a list such as ["one", "two"]', lambda value: isinstance(value, list) and all(map(TEXT.accepts, value)))
TABLE = Rule("a table, with its name in square brackets", lambda value: isinstance(value, dict))
