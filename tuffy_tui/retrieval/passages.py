"""Cutting a text into passages, at paragraphs where it can, and else at sentences, lines or words."""

import math
import re
from collections.abc import Iterator, Sequence

_PARAGRAPH = re.compile(r"\n[ \t]*\n\s*")
_SENTENCE, _LINE, _WORD = re.compile(r"[.!?][\"'”’)\]]*\s+(?![a-z])|[。！？]"), re.compile(r"\n"), re.compile(r"\s+")
_LOOK_AHEAD = 4  # In passages. A longer paragraph is cut with no regard to its end.


def split_passages(text: str, most_bytes: int, *, by_lines: bool = False) -> Iterator[str]:
    """Pieces that add up to exactly `text`. Their size is in UTF-8 bytes, which follow tokens in any script."""
    longest = max(8, most_bytes * len(text) // max(1, len(text.encode(errors="replace"))))
    shortest, start = longest // 3, 0
    boundaries = (_LINE, _WORD) if by_lines else (_SENTENCE, _LINE, _WORD)
    while start < len(text):
        paragraph = _PARAGRAPH.search(text, start + shortest, start + _LOOK_AHEAD * longest)
        end = paragraph.end() if paragraph else min(len(text), start + _LOOK_AHEAD * longest)
        if len(text) - start <= longest and len(text) - end < shortest:
            end = len(text)
        if end - start > longest:
            even_share = (end - start) // math.ceil((end - start) / longest)
            end = _boundary_near(text, start + even_share, range(start + shortest, start + longest), boundaries)
        yield text[start:end]
        start = end


def _boundary_near(text: str, wanted: int, allowed: range, boundaries: Sequence[re.Pattern[str]]) -> int:
    for boundary in boundaries:
        if ends := [match.end() for match in boundary.finditer(text, allowed.start, allowed.stop)]:
            return min(ends, key=lambda end: abs(end - wanted))
    return wanted
