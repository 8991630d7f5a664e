"""The text, lists, tables and drawings that all OpenDocument files share."""

import re
from collections.abc import Iterable, Iterator
from itertools import chain, repeat
from xml.etree.ElementTree import Element

from tuffy_tui.documents.formats.equations import mathml_equation
from tuffy_tui.documents.formats.layout import Block, comment_text, joined, list_number, raised, table_text
from tuffy_tui.documents.formats.package import Package, resolve, value_at

# Deleted text is kept in `tracked-changes`. The templates hold the headings of indexes a second time.
_UNSEEN: tuple[str, ...] = (
    "tracked-changes",
    "notes",
    "desc",
    "number",
    "ruby-text",
    "binary-data",
    "index-title-template",
)
_UNSEEN += ("page-number", "page-count")
_CHARACTERS = {"tab": "\t", "line-break": "\n"}
_SHAPES = ("frame", "custom-shape", "g", "rect", "ellipse", "circle", "line", "connector", "caption", "polygon", "path")
_CELLS = ("table-cell", "covered-table-cell")
_MOST_COLUMNS, _MOST_ROWS = 16_384, 1_048_576


class OpenDocument:
    def __init__(self, package: Package) -> None:
        self._package = package
        self.content = package.xml("content.xml")
        self._shared = package.xml("styles.xml") if package.has("styles.xml") else Element("styles")
        styles = [each for root in (self._shared, self.content) for each in root.findall("*/*[@name]")]
        self.styles = {each.get("name"): each for each in styles if each.tag == "style"}
        self._list_styles = {each.get("name"): each for each in styles if each.tag == "list-style"}
        self._heading_counts: list[int] = []
        self._list_counts: dict[str | None, list[int]] = {}

    def margin_text(self, kind: str) -> str:
        """The headers or the footers, each once."""
        margins = [each for each in self._shared.findall("master-styles/master-page/*") if each.tag.startswith(kind)]
        texts = (joined(self.blocks(margin)) for margin in margins)
        return "\n".join(dict.fromkeys(filter(None, texts)))

    def blocks(self, elements: Iterable[Element]) -> Iterator[Block]:
        for element in elements:
            if element.tag in _UNSEEN or element.get("display") in ("none", "false"):
                continue
            if element.tag in ("p", "h"):
                yield from self._paragraph(element, self._heading_label(element) if element.tag == "h" else "")
            elif element.tag == "list":
                yield from self._list(element, None, self._counts_for(element), 0)
            elif element.tag == "table":
                yield Block(self._table(element))
            elif element.tag == "annotation":
                yield Block(comment_text(element.findtext("creator") or "", joined(self.blocks(element))))
            elif element.tag == "object":
                yield Block(self._object(element))
            else:
                yield from self.blocks(element)

    def rows(self, table: Element) -> Iterator[list[Element | None]]:
        """A table's cells, with repeats written out. `None` is a cell that is merged with the one above it."""
        merged_until: dict[int, int] = {}
        number, blank = 0, Element("table-cell")
        for row in _rows_in(table):
            merged_until = {column: until for column, until in merged_until.items() if until > number}
            cells: dict[int, Element | None] = dict.fromkeys(merged_until)
            column = 0
            for cell in (each for each in row if each.tag in _CELLS):
                count = min(int(cell.get("number-columns-repeated", "1")), _MOST_COLUMNS)
                if cell.tag == "table-cell" and (len(cell) or cell.get("formula") or cell.get("value")):
                    merged_until[column] = number + int(cell.get("number-rows-spanned", "1"))
                    cells |= dict.fromkeys(range(column, column + count), cell)
                column += count
            count = min(int(row.get("number-rows-repeated", "1")), _MOST_ROWS)
            number += count
            yield from repeat([cells.get(each, blank) for each in range(max(cells) + 1)], count) if cells else [[]]

    def _table(self, table: Element) -> str:
        rows = self.rows(table)
        return table_text([None if cell is None else joined(self.blocks(cell)) for cell in row] for row in rows)

    def _paragraph(self, paragraph: Element, label: str) -> Iterator[Block]:
        after: list[Block] = []
        if text := self._inline(paragraph, after).strip():
            yield Block(label + text, paragraph.tag == "h")
        yield from after

    def _inline(self, element: Element, after: list[Block]) -> str:
        """An element's text within its line. What it holds that stands apart is added to `after`."""
        tag, style = element.tag, self.styles.get(element.get("style-name"), element)
        if tag in _UNSEEN or value_at(style, "text-properties", "display") == "none":
            return ""
        if tag == "s":
            return " " * min(int(element.get("c", "1")), 100)
        if tag == "note":
            mark = f"[^{element.findtext('note-citation')}]"
            after.append(Block(f"{mark}: {joined(self.blocks(element.findall('note-body')))}"))
            return mark
        if tag in _SHAPES or tag == "annotation":
            text = joined(self.blocks([element]))
            if element.find("object") is not None and text.startswith("$"):  # An equation belongs in its line.
                return text
            after.append(Block(text))
            return ""
        text = _collapsed(element.text) + "".join(self._inline(each, after) + _collapsed(each.tail) for each in element)
        position = value_at(style, "text-properties", "text-position") if tag == "span" else ""
        return _CHARACTERS.get(tag) or (
            text if position.startswith(("sub", "-", "0")) or not position else raised(text)
        )

    def _heading_label(self, heading: Element) -> str:
        if (style := self._shared.find("styles/outline-style")) is None or heading.get("is-list-header") == "true":
            return ""
        return _next_label(style, self._heading_counts, int(heading.get("outline-level", "1")) - 1, None).lstrip()

    def _counts_for(self, top: Element) -> list[int]:
        """The counters of a list, which are those of an earlier one if it continues that."""
        earlier = top.get("style-name") if top.get("continue-numbering") == "true" else None
        counts = self._list_counts.get(top.get("continue-list") or earlier or "", [])
        self._list_counts[top.get("id")] = self._list_counts[top.get("style-name")] = counts
        return counts

    def _list(self, items: Element, style: Element | None, counts: list[int], level: int) -> Iterator[Block]:
        style = self._list_styles.get(items.get("style-name"), style)
        for item in items:
            is_labelled = item.tag == "list-item"
            for child in item:
                if child.tag == "list":
                    yield from self._list(child, style, counts, level + 1)
                elif is_labelled and child.tag in ("p", "h"):
                    yield from self._paragraph(child, _next_label(style, counts, level, item.get("start-value")))
                else:
                    yield from self.blocks([child])
                is_labelled = False

    def _object(self, element: Element) -> str:
        """An embedded equation, chart or table."""
        part = resolve("", f"{element.get('href', '.')}/content.xml")
        root = self._package.xml(part) if part != "content.xml" and self._package.has(part) else element
        if (equation := next(root.iter("math"), None)) is not None:
            return mathml_equation(equation)
        if (chart := root.find("body/chart/chart")) is None:
            return joined(self.blocks(root.findall("body")))
        titles = "; ".join(joined(self.blocks(title)) for title in chain(chart.iter("title"), chart.iter("subtitle")))
        return "\n".join([f"[Chart: {titles}]" if titles else "[Chart]", *map(self._table, chart.findall("table"))])


def _rows_in(table: Element) -> Iterator[Element]:
    for child in table:
        if child.tag == "table-row":
            yield child
        elif child.tag in ("table-header-rows", "table-rows", "table-row-group"):
            yield from _rows_in(child)


def _collapsed(text: str | None) -> str:
    return re.sub(r"[ \t\r\n]+", " ", text) if text else ""


def _next_label(style: Element | None, counts: list[int], level: int, start: str | None) -> str:
    """Count an item in `counts`, which has a number for each level, and return its indent and label."""
    levels = {} if style is None else {int(each.get("level", "1")) - 1: each.attrib for each in style}
    own = levels.get(level, {})
    del counts[level + 1 :]
    if len(counts) > level:
        counts[level] += 1
    counts += [int(levels.get(each, {}).get("start-value", "1")) for each in range(len(counts), level + 1)]
    if start:
        counts[level] = int(start)
    if "num-format" not in own:
        return f"{'  ' * level}- "
    if not own["num-format"]:
        return ""
    shown = range(max(level + 1 - int(own.get("display-levels", "1")), 0), level + 1)
    number = ".".join(list_number(counts[each], levels.get(each, {}).get("num-format", "1")) for each in shown)
    return f"{'  ' * level}{own.get('num-prefix', '')}{number}{own.get('num-suffix', '')} "
