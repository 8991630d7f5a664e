"""GBNF for the JSON strings that have a schema's pattern, format or length."""

import re
from functools import cache, lru_cache
from itertools import groupby

from tuffy_tui.engine.tool_calls.grammar import either, escaped, literal
from tuffy_tui.engine.tool_calls.schemas import Schema

# No escape spells half of a surrogate pair, which many parsers refuse.
STRING_RULES = r"""
hex ::= [0-9a-fA-F]
char ::= [^"\\\x00-\x1F] | "\\" (["\\/bfnrt] | "u" ([0-9a-ce-fA-CE-F] hex | [dD] [0-7]) hex hex)
string ::= "\"" char* "\""
date ::= [1-9] [0-9]{3} "-" ("0" [1-9] | "1" [0-2]) "-" ("0" [1-9] | [12] [0-9] | "3" [01])
hours ::= ([01] [0-9] | "2" [0-3]) ":" [0-5] [0-9]
time ::= hours ":" [0-5] [0-9] ("." [0-9]{1,6})? ("Z" | [-+] hours)
date-time ::= date "T" time
uuid ::= hex{8} "-" hex{4} "-" hex{4} "-" hex{4} "-" hex{12}
"""
_FORMATS = ("date", "time", "date-time", "uuid")
_MOST_REPEATS = 1000  # llama.cpp makes a rule for each, and refuses a few thousand.
_JSON_ESCAPES = {'"': '\\"', "\\": "\\\\", "\n": "\\n", "\t": "\\t"}
_REGEX_PART = re.compile(
    r"""(?P<group>\((?:\?:|\?P?<\w+>)?(?!\?))
    |(?P<same>[)|])
    |(?P<anchor>[$^])
    |(?P<count>[*+?]|\{\d+(?:,\d*)?\})\??
    |(?P<set>\[\^?\]?(?:\\.|[^]\\])*\]|\\(?:u[0-9a-fA-F]{4}|x[0-9a-fA-F]{2}|[dDsSwWnt\W_])|[^\\(\[])
    |(?P<unknown>.)""",
    re.VERBOSE | re.DOTALL,
)


def string_for(schema: Schema, *, uses_patterns: bool) -> str:
    """An expression for the schema's strings. Only the first of its pattern, format and length is enforced."""
    pattern = schema.get("pattern")
    content = _translated(pattern) if uses_patterns and isinstance(pattern, str) else ""
    if not content and schema.get("format") in _FORMATS:
        content = schema["format"]
    content = content or repeated("char", count_in(schema, "minLength") or 0, count_in(schema, "maxLength"))
    return f'"\\"" {content} "\\""'


def count_in(schema: Schema, keyword: str) -> int | None:
    count = schema.get(keyword)
    return int(count) if isinstance(count, int | float) and count >= 0 else None


def repeated(rule: str, fewest: int, most: int | None) -> str:
    """A rule, repeated. A very large bound is left open."""
    if most == 0:
        return '""'
    upper = "" if most is None or not fewest <= most <= _MOST_REPEATS else most
    return f"{rule}{{{min(fewest, _MOST_REPEATS)},{upper}}}"


def _translated(pattern: str) -> str:
    """A regular expression as GBNF. Empty if it has more than sets, groups, choices, counts and anchors."""
    parts = []
    for part in _REGEX_PART.finditer(pattern):
        match part.lastgroup:
            case "group":
                parts.append('(""')  # A choice may be empty.
            case "same":
                parts.append('| ""' if part[0] == "|" else ")")
            case "count":
                parts.append(part["count"])
            case "set" if characters := _characters(part[0]):
                parts.append(characters)
            case "anchor":
                pass
            case _:
                return ""
    before, after = ("" if is_anchored else "char*" for is_anchored in ("^" in pattern[:2], "$" in pattern[-2:]))
    return f'{before} ("" {" ".join(parts)}) {after}'


@lru_cache(maxsize=256)
def _characters(expression: str) -> str:
    """The JSON spellings of the characters that an expression for one character matches."""
    try:
        matched = re.findall(expression, _alphabet(), re.ASCII)
    except re.error:
        return ""
    codes = [ord(each) for each in matched if len(each) == 1 and each not in _JSON_ESCAPES]
    runs = [[code for _, code in run] for _, run in groupby(enumerate(codes), lambda pair: pair[1] - pair[0])]
    ranges = "".join(f"{escaped(chr(run[0]))}-{escaped(chr(run[-1]))}" for run in runs)
    options = [literal(spelling) for character, spelling in _JSON_ESCAPES.items() if character in matched]
    if ranges:
        options.append(f"[{ranges}]")
    return either(options) if options else ""


@cache
def _alphabet() -> str:
    """The characters that a string with a pattern may have: the Basic Multilingual Plane, less most controls."""
    return "\t\n" + "".join(map(chr, (*range(0x20, 0x7F), *range(0xA0, 0xD800), *range(0xE000, 0xFFFD))))
