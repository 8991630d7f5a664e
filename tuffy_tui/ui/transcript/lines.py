"""Styled text broken into rows, which know what a click on them does and how they copy."""

import re
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from rich.cells import cell_len, chop_cells
from rich.style import Style

PLAIN, BOLD, ITALIC = Style(), Style(bold=True), Style(italic=True)
_WORD = re.compile(r" *[^ ]+| +$")


class OpenLink(NamedTuple):
    url: str


class Copy(NamedTuple):
    """Copy something to the clipboard. `text` is called at the click, since it may still be growing."""

    what: str
    text: Callable[[], str]


class RunCommand(NamedTuple):
    line: str


class Toggle:
    """Fold or unfold the item that was clicked, or one part of a user's message."""

    def __init__(self, part: int | None = None) -> None:
        self.part = part


Action = OpenLink | Copy | RunCommand | Toggle


class Span(NamedTuple):
    text: str
    style: Style = PLAIN
    action: Action | None = None


class Line:
    """One row. Its spans may be given as a function, to put off work until the row is seen.

    For copying, `margin` counts the leading characters that are decoration (`None`: all are), `length` the ones
    after them that are not padding, and `joint` is what stood between the previous row and this one before wrapping.
    """

    __slots__ = ("_spans", "fill", "joint", "length", "margin")

    def __init__(
        self,
        spans: Sequence[Span] | Callable[[], Sequence[Span]] = (),
        joint: str = "\n",
        margin: int | None = 0,
        fill: Style | None = None,
        length: int | None = None,
    ) -> None:
        self._spans = spans
        self.joint = joint
        self.margin = margin
        self.fill = fill
        self.length = length

    @property
    def spans(self) -> Sequence[Span]:
        if callable(self._spans):
            self._spans = self._spans()
        return self._spans

    @property
    def text(self) -> str:
        return "".join(span.text for span in self.spans)

    def copied(self, start: int = 0, end: int | None = None) -> str:
        """The content between two offsets into the row's text."""
        margin = self.margin or 0
        content = self.text[: None if self.length is None else margin + self.length]
        return content[max(start, margin) : end]

    def behind(self, prefix: Span, *, is_decoration: bool = True) -> "Line":
        """The same row with a prefix."""
        margin = self.margin
        if margin is not None and (is_decoration or margin or self.joint != "\n"):
            margin += len(prefix.text)
        return Line(lambda: (prefix, *self.spans), self.joint, margin, self.fill, self.length)

    def restyled(self, style: Style) -> "Line":
        def spans() -> list[Span]:
            return [span._replace(style=span.style + style) for span in self.spans]

        return Line(spans, self.joint, self.margin, self.fill, self.length)

    def action_at(self, cell: int) -> Action | None:
        for span in self.spans:
            cell -= cell_len(span.text)
            if cell < 0:
                return span.action
        return None


def hanging(marker: Span, lines: Iterable[Line], *, is_decoration: bool = True) -> list[Line]:
    """Put a marker before the first row, and as many blanks before the others."""
    indent = Span(" " * cell_len(marker.text))
    return [line.behind(indent if row else marker, is_decoration=is_decoration) for row, line in enumerate(lines)]


def _word_rows(text: str, start: int, width: int) -> list[tuple[int, int, str]]:
    """The start, end and joint of each row of one line of text."""
    if cell_len(text) <= width:
        return [(start, start + len(text), "\n")]
    rows, row_start, end, used, joint = [], 0, 0, 0, "\n"
    for word in _WORD.finditer(text):
        size = cell_len(word[0])
        if used + size <= width:
            used, end = used + size, word.end()
            continue
        bare = word[0].lstrip(" ") if used else word[0]
        if not bare:
            break
        if used:
            rows.append((row_start, end, joint))
            row_start = word.end() - len(bare)
            joint = text[end:row_start]
        *full, last = chop_cells(bare, width) or [bare]  # A long word, or a script without spaces.
        for piece in full:
            rows.append((row_start, row_start + len(piece), joint))
            row_start, joint = row_start + len(piece), ""
        used, end = cell_len(last), word.end()
    rows.append((row_start, end, joint))
    return [(start + first, start + last, joint) for first, last, joint in rows]


def code_pieces(text: str, room: int) -> list[str]:
    """Break a long line of code, after a space if one is near. No character is left out."""
    if cell_len(text) <= room:
        return [text]
    pieces, start = [], 0
    while start < len(text):
        piece = chop_cells(text[start : start + 2 * room], room)[0] or text[start]
        if start + len(piece) < len(text) and (space := piece.rfind(" ", room * 2 // 3)) >= 0:
            piece = piece[: space + 1]
        pieces.append(piece)
        start += len(piece)
    return pieces


def slices(spans: Sequence[Span], bounds: Iterable[tuple[int, int]]) -> list[list[Span]]:
    """The spans within each of some ascending ranges of characters."""
    result, index, offset = [], 0, 0
    for start, end in bounds:
        row = []
        while index < len(spans) and offset < end:
            text, style, action = spans[index]
            if piece := text[max(0, start - offset) : end - offset]:
                row.append(Span(piece, style, action))
            if offset + len(text) > end:
                break
            index, offset = index + 1, offset + len(text)
        result.append(row)
    return result


def wrap(spans: Sequence[Span], width: int) -> list[Line]:
    """Break at newlines and between words. The text must hold no tab or other control character."""
    rows, start = [], 0
    for text in "".join(span.text for span in spans).split("\n"):
        rows += _word_rows(text, start, max(width, 2))
        start += len(text) + 1
    cut = slices(spans, (row[:2] for row in rows))
    return [Line(row_spans, joint) for row_spans, (_, _, joint) in zip(cut, rows, strict=True)]
