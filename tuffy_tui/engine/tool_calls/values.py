"""Parses values in JSON, Python or Gemma notation. One parser serves, since the three never conflict."""

import json
import re
from typing import Any

from tuffy_tui.engine.tool_calls.syntax import GEMMA_QUOTE

_BLANKS = re.compile(r"\s*")
_STRING = re.compile(r""""((?:[^"\\]|\\.)*+)"|'((?:[^'\\]|\\.)*+)'""", re.DOTALL)
_ESCAPE = re.compile(r"(?:\\u[0-9a-fA-F]{4})+|\\x[0-9a-fA-F]{2}|\\.", re.DOTALL)
_ESCAPED = dict(zip("nrtbf\\/'\"", "\n\r\t\b\f\\/'\"", strict=True))
_NUMBER = re.compile(r"-?\d+(\.\d+)?([eE][-+]?\d+)?")
_WORDS = {"true": True, "false": False, "null": None, "True": True, "False": False, "None": None}
_BARE_KEY = re.compile(r"[^:=,(){}\[\]]+")


class Cursor:
    """An offset in a text. Each method advances it, or raises `ValueError`."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.offset = 0

    def take(self, pattern: str | re.Pattern[str]) -> re.Match[str] | None:
        if match := re.compile(pattern).match(self.text, self.offset):
            self.offset = match.end()
        return match

    def expect(self, pattern: str | re.Pattern[str]) -> re.Match[str]:
        if match := self.take(pattern):
            return match
        raise ValueError(f"expected {pattern} at {self.offset}")

    def until(self, pattern: str) -> str:
        """Advance past the next `pattern`, and return the text before it."""
        if not (match := re.compile(pattern).search(self.text, self.offset)):
            raise ValueError(f"no {pattern} after {self.offset}")
        passed, self.offset = self.text[self.offset : match.start()], match.end()
        return passed

    def value(self) -> Any:
        self.take(_BLANKS)
        if self.take(r"\{"):
            members = self.members(":", "}")
            self.expect("}")
            return members
        if self.take(r"\["):
            items = []
            while not self.take(r"\s*\]"):
                items.append(self.value())
                self.expect(r"\s*(,|(?=\]))")
            return items
        if number := self.take(_NUMBER):
            return float(number[0]) if number[1] or number[2] else int(number[0])
        if word := self.take("|".join(_WORDS)):
            return _WORDS[word[0]]
        return self._string()

    def members(self, separator: str, closer: str) -> dict[str, Any]:
        """Parse key-value pairs, and stop before `closer`."""
        members, end = {}, f"(?={re.escape(closer)})"
        while not self.take(rf"\s*{end}"):
            self.take(_BLANKS)
            is_quoted = self.text.startswith(('"', "'", GEMMA_QUOTE), self.offset)
            key = self._string() if is_quoted else self.expect(_BARE_KEY)[0].strip()
            self.expect(rf"\s*{separator}")
            members[key] = self.value()
            self.expect(rf"\s*(,|{end})")
        return members

    def _string(self) -> str:
        if self.take(re.escape(GEMMA_QUOTE)):
            return self.until(re.escape(GEMMA_QUOTE))
        return _ESCAPE.sub(_unescaped, self.expect(_STRING)[0][1:-1])


def _unescaped(match: re.Match[str]) -> str:
    escape = match[0]
    if len(escape) == 2:
        return _ESCAPED.get(escape[1], escape)
    return str(json.loads(f'"{escape}"')) if escape[1] == "u" else chr(int(escape[2:], 16))
