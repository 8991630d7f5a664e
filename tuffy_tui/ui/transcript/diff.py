"""A unified diff as rows: line numbers, signs, highlighted code on tints, and the changed part of a line in bold."""

import re
from collections.abc import Iterator
from functools import cache, partial
from itertools import accumulate, groupby, pairwise
from os.path import commonprefix
from typing import NamedTuple

from rich.cells import cell_len
from rich.style import Style

from tuffy_tui.text.formatting import printable
from tuffy_tui.ui.transcript.highlighting import highlight, lexer_for_file
from tuffy_tui.ui.transcript.lines import PLAIN, Line, Span, code_pieces, slices
from tuffy_tui.ui.transcript.palette import Palette

_HUNK = re.compile(r"@@ -(\d+)(?:,\d+)? \+(\d+)")
_FILE_NAME = re.compile(r"^(?:--- a|\+\+\+ b)/(.*)", re.MULTILINE)
_STRONG = Style(bold=True, underline=True)


class _Row(NamedTuple):
    sign: str
    number: int
    text: str
    changed: tuple[int, int] = (0, 0)


def diff_lines(diff: str, width: int, palette: Palette) -> list[Line]:
    """The rows of a diff. A long line wraps, so that none of it is out of sight."""
    rows = list(_with_changed_parts(_rows(diff)))
    digits = len(str(max((row.number for row in rows), default=0)))
    name = header[1] if (header := _FILE_NAME.search(diff.partition("\n@@")[0])) else ""
    room, lines = max(width - digits - 3, 4), []
    for row in rows:
        if row.sign == "⋯":
            lines.append(Line((Span(f"{'⋯':>{digits}} {row.text}", palette.muted),), margin=None))
        else:
            lines += _code_lines(row, name, digits, room, palette)
    return lines


def _code_lines(row: _Row, file_name: str, digits: int, room: int, palette: Palette) -> list[Line]:
    """The rows of one line. It is highlighted once it is seen, and alone, since a hunk may start inside a string."""
    styles = {"+": (palette.added, palette.string), "-": (palette.removed, palette.error)}
    tint, mark = styles.get(row.sign, (PLAIN, PLAIN))
    pieces, (start, end) = code_pieces(row.text, room), row.changed

    @cache
    def bodies() -> list[list[Span]]:
        coloured = _styled(highlight(row.text, lexer_for_file(file_name), palette), tint)
        before, changed, after = slices(coloured, pairwise((0, start, end, len(row.text))))
        spans = [*before, *_styled(changed, _STRONG), *after]
        return slices(spans, pairwise(accumulate(map(len, pieces), initial=0)))

    def spans(place: int) -> list[Span]:
        number, sign = ("", "↪") if place else (row.number, row.sign)
        lead = Span(f"{number:>{digits}} ", palette.muted), Span(f"{sign} ", tint + mark)
        return [*lead, *bodies()[place], Span(" " * (room - cell_len(pieces[place])), tint)]

    return [
        Line(partial(spans, place), "" if place else "\n", digits + 3, length=len(piece))
        for place, piece in enumerate(pieces)
    ]


def _styled(spans: list[Span], style: Style) -> list[Span]:
    return [span._replace(style=span.style + style) for span in spans]


def _rows(diff: str) -> Iterator[_Row]:
    old = new = 0
    has_begun = False
    for line in diff.removesuffix("\n").split("\n"):
        sign, text = line[:1], printable(line[1:]).expandtabs(4)
        if hunk := _HUNK.match(line):
            if has_begun:
                yield _Row("⋯", 0, "")
            old, new, has_begun = int(hunk[1]), int(hunk[2]), True
        elif has_begun and sign in ("+", "-", " "):
            yield _Row(sign, old if sign == "-" else new, text)
            old, new = old + (sign != "+"), new + (sign != "-")
        elif line and not line.startswith(("--- ", "+++ ")):
            yield _Row("⋯", 0, printable(line.removeprefix("\\ ")))


def _with_changed_parts(rows: Iterator[_Row]) -> Iterator[_Row]:
    for is_change, group in groupby(rows, lambda row: row.sign in "+-"):
        run = list(group)
        half = len(run) // 2
        if is_change and [row.sign for row in run] == ["-"] * half + ["+"] * half:
            pairs = [_marked(old, new) for old, new in zip(run[:half], run[half:], strict=True)]
            run = [pair[side] for side in (0, 1) for pair in pairs]
        yield from run


def _marked(old: _Row, new: _Row) -> tuple[_Row, _Row]:
    """Mark the changed part of two lines: what lies between their common start and end, in whole words."""
    head = re.sub(r"\w{1,80}$", "", commonprefix([old.text, new.text]))  # noqa: RUF071 - These are not paths.
    tails = [row.text[len(head) :][::-1] for row in (old, new)]
    tail = re.sub(r"\w{1,80}$", "", commonprefix(tails))  # noqa: RUF071
    if not (head + tail).strip():
        return old, new
    old, new = (row._replace(changed=(len(head), len(row.text) - len(tail))) for row in (old, new))
    return old, new
