"""Excel files. A sheet is read as a stream, since it can have a million rows."""

import math
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import datetime
from html import unescape
from xml.etree.ElementTree import Element, iterparse

from openpyxl.formula.translate import Translator
from openpyxl.styles.numbers import BUILTIN_FORMATS
from openpyxl.utils.cell import column_index_from_string, coordinate_to_tuple
from openpyxl.utils.escape import unescape as unescape_controls

from tuffy_tui.documents.document import Section
from tuffy_tui.documents.formats.drawings import is_on, texts_in
from tuffy_tui.documents.formats.layout import comment_text, continued
from tuffy_tui.documents.formats.number_formats import EPOCH_1900, EPOCH_1904, shown
from tuffy_tui.documents.formats.package import Package, local_name, value_at
from tuffy_tui.documents.formats.sheets import Sheet, sections_of_sheets

NumberWriter = Callable[[float, str, datetime], str]
_EAST_ASIAN_DATES = dict.fromkeys([*range(27, 32), 36, *range(50, 59)], "yyyy-mm-dd")
_END_OF_CELLS = re.compile(rb"</(?:\w+:)?sheetData>|<(?:\w+:)?sheetData ?/>")
_MERGED = re.compile(r"""<(?:\w+:)?mergeCell ref=["'](\w+):(\w+)""")
_MARGIN = re.compile(r"<(?:\w+:)?(?:odd|even|first)(Header|Footer)[^<>]*>([^<]+)")
_MARGIN_CODE = re.compile(r'&(?:"[^"]*"|K[0-9A-Fa-f+-]{6}|\d+|.)')


def read(package: Package) -> Iterator[Section]:
    return sections_of_sheets(sheets(package, shown), package.name)


def sheets(package: Package, write_number: NumberWriter) -> Iterator[Sheet]:
    main = package.main_part()
    workbook = package.xml(main)
    cells = _Cells(package, workbook, write_number)
    for entry in workbook.findall("sheets/sheet"):
        if link := package.links(main).get(entry.get("r-id", "")):
            ending = _after_the_cells(package, link.part)
            notes = [*_comments(package, link.part), *_drawings(package, link.part), *_margins(ending)]
            rows = _with_merged_cells(cells.rows(link.part), ending)
            yield Sheet(entry.get("name", ""), entry.get("state", "visible") != "visible", rows, notes)


def _streamed(package: Package, part: str, tag: str) -> Iterator[Element]:
    """A part's elements of one kind, each dropped after use. Their names keep their namespaces."""
    with package.open(part) as file:
        for _, element in iterparse(file):
            if local_name(element.tag) == tag:
                yield element
                element.clear()


def _string(element: Element) -> str:
    """Plain or formatted text, without the guides to pronunciation that Japanese text has."""
    runs = (child for child in element if local_name(child.tag) != "rPh")
    text = "".join(each.text or "" for run in runs for each in run.iter() if local_name(each.tag) == "t")
    return unescape_controls(text) if "_x" in text else text


class _Cells:
    """Turns a workbook's cells into text."""

    def __init__(self, package: Package, workbook: Element, write_number: NumberWriter) -> None:
        self._package, self._write_number = package, write_number
        main = package.main_part()
        parts = package.linked(main, "sharedStrings")
        self._strings = [_string(item) for part in parts for item in _streamed(package, part, "si")]
        styles = package.linked_xml(main, "styles")
        own = {int(each.attrib["numFmtId"]): each.get("formatCode", "") for each in styles.findall("numFmts/numFmt")}
        codes = {**BUILTIN_FORMATS, **_EAST_ASIAN_DATES, **own}
        used = (codes.get(int(style.get("numFmtId", "0"))) for style in styles.findall("cellXfs/xf"))
        self._codes = {str(index): code for index, code in enumerate(used) if code}
        self._epoch = EPOCH_1904 if is_on(value_at(workbook, "workbookPr", "date1904")) else EPOCH_1900
        # Programs that write formulas without working them out save 0 as the result, and set this.
        self._may_lack_results = is_on(value_at(workbook, "calcPr", "fullCalcOnLoad"))
        self._shared_formulas: dict[str | None, tuple[str, str]] = {}

    def rows(self, part: str) -> Iterator[tuple[int, list[str]]]:
        """Each row that the sheet has, after its number."""
        number = 0
        for row in _streamed(self._package, part, "row"):
            number = int(row.get("r") or number + 1)
            texts, column = list[str](), 0
            for cell in row:
                address = cell.get("r")
                column = column_index_from_string(address.rstrip("0123456789")) if address else column + 1
                if len(cell) and (text := self._text(cell)):
                    texts += [""] * (column - len(texts))
                    texts[column - 1] = text
            yield number, texts

    def _text(self, cell: Element) -> str:
        kind, value, formula = cell.get("t", "n"), "", None
        for child in cell:
            if (tag := local_name(child.tag)) == "v":
                value = child.text or ""
            elif tag == "is":
                return _string(child)
            elif tag == "f":
                formula = child
                if child.text and child.get("t") == "shared":
                    self._shared_formulas[child.get("si")] = (child.text, cell.get("r", "A1"))
        if formula is not None and ((not value and kind != "str") or (value == "0" and self._may_lack_results)):
            return self._formula(formula, cell.get("r", "A1"))
        if not value:
            return ""
        if kind == "s":
            return self._strings[int(value)]
        if kind == "b":
            return "TRUE" if is_on(value) else "FALSE"
        if kind == "d":
            return value.removesuffix("Z").removesuffix("T00:00:00").replace("T", " ")
        with suppress(ValueError):
            if kind == "n" and math.isfinite(number := float(value)):
                return self._write_number(number, self._codes.get(cell.get("s", "0"), "General"), self._epoch)
        return value

    def _formula(self, formula: Element, address: str) -> str:
        if formula.text or formula.get("si") not in self._shared_formulas:
            return f"={formula.text or ''}"
        text, origin = self._shared_formulas[formula.get("si")]
        return str(Translator(f"={text}", origin).translate_formula(address))


def _after_the_cells(package: Package, part: str) -> str:
    """The XML that follows a sheet's cells. It names the merged ones, and so is needed before them."""
    with package.open(part) as file:
        data = b""
        while chunk := file.read(2**20):
            if end := _END_OF_CELLS.search(data := data[-64:] + chunk):
                return (data[end.end() :] + file.read()).decode(errors="replace")
    return ""


def _with_merged_cells(rows: Iterator[tuple[int, list[str]]], ending: str) -> Iterator[list[str]]:
    """Fill in the lower rows of merged cells, and put an empty row where rows are missing."""
    merges: dict[int, list[tuple[int, int]]] = {}
    for first, last in _MERGED.findall(ending):
        top, column = coordinate_to_tuple(first)
        merges.setdefault(top, []).append((column - 1, coordinate_to_tuple(last)[0]))
    filling: list[tuple[int, int, str]] = []
    previous = 0
    for number, texts in rows:
        if number > previous + 1:
            yield []
        previous = number
        filling = [each for each in filling if each[1] >= number]
        for column, _, text in filling if texts else ():
            texts += [""] * (column + 1 - len(texts))
            texts[column] = text
        for column, bottom in merges.get(number, ()):
            if column < len(texts):
                filling.append((column, bottom, continued(texts[column], column)))
        yield texts


def _comments(package: Package, part: str) -> Iterator[str]:
    people = {each.get("id"): each.get("displayName", "") for each in package.linked_xml(package.main_part(), "person")}
    threads = package.linked_xml(part, "threadedComment")
    for comment in threads:
        author = people.get(comment.get("personId"), "")
        yield comment_text(author, comment.findtext("text") or "", comment.get("ref", ""))
    # A thread is saved a second time as a note, for older versions of Excel.
    threaded = {comment.get("ref") for comment in threads}
    for note in package.linked_xml(part, "comments").iter("comment"):
        if note.get("ref") not in threaded:
            yield comment_text("", "".join(map(_string, note.findall("text"))), note.get("ref", ""))


def _drawings(package: Package, part: str) -> Iterator[str]:
    for drawing in package.linked(part, "drawing"):
        yield from texts_in(package.xml(drawing), package, drawing)


def _margins(ending: str) -> Iterator[str]:
    """The printed header and footer, unless they hold only such things as the page number."""
    for kind, written in dict.fromkeys(_MARGIN.findall(ending)):
        text = " ".join(_MARGIN_CODE.sub(lambda code: "&" if code[0] == "&&" else " ", unescape(written)).split())
        if text not in ("", "Page", "Page of"):
            yield f"{kind}: {text}"
