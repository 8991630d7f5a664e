"""Finding `@path` in a message."""

import re
from collections.abc import Callable
from typing import NamedTuple

_PATH = r""""([^"\n]*)("?)|'([^'\n]*)('?)|((?:\\ |\S)*)"""
_MENTION = re.compile(rf"(?<![^\s(\[])@(?:{_PATH})")
_LONGEST_PATH = 1024


class Mention(NamedTuple):
    row: int
    start: int
    end: int
    path: str
    is_closed: bool


def mentions_in(lines: list[str]) -> list[Mention]:
    return [
        Mention(row, *match.span(), _path_of(match), bool(match[2] or match[4]))
        for row, line in enumerate(lines)
        for match in (_MENTION.finditer(line) if "@" in line else ())
        if len(match[0]) <= _LONGEST_PATH
    ]


def unquoted(written: str) -> str:
    """The path without the quotes and escapes that a user or a terminal's drop puts in."""
    written = written.strip().removeprefix("@")
    return _path_of(match) if (match := re.fullmatch(_PATH, written)) else written


def as_mention(path: str, *, is_final: bool) -> str:
    """The path as `@path`, quoted if need be. Unless it `is_final`, the quote stays open for more."""
    quote = ("'" if '"' in path else '"') if re.search(r"""\s|^["']""", path) else ""
    return f"@{quote}{path}" + (f"{quote} " if is_final else "")


def _path_of(match: re.Match[str]) -> str:
    return match[1] or match[3] or re.sub(r"\\([ ()'&\[\]])", r"\1", match[5] or "")


def without_mentions(text: str, is_attached: Callable[[str], bool]) -> str:
    """The text without the mentions whose path `is_attached`. Others, such as `@dataclass`, are words like any."""
    return _MENTION.sub(lambda match: "" if is_attached(_path_of(match)) else match[0], text)
