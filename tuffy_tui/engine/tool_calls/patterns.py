"""Patterns for the text around a call's arguments, with a private-use character (a slot) for each part that varies.

Whitespace in a pattern is the template's layout. A model may write other whitespace, or none.
"""

import re
from collections.abc import Iterator, Sequence
from itertools import takewhile

NAME, KEY, ID, INDEX = "\ue000", "\ue001", "\ue002", "\ue003"
# Optional whitespace, where the template writes none.
GAP = "\ue004"
SLOTS = NAME + KEY + ID + INDEX
TAG = re.compile(rf"<[^<>\s{SLOTS}]+>|\[/?[A-Z_]+\]")
_ATOM = re.compile(rf"{TAG.pattern}|\w+|.", re.DOTALL)
_PART = re.compile(rf"[{SLOTS}]|[\s{GAP}]+|[^\s{GAP}{SLOTS}]+")


def atoms(text: str) -> list[str]:
    """Split into tags, words and single characters. Comparing these, and not characters, never cuts a marker in two."""
    return _ATOM.findall(text)


def common_start(left: str, right: str) -> str:
    return "".join(_while_equal(atoms(left), atoms(right)))


def common_end(left: str, right: str) -> str:
    return "".join(_while_equal(atoms(left)[::-1], atoms(right)[::-1])[::-1])


def _while_equal(left: Sequence[str], right: Sequence[str]) -> list[str]:
    return [atom for atom, _ in takewhile(lambda pair: pair[0] == pair[1], zip(left, right, strict=False))]


def parts(pattern: str) -> Iterator[str]:
    """Split into slots, literal runs, and one `GAP` for each run of whitespace."""
    return (part if part.replace(GAP, "").strip() else GAP for part in _PART.findall(pattern))


def before_any_slot(pattern: str) -> str:
    return re.split(f"[{SLOTS}]", pattern)[0]


def regex(pattern: str, known: Sequence[str] = ()) -> str:
    """A pattern as a regex. Group `word` is its first name or key (one of `known`, or any word), `id` its first id."""
    word = "|".join([*(rf"{re.escape(each)}(?![\w.-])" for each in sorted(known, key=len, reverse=True)), r"[\w.-]+"])
    groups = {NAME: ("word", word), KEY: ("word", word), ID: ("id", r"[\w-]+")}
    named, written = set(), []
    for part in parts(pattern):
        if part in groups:
            group, body = groups[part]
            written.append(f"(?:{body})" if group in named else f"(?P<{group}>{body})")
            named.add(group)
        else:
            written.append({GAP: r"\s*", INDEX: r"\d+"}.get(part) or re.escape(part))
    return "".join(written)


def filled(pattern: str, word: str, id: str = "", index: int = 0) -> str:
    return pattern.translate(str.maketrans({NAME: word, KEY: word, ID: id, INDEX: str(index), GAP: ""}))
