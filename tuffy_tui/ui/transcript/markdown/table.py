"""Tables. No cell is ever cut off: cells wrap, and where the columns cannot fit, each row becomes a record."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import zip_longest

from markdown_it.tree import SyntaxTreeNode
from rich.cells import cell_len
from rich.style import Style

from tuffy_tui.ui.transcript.lines import BOLD, PLAIN, Line, Span, wrap
from tuffy_tui.ui.transcript.markdown.inline import inline_spans
from tuffy_tui.ui.transcript.palette import Palette

_BETWEEN = " │ "
_NARROWEST_COLUMN = 8
_cell_spans = lru_cache(maxsize=512)(inline_spans)
_LINE_BREAK = re.compile(r"<br ?/?>")  # The only way to write one in a cell.

Cell = Sequence[Span]


@dataclass(frozen=True)
class Table:
    header: list[Cell]
    rows: list[list[Cell]]
    alignments: list[str]

    @classmethod
    def of(cls, node: SyntaxTreeNode, palette: Palette) -> "Table":
        header, *rows = (row.children for section in node.children for row in section.children)

        def cells(row: list[SyntaxTreeNode], style: Style) -> list[Cell]:
            return [_cell_spans(_LINE_BREAK.sub("\n", cell.children[0].content), palette, style) for cell in row]

        alignments = [str(cell.attrs.get("style", "")).removeprefix("text-align:") for cell in header]
        return cls(cells(header, BOLD), [cells(row, PLAIN) for row in rows], alignments)

    def column_widths(self, width: int) -> list[int] | None:
        """The columns' widths, or `None` if they cannot fit. Narrow ones get what they need, and the rest share."""
        needs = [max(2, *map(_width_of, column)) for column in zip(self.header, *self.rows, strict=True)]
        room = width - len(_BETWEEN) * (len(needs) - 1)
        if room < sum(min(need, _NARROWEST_COLUMN) for need in needs):
            return None
        widths = needs[:]
        for done, column in enumerate(sorted(range(len(needs)), key=needs.__getitem__)):
            widths[column] = min(needs[column], room // (len(needs) - done))
            room -= widths[column]
        return widths


def _width_of(cell: Cell) -> int:
    return max(map(cell_len, "".join(span.text for span in cell).split("\n")))


def table_lines(table: Table, first: Table | None, width: int, palette: Palette) -> list[Line]:
    """The rows of a table. A later piece of a long one has no header, and takes its columns from the `first`."""
    widths = (first or table).column_widths(width)
    if widths is None:
        return _records(table, width, palette, is_first=first is None)
    rule = Span("─┼─".join("─" * size for size in widths), palette.muted)
    rows = [_row(row, widths, table.alignments, palette) for row in table.rows]
    lines = [] if first else [*_row(table.header, widths, table.alignments, palette), Line((rule,))]
    is_ruled = any(len(row) > 1 for row in rows)  # Wrapped cells would run into the next row.
    for index, row in enumerate(rows):
        lines += ([Line((rule,))] if is_ruled and (index or first) else []) + row
    return lines


def _row(cells: Sequence[Cell], widths: list[int], alignments: list[str], palette: Palette) -> list[Line]:
    lines = []
    for parts in zip_longest(*map(wrap, cells, widths), fillvalue=Line()):
        spans: list[Span] = []
        for part, size, alignment in zip(parts, widths, alignments, strict=True):
            spare = size - cell_len(part.text)
            before = {"right": spare, "center": spare // 2}.get(alignment, 0)
            spans += [Span(" " * before), *part.spans, Span(" " * (spare - before)), Span(_BETWEEN, palette.muted)]
        lines.append(Line(spans[:-2]))
    return lines


def _records(table: Table, width: int, palette: Palette, *, is_first: bool) -> list[Line]:
    lines: list[Line] = []
    for row in table.rows or [[()] * len(table.header)]:
        if lines or not is_first:
            lines.append(Line())
        for name, cell in zip(table.header, row, strict=True):
            lines += wrap([*name, Span(": ", palette.muted), *cell], width)
    return lines
