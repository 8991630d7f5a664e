"""HTML: all the text that a browser shows, and not only a page's article."""

import re
import sys
from collections.abc import Iterator
from typing import Any

from lxml import etree

from tuffy_tui.documents.document import Section
from tuffy_tui.documents.formats.equations import mathml_equation
from tuffy_tui.documents.formats.layout import Block, joined, list_number, raised, sections_of, table_text
from tuffy_tui.text.encoding import decode_file

_UNSEEN = {"script", "style", "template", "title", "datalist", "rp", "rt", "xml", "desc", "metadata", "iframe"}
_HEADINGS = ("h1", "h2", "h3", "h4", "h5", "h6")
_BLOCKS = {
    *("address", "article", "aside", "blockquote", "caption", "center", "dd", "details", "div", "dl", "dt", "fieldset"),
    *("figcaption", "figure", "footer", "form", "header", "hr", "legend", "li", "main", "nav", "p", "section"),
    *("summary", "table", "td", "text", "th", "tr", "ul", "ol", "menu"),
}
_HIDING_STYLE = re.compile(r"(?<![\w-])(display\s*:\s*none|visibility\s*:\s*hidden)", re.IGNORECASE)
_SELF_CLOSED = re.compile(r"<(?!(?:br|hr|img|input|meta|link|col)\b)([a-zA-Z][\w:]*)((?:\s[^<>]*)?)/>")
_SPACES = re.compile(r"[ \t\r\n\f]+")
_MOST_SPANNED = 1000


def read(data: bytes, name: str) -> Iterator[Section]:
    return sections_of(blocks_of(decode_file(data), with_title=True))


def blocks_of(source: str, *, with_title: bool = False) -> list[Block]:
    # XHTML closes empty elements in a way that HTML ignores, so that <script/> would swallow the rest.
    source = _SELF_CLOSED.sub(r"<\1\2></\1>", source)
    source = re.sub(r"(?i)</(body|html)\s*>", "", source)  # A browser also shows what comes after these.
    parser = etree.HTMLParser(encoding="utf-8", remove_comments=True, remove_pis=True, huge_tree=True)
    if not source.strip() or (root := etree.fromstring(source.encode(errors="replace"), parser)) is None:
        return []
    usual_limit = sys.getrecursionlimit()
    sys.setrecursionlimit(20_000)  # Tags that are never closed nest, as deeply as the parser allows.
    try:
        blocks = _blocks_in(root)
    finally:
        sys.setrecursionlimit(usual_limit)
    title = " ".join((root.findtext("head/title") or "").split())
    is_new = title and not any(block.text == title for block in blocks)
    return [Block(title), *blocks] if with_title and is_new and blocks else blocks


def _blocks_in(element: Any) -> list[Block]:
    page = _Page()
    page.add_content(element)
    page.end_block()
    return page.blocks


def _is_hidden(element: Any) -> bool:
    is_marked = element.get("hidden") not in (None, "until-found") or element.get("class") == "katex-html"
    return element.tag in _UNSEEN or is_marked or bool(_HIDING_STYLE.search(element.get("style", "")))


class _Page:
    """Collects blocks of text from elements."""

    def __init__(self) -> None:
        self.blocks: list[Block] = []
        self._line: list[str] = []
        self._label = ""
        self._depth = 0

    def add_content(self, element: Any) -> None:
        self._line.append(_SPACES.sub(" ", element.text or ""))
        for child in element:
            if not _is_hidden(child):
                self._add(child)
            self._line.append(_SPACES.sub(" ", child.tail or ""))

    def end_block(self) -> None:
        text = "\n".join(" ".join(line.split()) for line in "".join(self._line).split("\n")).strip()
        self._line = []
        if text:
            self.blocks.append(Block(self._label + text))
            self._label = ""

    def _add(self, element: Any) -> None:
        tag = element.tag
        if (text := _own_text(element)) is not None:
            self._line.append(text)
        elif tag in _HEADINGS or tag in _BLOCKS or tag == "pre":
            self.end_block()
            if tag in _HEADINGS:
                self.blocks.append(Block(joined(_blocks_in(element)).rstrip("¶ "), is_heading=True))
            elif tag == "pre":
                self.blocks.append(Block(f"```\n{_preformatted(element).strip(chr(10))}\n```"))
            elif tag == "table" and not _is_for_layout(element):
                captions = [joined(_blocks_in(caption)) for caption in element.findall("caption")]
                self.blocks += map(Block, [*captions, table_text(_table_rows(element))])
            elif tag in ("ul", "ol"):
                self._add_list(element)
            else:
                self.add_content(element)
            self.end_block()
        else:
            self.add_content(element)

    def _add_list(self, items: Any) -> None:
        step = -1 if items.get("reversed") is not None else 1
        number = _whole(items.get("start"), len(items.findall("li")) if step < 0 else 1)
        self._line.append(_SPACES.sub(" ", items.text or ""))
        self._depth += 1
        for item in items:
            if not _is_hidden(item):
                if item.tag == "li":
                    self.end_block()
                    number = _whole(item.get("value"), number)
                    label = f"{list_number(number, items.get('type', '1'))}." if items.tag == "ol" else "-"
                    self._label, number = f"{'  ' * (self._depth - 1)}{label} ", number + step
                self._add(item)
                self._label = ""
            self._line.append(_SPACES.sub(" ", item.tail or ""))
        self._depth -= 1


def _own_text(element: Any) -> str | None:
    """The text of an element that is not simply shown as its content, or else `None`."""
    tag = element.tag
    if tag == "br":
        return "\n"
    if tag == "img":
        return f" [Picture: {alt}] " if (alt := " ".join(element.get("alt", "").split())) else ""
    if tag.rpartition(":")[2] == "math":
        return mathml_equation(element)
    if tag == "sup" or (element.get("epub:type") == "noteref" and element.find("sup") is None):
        return raised(joined(_blocks_in(element)))
    if tag == "button":
        return f" {joined(_blocks_in(element))} "
    if tag == "select":
        chosen = element.findall(".//option[@selected]") or element.findall(".//option")[:1]
        return f" {', '.join(''.join(option.itertext()) for option in chosen)} "
    if tag != "input":
        return None
    if (kind := element.get("type", "").lower()) in ("checkbox", "radio"):
        return " ☐ " if element.get("checked") is None else " ☒ "
    return "" if kind in ("hidden", "password") else f" {element.get('value', '')} "


def _preformatted(element: Any) -> str:
    parts = [element.text or ""]
    for child in element:
        text = "" if _is_hidden(child) else "\n" if child.tag == "br" else _preformatted(child)
        parts += [text, child.tail or ""]
    return "".join(parts)


def _whole(text: str | None, default: int) -> int:
    return int(text) if text and re.fullmatch(r"-?[0-9]{1,9}", text) else default


def _rows_in(table: Any) -> list[Any]:
    rows: list[Any] = table.xpath("tr | thead/tr | tbody/tr") + table.xpath("tfoot/tr")
    return rows


def _is_for_layout(table: Any) -> bool:
    """Whether a table only arranges a page, or is so malformed that it has text outside its cells."""
    cells = [cell for row in _rows_in(table) for cell in row if cell.tag in ("td", "th")]
    inside = sum(len("".join("".join(each.itertext()).split())) for each in [*cells, *table.findall("caption")])
    if table.get("role") == "presentation" or inside < len("".join("".join(table.itertext()).split())):
        return True
    has_header = any(cell.tag == "th" for cell in cells)
    return not has_header and next(table.iterdescendants("table", "pre", *_HEADINGS), None) is not None


def _table_rows(table: Any) -> Iterator[list[str | None]]:
    merged_until: dict[int, int] = {}
    for number, row in enumerate(row for row in _rows_in(table) if not _is_hidden(row)):
        cells: dict[int, str | None] = {column: None for column, until in merged_until.items() if until > number}
        column = 0
        for cell in (each for each in row if each.tag in ("td", "th") and not _is_hidden(each)):
            while column in cells:
                column += 1
            for each in range(column, column + min(max(_whole(cell.get("colspan"), 1), 1), _MOST_SPANNED)):
                cells[each], merged_until[each] = "", number + _whole(cell.get("rowspan"), 1)
            cells[column] = joined(_blocks_in(cell))
        yield [cells.get(each, "") for each in range(max(cells, default=-1) + 1)]
