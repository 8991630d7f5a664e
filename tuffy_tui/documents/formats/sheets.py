"""What spreadsheets have in common, whichever format they are in."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from tuffy_tui.documents import refusals
from tuffy_tui.documents.document import Section
from tuffy_tui.documents.formats.layout import table_text


class Sheet(NamedTuple):
    """`rows` can be read once, and has an empty row for each gap. `notes` is complete only after that.

    The notes are the text outside the cells, such as comments and charts.
    """

    name: str
    is_hidden: bool
    rows: Iterator[list[str]]
    notes: list[str]


def sections_of_sheets(sheets: Iterable[Sheet], name: str) -> Iterator[Section]:
    for sheet in sheets:
        if sheet.is_hidden:
            yield Section(f"sheet {sheet.name}", "[This sheet is hidden, and is left out.]")
            continue
        titles, rows, size = [], list[list[str]](), 0
        for row in sheet.rows:
            if (size := size + sum(map(len, row)) + len(row)) > refusals.LARGEST_TEXT:
                raise refusals.too_much_text(name)
            if rows or sum(map(bool, row)) > 1:
                rows.append(row)
            elif any(row):  # A title must not become the table's header.
                titles.append("".join(row))
        texts = ["\n".join(titles), table_text(rows), *sheet.notes]
        yield Section(f"sheet {sheet.name}", "\n\n".join(filter(None, texts)))
