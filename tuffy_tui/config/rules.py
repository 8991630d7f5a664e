"""Validation rules for settings."""

import re
from collections.abc import Callable
from typing import Any, NamedTuple


class Rule(NamedTuple):
    """A test of a value. `wanted` describes the valid values, and completes "It must be …"."""

    wanted: str
    accepts: Callable[[Any], bool]


def rules_of(kind: type) -> dict[str, Rule]:
    """The rules of a class's fields that are declared as `Annotated[type, rule]`, by name."""
    return {name: hint.__metadata__[0] for name, hint in kind.__annotations__.items() if hasattr(hint, "__metadata__")}


def number(low: float, high: float) -> Rule:
    return Rule(f"a number from {low} to {high}", lambda value: type(value) in (int, float) and low <= value <= high)


def whole(low: int, high: int) -> Rule:
    return Rule(f"a whole number from {low} to {high}", lambda value: type(value) is int and low <= value <= high)


def one_of(*choices: str) -> Rule:
    return Rule(f"one of {', '.join(choices)}", lambda value: value in choices)


def matching(wanted: str, pattern: str) -> Rule:
    return Rule(wanted, lambda value: isinstance(value, str) and bool(re.fullmatch(pattern, value)))


SWITCH = Rule("true or false", lambda value: isinstance(value, bool))
TEXT = Rule("text in quotes", lambda value: isinstance(value, str) and bool(value.strip()))
TEXTS = Rule('a list such as ["one", "two"]', lambda value: isinstance(value, list) and all(map(TEXT.accepts, value)))
ADDRESS = matching("an address that starts with http:// or https://", r"(?is)\s*https?://\S.*")
TABLE = Rule("a table, with its name in square brackets", lambda value: isinstance(value, dict))
