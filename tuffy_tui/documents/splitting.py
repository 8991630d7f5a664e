"""Turning a document into the passages of an index, each with its place and its heading."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from tuffy_tui.documents.document import PAGE_WITHOUT_TEXT, Document, Section
from tuffy_tui.retrieval.passages import split_passages
from tuffy_tui.text.formatting import encodable

TABLE_KINDS = ("csv", "tsv", "xlsx", "ods")
_PASSAGE_BYTES = 1000  # About a paragraph, so that a 4k window takes five or so.
_LONGEST_HEADING = 200
_TITLED_UP_TO = 6000  # A longer text has more subjects than its first line names.
_PLACE = re.compile(r"(?:\A|\n\n)\[([^\n]{1,200})\](?=\n)")
_NUMBERED_PLACE = re.compile(r"(?:page|slide|cell) \d")
_MARKDOWN_HEADING = re.compile(r"(?m)^#{1,6} +(\S.*)")


class Piece(NamedTuple):
    place: str
    heading: str
    text: str


def with_places(text: str) -> Document:
    """The inverse of `Document.text`."""
    first, *rest = _PLACE.split(text)
    sections = [Section("", first)] if first else []
    sections += (Section(place, own.removeprefix("\n")) for place, own in zip(rest[::2], rest[1::2], strict=True))
    return Document("document", tuple(each for each in sections if each.text != PAGE_WITHOUT_TEXT))


def pieces_of(document: Document) -> Iterator[Piece]:
    """The passages, in order. Those of a section add up to its text, and one without a place gets its line's number."""
    is_a_table = document.kind in TABLE_KINDS
    is_short = sum(len(section.text) for section in document.sections) <= _TITLED_UP_TO
    title = _first_line(document.sections[0].text) if is_short and document.sections else ""
    has_lines = document.kind in ("text", "csv", "tsv")
    above = ""  # Headings with no text of their own.
    for place, text in document.sections:
        heading = _first_line(text) if is_a_table else title if _NUMBERED_PLACE.match(place) else place or title
        if not (text.strip() or _NUMBERED_PLACE.match(place)):
            above += f"{place}\n"
            continue
        heading, above = (above + heading).strip()[-2 * _LONGEST_HEADING :], ""
        line = 1
        for piece in split_passages(encodable(text).replace("\0", " "), _PASSAGE_BYTES, by_lines=is_a_table):
            if piece.strip():
                own_heading = "" if piece.lstrip().startswith(heading) else encodable(heading)
                yield Piece(f"line {line}" if has_lines else encodable(place), own_heading, piece)
            line += piece.count("\n")
            if document.kind == "text" and "#" in piece:
                heading = [heading, *_MARKDOWN_HEADING.findall(piece)][-1][:_LONGEST_HEADING]


def _first_line(text: str) -> str:
    return text[: 4 * _LONGEST_HEADING].lstrip().partition("\n")[0][:_LONGEST_HEADING]
