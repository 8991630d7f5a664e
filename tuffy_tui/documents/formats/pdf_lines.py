"""A PDF page's lines with their positions, in the order in which they are drawn."""

import re
from collections.abc import Iterator
from contextlib import closing
from typing import Any

from pypdfium2 import raw

from tuffy_tui.documents.formats.layout import raised
from tuffy_tui.documents.formats.pdf_tables import Piece

BREAK = "\x02"  # PDFium's mark for a hyphen at the end of a line.
_WORD = re.compile(rf"([^\s{BREAK}]+{BREAK}?|{BREAK})(\s*)")
_LIST_MARK = re.compile(r"[•◦▪‣·\uf000-\uf0ff]|\(?(?:\d{1,2}|[a-z]|[ivx]+)[.)]")
# A gap that is wider than both of these may lie between a table's cells. The second is for fonts of fixed width.
_SPACE_BY_HEIGHT, _SPACE_BY_WIDTH = 0.7, 1.4
_NARROWEST_SPACE, _LEAST_RISE = 0.12, 0.25  # Of a line's height.


def pieces_of(page: Any) -> Iterator[Piece]:
    """The page's lines, cut at each wide gap."""
    with closing(page.get_textpage()) as layer:
        # By character, since the indexes of PDFium's whole text do not match those of its boxes.
        codes = (raw.FPDFText_GetUnicode(layer.raw, index) for index in range(layer.count_chars()))
        text = "".join(chr(code) if code <= 0x10FFFF else "\ufffd" for code in codes).replace("\ufffe", BREAK)
        piece, before = None, raw.FS_RECTF()
        for word in _WORD.finditer(text):
            first, last = _box(layer, word.start()), _box(layer, word.end(1) - 1)
            written = _with_exponent(layer, word, first) if _is_raised(last, first) else word[1]
            separator = "\n" if "\n" in word[2] else " " if word[2] else ""
            if piece and piece.separator == "\n" and _is_on_line(piece, before, first):
                # PDFium also ends a line after a superscript, and at some gaps.
                is_apart = first.left - before.right > _NARROWEST_SPACE * (piece.top - piece.bottom)
                piece = piece._replace(separator=" " if is_apart else "")
            if piece and _is_continued(piece, before, first):
                whole = piece.text + piece.separator + written
                piece = Piece(whole, separator, piece.left, last.right, piece.top, piece.bottom)
            else:
                if piece:
                    yield _paired(piece)
                piece = Piece(written, separator, first.left, last.right, first.top, first.bottom)
            before = last
        if piece:
            yield _paired(piece)


def _box(layer: Any, index: int) -> Any:
    raw.FPDFText_GetLooseCharBox(layer.raw, index, box := raw.FS_RECTF())
    return box


def _is_on_line(piece: Piece, before: Any, after: Any) -> bool:
    """Whether the next word follows the piece on its line. The boxes are those of the characters around the gap."""
    is_to_the_right = after.left - before.right > (piece.bottom - piece.top) / 2
    return bool(is_to_the_right and piece.bottom < (after.top + after.bottom) / 2 < piece.top)


def _is_continued(piece: Piece, before: Any, after: Any) -> bool:
    """Whether the next word belongs to the piece."""
    if piece.separator == "\n" or piece.text.endswith(BREAK):
        return False
    width = min(before.right - before.left, after.right - after.left)
    widest = max(_SPACE_BY_HEIGHT * (piece.top - piece.bottom), _SPACE_BY_WIDTH * width)
    return bool(after.left - before.right <= widest or _LIST_MARK.fullmatch(piece.text))


def _is_raised(box: Any, first: Any) -> bool:
    height = first.top - first.bottom
    is_smaller, is_beside = box.top - box.bottom < 0.9 * height, box.left > first.left + _NARROWEST_SPACE * height
    return bool(box.bottom - first.bottom > _LEAST_RISE * height and is_smaller and is_beside)


def _with_exponent(layer: Any, word: re.Match[str], first: Any) -> str:
    """A word whose end is raised, with the mark that a number there needs."""
    count = next(index for index in range(len(word[1])) if _is_raised(_box(layer, word.start() + index), first))
    return word[1][:count] + raised(word[1][count:])


def _paired(piece: Piece) -> Piece:
    """Join the surrogates in which PDFium gives characters such as emoji."""
    return piece._replace(text=piece.text.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "replace"))
