"""A command's words, as the shell will pass them on."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from tree_sitter import Node

_SPECIAL = "*?[]{},~"
# Quoted characters stand as surrogates, which no parsed text holds, until the expansions are done.
_QUOTED = "".join(chr(0xD800 + index) for index in range(len(_SPECIAL)))
_QUOTE, _UNQUOTE = str.maketrans(_SPECIAL, _QUOTED), str.maketrans(_QUOTED, _SPECIAL)
_BRACES = re.compile(r"\{([^{}]*,[^{}]*)\}")
_MOST_ALTERNATIVES = 64


class Word(NamedTuple):
    """One expanded word. Unless `is_known`, `text` is its source. `glob` matches at least every path that it could."""

    text: str
    is_known: bool = True
    glob: str = ""
    has_variable: bool = False


def source_of(node: Node) -> str:
    return (node.text or b"").decode(errors="replace")


def texts(words: Sequence[Word]) -> list[str]:
    return [word.text for word in words]


def words_of(node: Node) -> list[Word]:
    """Expand a node into words: several, if it has braces."""
    value = _value(node)
    variants = [] if value is None else [value]
    while 0 < len(variants) <= _MOST_ALTERNATIVES and any(map(_BRACES.search, variants)):
        variants = [each for variant in variants for each in _alternatives(variant)]
    if not 0 < len(variants) <= _MOST_ALTERNATIVES or any(re.search(r"\{.*\.\..*\}|^~[^/]", s) for s in variants):
        return [Word(source_of(node), is_known=False, has_variable=_has_variable(node))]
    return [_word(variant) for variant in variants if variant or len(variants) == 1]


def _alternatives(variant: str) -> list[str]:
    if not (braces := _BRACES.search(variant)):
        return [variant]
    return [variant[: braces.start()] + choice + variant[braces.end() :] for choice in braces[1].split(",")]


def _word(variant: str) -> Word:
    # Python's bracket expressions are not the shell's, so a wider pattern stands in.
    glob = re.sub(r"\[[^/]*\]", "*", variant)
    if not re.search(r"[*?]", glob):
        return Word(variant.translate(_UNQUOTE))
    return Word(variant.translate(_UNQUOTE), glob=glob.translate(_UNQUOTE).replace("[", "[[]"))


def _value(node: Node) -> str | None:
    text = source_of(node)
    match node.type:
        case "word" | "number" | "variable_name" if not node.children:
            if re.search(r"[$`'\"]", re.sub(r"(?s)\\.", "", text).removesuffix("$")):
                return None
            return re.sub(r"(?s)\\(.)", lambda escape: escape[1].strip("\n").translate(_QUOTE), text)
        case "raw_string":
            return text[1:-1].translate(_QUOTE)
        case "string" if all(child.type == "string_content" for child in node.named_children):
            if re.search(r"`|\$[\w({\[@*]", re.sub(r"(?s)\\.", "", text.replace("\\\n", ""))):
                return None
            return re.sub(r'\\([$`"\\\n])', lambda escape: escape[1].strip("\n"), text[1:-1]).translate(_QUOTE)
        case "concatenation" | "command_name":
            values = [_value(child) for child in node.children]
            return None if None in values else "".join(filter(None, values))
        case "==" | "=~":
            return text
    return None


def _has_variable(node: Node) -> bool:
    """An unquoted substitution counts, since its output is expanded like a variable's value."""
    if node.type == "command_substitution":
        return not (node.parent and node.parent.type == "string")
    if source_of(node) == "$?":
        return False
    if node.type in ("string", "concatenation"):
        return any(map(_has_variable, node.named_children))
    return node.type != "raw_string" and "$" in source_of(node)
