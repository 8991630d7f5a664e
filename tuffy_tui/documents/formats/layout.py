"""Writing what all formats have as text: headings, tables, list numbers and comments."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from tuffy_tui.documents.document import Section
from tuffy_tui.text.formatting import one_line

_LONGEST_PLACE = 120
_NUMBER = re.compile(r"[\W\d]*\d[\W\d]*")
_HEADER_RULE = re.compile(r"(?m)^\|(?: --- \|)+\n?")
_ROMAN = (
    *((1000, "m"), (900, "cm"), (500, "d"), (400, "cd"), (100, "c"), (90, "xc"), (50, "l"), (40, "xl")),
    *((10, "x"), (9, "ix"), (5, "v"), (4, "iv"), (1, "i")),
)


class Block(NamedTuple):
    """A paragraph, table or heading."""

    text: str
    is_heading: bool = False


def joined(blocks: Iterable[Block]) -> str:
    return "\n".join(block.text for block in blocks if block.text.strip())


def sections_of(blocks: Iterable[Block]) -> Iterator[Section]:
    """Start a section at each heading. One that is too long for a place also stays in the text."""
    place, texts = "", list[str]()
    for text, is_heading in blocks:
        if not text.strip():
            continue
        if is_heading:
            if place or texts:
                yield Section(place, "\n\n".join(texts))
            place, texts = one_line(text, _LONGEST_PLACE), []
        if not is_heading or len(text) > _LONGEST_PLACE:
            texts.append(text.rstrip())
    if place or texts:
        yield Section(place, "\n\n".join(texts))


def continued(above: str, column: int) -> str:
    """The text for the lower rows of a merged cell. A label is repeated, but not an amount, which would count twice."""
    return "" if column and _NUMBER.fullmatch(above) else above


def table_text(rows: Iterable[Sequence[str | None]]) -> str:
    """Rows as a Markdown table, without its empty rows and columns. `None` is a cell merged with the one above."""
    grid: list[list[str]] = []
    above: list[str] = []
    for row in rows:
        above = [
            continued("".join(above[column : column + 1]), column) if cell is None else cell.strip()
            for column, cell in enumerate(row)
        ]
        if any(above):
            grid.append(above)
    used = sorted({column for cells in grid for column, cell in enumerate(cells) if cell})
    if len(used) <= 1:
        return "\n".join(cells[used[0]] for cells in grid)
    lines = [_row_text(cells[column] if column < len(cells) else "" for column in used) for cells in grid]
    return "\n".join([lines[0], _row_text(["---"] * len(used)), *lines[1:]])


def _row_text(cells: Iterable[str]) -> str:
    return f"| {' | '.join(map(_cell_text, cells))} |"


def _cell_text(text: str) -> str:
    if "\n" in text:  # It may hold a table of its own.
        text = "<br>".join(filter(None, map(str.strip, _HEADER_RULE.sub("", text).splitlines())))
    return text.replace("|", "\\|")


def list_number(number: int, style: str) -> str:
    """A list item's number in one of the styles "1", "a", "A", "i" and "I". Any other counts as "1"."""
    if style not in ("a", "A", "i", "I") or not 0 < number < 4000:
        return str(number)
    text = ""
    if style in ("a", "A"):
        text = chr(ord("a") + (number - 1) % 26) * ((number - 1) // 26 + 1)
    else:
        for value, letters in _ROMAN:
            count, number = divmod(number, value)
            text += letters * count
    return text.upper() if style.isupper() else text


def raised(text: str) -> str:
    """Superscript text. A number is marked, so that 10⁶ does not become 106."""
    return f"^{text}" if re.match(r"[-−+]?\d", text) else text


def comment_text(author: str, text: str, about: str = "") -> str:
    on, by = f" on {about}" if about else "", f" by {author}" if author else ""
    return f"[Comment{on}{by}: {text.strip()}]" if text.strip() else ""
