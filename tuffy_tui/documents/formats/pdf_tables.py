"""Finding the tables on a PDF page, which holds only text and positions. The order of the words never changes."""

from collections.abc import Iterator, Sequence
from itertools import groupby, pairwise
from typing import NamedTuple

from tuffy_tui.documents.formats.layout import table_text

_FEWEST_COLUMNS = 3  # Two are clear enough as plain lines, and are often just a list and its bullets.
_MOST_LINES_IN_A_CELL = 12  # More are a column of the page.


class Piece(NamedTuple):
    """A line, or its part between two wide gaps, with the white space after it. Heights count upwards."""

    text: str
    separator: str
    left: float
    right: float
    top: float
    bottom: float


class _Span(NamedTuple):
    left: float
    right: float

    def overlap(self, other: "_Span") -> float:
        """The width that both cover. If they lie apart, it is their distance, as a negative number."""
        return min(self.right, other.right) - max(self.left, other.left)


_Cell = list[Piece]
_Row = list[_Cell]


def text_of(pieces: Sequence[Piece]) -> str:
    text = ""
    for has_cells, group in groupby(_rows(pieces), key=lambda row: len(row) > 1):
        rows = list(group)
        if has_cells and (columns := _columns(rows)):
            text = text.rstrip() + "\n\n" + table_text(_placed(row, columns) for row in rows) + "\n\n"
        else:
            text += "".join(piece.text + piece.separator for row in rows for cell in row for piece in cell)
    return text.strip()


def _span(cell: _Cell) -> _Span:
    return _Span(min(piece.left for piece in cell), max(piece.right for piece in cell))


def _rows(pieces: Sequence[Piece]) -> Iterator[_Row]:
    """Group pieces into rows of cells. Running text comes out as rows of one cell."""
    row: _Row = []
    for piece in pieces:
        if row and len(row) == 1 and (start := _line_beside(row[0], piece)) is not None:
            if start:  # The lines above belong to the text before the table.
                yield [row[0][:start]]
            row = [row[0][start:], [piece]]
        elif len(row) > 1 and _is_in_next_cell(row, piece):
            row.append([piece])
        elif row and _is_next_line(row, piece):
            row[-1].append(piece)
        else:
            if row:
                yield row
            row = [[piece]]
    if row:
        yield row


def _line_beside(lines: _Cell, piece: Piece) -> int | None:
    """The index of the line at which a row starts, if `piece` is that row's second cell."""
    for index in reversed(range(max(len(lines) - _MOST_LINES_IN_A_CELL, 0), len(lines))):
        line = lines[index]
        if line.right >= piece.left:
            return None
        if line.bottom < (piece.top + piece.bottom) / 2 <= line.top:
            return index
    return None


def _is_in_next_cell(row: _Row, piece: Piece) -> bool:
    top, bottom = max(cell[0].top for cell in row), min(cell[-1].bottom for cell in row)
    return piece.left > _span(row[-1]).right and piece.bottom < top and piece.top > bottom


def _is_next_line(row: _Row, piece: Piece) -> bool:
    last = row[-1][-1]
    height = last.top - last.bottom
    is_below = -height / 2 < last.bottom - piece.top < height / 2 and piece.left < last.right
    if len(row) == 1:
        return is_below
    return is_below and piece.left > _span(row[-2]).right and piece.right > last.left


def _columns(rows: list[_Row]) -> list[_Span]:
    """The columns of the fullest rows, or none if the rows do not line up as a table's do."""
    width = max(map(len, rows))
    fullest = [row for row in rows if len(row) == width]
    columns = [_span([piece for row in fullest for piece in row[index]]) for index in range(width)]
    wide_rows = sum(len(row) >= _FEWEST_COLUMNS for row in rows)
    if wide_rows < 2 or any(one.right >= other.left for one, other in pairwise(columns)):
        return []
    aligned = sum(all(sum(_span(cell).overlap(each) > 0 for each in columns) <= 1 for cell in row) for row in rows)
    return columns if aligned >= max(2, len(rows) / 2) else []


def _placed(row: _Row, columns: list[_Span]) -> list[str]:
    """A row's texts, each in the column that is nearest to it."""
    texts, first = [""] * len(columns), 0
    for number, cell in enumerate(row):
        span, free = _span(cell), range(first, len(columns) - len(row) + number + 1)
        index = max(free, key=lambda index: span.overlap(columns[index]))
        texts[index] = "".join(piece.text + piece.separator.replace("\n", " ") for piece in cell)
        first = index + 1
    return texts
