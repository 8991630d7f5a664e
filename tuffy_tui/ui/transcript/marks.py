"""Finding words in the transcript's items, and where they fall in the rows that an item is drawn as."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from rich.style import Style

from tuffy_tui.text.words import TranslationTable
from tuffy_tui.ui.transcript.items import Item
from tuffy_tui.ui.transcript.lines import Line, Span, slices

_ACCENTED = range(0xC0, 0x2000)
_NOT_ASCII = re.compile(r"[^\x00-\x7f]+")
_COMBINING = range(0x300, 0x370)


def _fold(character: str) -> str:
    parts = unicodedata.normalize("NFD", character) if ord(character) in _ACCENTED else character
    bare = parts[0] if all(ord(part) in _COMBINING for part in parts[1:]) else character
    return bare.lower()[0].replace("ς", "σ")


_FOLDING = TranslationTable(_fold)


def folded(text: str) -> str:
    """The text without case and accents, with every character still at its index."""
    return (text if text.isascii() else _NOT_ASCII.sub(lambda run: run[0].translate(_FOLDING), text)).lower()


def words_of(item: Item) -> tuple[str, ...]:
    """All that an item says once it is unfolded, in the order in which it is drawn."""
    if own := getattr(item, "words", None):
        return tuple(own)
    body = getattr(getattr(item, "result", None), "diff", "") or item.text
    return getattr(item, "heading", ""), getattr(item, "_subject", ""), getattr(item, "reasoning", ""), body


class Piece(NamedTuple):
    """The part of a match that is in one row."""

    row: int
    start: int
    end: int


class Marks:
    """The terms to highlight, and the current match, which is the `ordinal`th in `item`."""

    def __init__(self, item: Item, terms: Sequence[str], ordinal: int = 0, *, everywhere: bool = False) -> None:
        self.item = item
        self.everywhere = everywhere
        self._ordinal = ordinal
        self._pattern = re.compile("|".join(map(re.escape, sorted(terms, key=len, reverse=True))) or "(?!)")
        self._drawn: tuple[Sequence[Line], list[list[Piece]]] = ((), [])

    @classmethod
    def of_query(cls, item: Item, query: str) -> "Marks":
        """Marks for the whole phrase if the item has it, and otherwise for its words."""
        phrase = folded(query).strip('" ')
        is_there = phrase and any(phrase in folded(text) for text in words_of(item))
        return cls(item, [phrase] if is_there else re.findall(r"[^\W_]+", phrase))

    def are_hidden_in(self, lines: Sequence[Line]) -> bool:
        written = sum(len(self._pattern.findall(folded(text))) for text in words_of(self.item))
        return len(self._matches_in_item(lines)) < written

    def current(self, lines: Sequence[Line]) -> list[Piece]:
        """The pieces of the current match, or of the last: Markdown can hide some, as in a link's address."""
        matches = self._matches_in_item(lines)
        return matches[min(self._ordinal, len(matches) - 1)] if matches else []

    def painted(self, lines: Sequence[Line], row: int, is_own: bool, found: Style, current: Style) -> Sequence[Span]:
        own = self.current(lines) if is_own else []
        nearby = self._matches(lines, range(max(0, row - 2), min(len(lines), row + 3)))
        pieces = [piece for match in nearby for piece in match if piece.row == row]
        if not pieces:
            return lines[row].spans
        edges = [0, *(edge for piece in pieces for edge in piece[1:]), len(lines[row].text)]
        styles = [Style(), *(style for piece in pieces for style in (current if piece in own else found, Style()))]
        parts = slices(lines[row].spans, pairwise(edges))
        return [span._replace(style=span.style + s) for part, s in zip(parts, styles, strict=True) for span in part]

    def _matches_in_item(self, lines: Sequence[Line]) -> list[list[Piece]]:
        if self._drawn[0] is not lines:
            self._drawn = lines, list(self._matches(lines, range(len(lines))))
        return self._drawn[1]

    def _matches(self, lines: Sequence[Line], rows: range) -> Iterator[list[Piece]]:
        """The matches in those rows. Wrapped rows are joined first, so that a match can span them."""
        parts, places, size = [], [], 0
        for row in rows:
            if (line := lines[row]).margin is not None:
                content = line.copied()
                parts += [line.joint, content]
                size += len(line.joint) + len(content)
                places.append((row, line.margin, size - len(content), size))
        first = 0
        for match in self._pattern.finditer(folded("".join(parts))):
            while first < len(places) and places[first][3] <= match.start():
                first += 1
            pieces, index = [], first
            while index < len(places) and places[index][2] < match.end():
                row, margin, start, end = places[index]
                shift = margin - start
                pieces.append(Piece(row, max(start, match.start()) + shift, min(end, match.end()) + shift))
                index += 1
            if pieces:
                yield pieces
