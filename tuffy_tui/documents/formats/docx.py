"""Word files. A paragraph is followed by its notes, comments, text boxes and charts."""

import email.policy
from collections import Counter
from collections.abc import Iterable, Iterator
from xml.etree.ElementTree import Element

from tuffy_tui.documents.document import Section
from tuffy_tui.documents.formats.docx_styles import Numbering, Styles
from tuffy_tui.documents.formats.drawings import is_on, texts_in
from tuffy_tui.documents.formats.equations import office_equation
from tuffy_tui.documents.formats.layout import Block, comment_text, joined, list_number, raised, sections_of, table_text
from tuffy_tui.documents.formats.package import Package, value_at
from tuffy_tui.text.encoding import decode_file

_UNSEEN = ("del", "moveFrom", "pPr", "rPr", "sdtPr", "rt")
_CHARACTERS = {"tab": "\t", "ptab": "\t", "br": "\n", "cr": "\n", "noBreakHyphen": "-"}
_NOTES = {"footnoteReference": "footnotes", "endnoteReference": "endnotes", "commentReference": "comments"}
# The fonts Symbol and Wingdings have their own codes. These are the characters that carry meaning.
_SYMBOLS = {
    "Symbol": dict(zip(b"abgdelmpqstwDSW\xa3\xb3\xb1\xb4\xb0\xae\xb9", "αβγδελμπθστωΔΣΩ≤≥±×°→≠", strict=True)),
    "Wingdings": dict(zip(b"\xfc\xfb\xfe\xfd\xa8o\xe0", "✓✗☑☒☐☐→", strict=True)),
}


def read(package: Package) -> Iterator[Section]:
    document = _WordFile(package)
    yield from sections_of(document.body())
    for kind in ("header", "footer"):
        if text := document.margin_text(kind):
            yield Section(kind, text)


def _children(element: Element, tag: str) -> Iterator[Element]:
    """Rows or cells, including those inside content controls."""
    for child in element:
        if child.tag == tag:
            yield child
        elif child.tag in ("sdt", "sdtContent", "customXml"):
            yield from _children(child, tag)


class _WordFile:
    def __init__(self, package: Package) -> None:
        self._package = package
        self._main = main = package.main_part()
        self._root = package.xml(main)
        self._styles = Styles(package.linked_xml(main, "styles"))
        self._numbering = Numbering(package.linked_xml(main, "numbering"), self._styles)
        self._notes = {
            (kind, note.get("id")): (note, part)
            for kind in _NOTES.values()
            for part in package.linked(main, kind)
            for note in package.xml(part)
        }
        self._note_counts = Counter[str]()

    def body(self) -> Iterator[Block]:
        yield from self._blocks(self._root, self._main)
        # Replies have no mark of their own in some files.
        for kind, note_id in list(self._notes):
            if kind == "comments":
                self._note(kind, note_id, after := list[Block]())
                yield from after

    def margin_text(self, kind: str) -> str:
        """The headers or the footers that pages show, each once. A bare page number is left out."""
        has_even_pages = self._package.linked_xml(self._main, "settings").find("evenAndOddHeaders") is not None
        has_first_page = self._root.find(".//titlePg") is not None
        is_shown = {"even": has_even_pages, "first": has_first_page}
        references = [each for each in self._root.iter(f"{kind}Reference") if is_shown.get(each.get("type", ""), True)]
        links = filter(None, (self._package.links(self._main).get(each.get("r-id", "")) for each in references))
        texts = (joined(self._blocks(self._package.xml(link.part), link.part)) for link in links)
        return "\n".join(dict.fromkeys(text for text in texts if text and not text.isdigit()))

    def _blocks(self, elements: Iterable[Element], part: str) -> Iterator[Block]:
        for element in elements:
            if element.tag == "p":
                yield from self._paragraph(element, part)
            elif element.tag == "tbl":
                rows = (row for row in _children(element, "tr") if row.find("trPr/del") is None)
                yield Block(table_text(self._row(row, part) for row in rows))
            elif element.tag == "altChunk":
                yield from self._embedded(self._package.links(part)[element.attrib["r-id"]].part)
            elif element.tag == "oMath":
                yield Block(office_equation(element))
            elif element.tag not in _UNSEEN:
                yield from self._blocks(element[:1] if element.tag == "AlternateContent" else element, part)

    def _paragraph(self, paragraph: Element, part: str) -> Iterator[Block]:
        after: list[Block] = []
        text = self._inline(paragraph, part, after).strip()
        is_deleted = any(paragraph.find(f"pPr/rPr/{mark}") is not None for mark in ("del", "moveFrom"))
        label = "" if is_deleted and not text else self._numbering.label(paragraph)
        if text:
            yield Block(label + text, self._styles.is_heading(paragraph))
        yield from after

    def _row(self, row: Element, part: str) -> list[str | None]:
        cells: list[str | None] = [""] * int(value_at(row, "trPr/gridBefore", default="0"))
        for cell in _children(row, "tc"):
            text = joined(self._blocks(cell, part))
            is_merged = cell.find("tcPr/vMerge") is not None and value_at(cell, "tcPr/vMerge") != "restart"
            cells.append(None if is_merged and not text else text)
            cells += [""] * (int(value_at(cell, "tcPr/gridSpan", default="1")) - 1)
        return cells

    def _inline(self, element: Element, part: str, after: list[Block]) -> str:
        """An element's text within its line. What it holds that stands apart is added to `after`."""
        tag = element.tag
        if tag == "t":
            return element.text or ""
        if tag in _UNSEEN or (tag == "r" and self._styles.is_hidden(element)):
            return ""
        if tag in _NOTES:
            return self._note(_NOTES[tag], element.get("id"), after)
        if tag == "oMath":
            return office_equation(element)
        if tag == "txbxContent":
            after.append(Block(joined(self._blocks(element, part))))
        elif tag in ("chart", "relIds", "txBody"):
            after.extend(map(Block, texts_in(element, self._package, part)))
        elif tag == "textpath":  # A watermark, or WordArt.
            after.append(Block(element.get("string", "")))
        elif tag in _CHARACTERS or tag in ("sym", "checkBox", "ddList"):
            return _CHARACTERS.get(tag) or _symbol_or_field(element)
        else:
            children = element[:1] if tag == "AlternateContent" else element
            text = "".join(self._inline(child, part, after) for child in children)
            return raised(text) if tag == "r" and value_at(element, "rPr/vertAlign") == "superscript" else text
        return ""

    def _note(self, kind: str, note_id: str | None, after: list[Block]) -> str:
        """Add a footnote, endnote or comment to `after`, and return its mark."""
        if (kind, note_id) not in self._notes:
            return ""
        note, part = self._notes.pop((kind, note_id))
        text = joined(self._blocks(note, part))
        if kind == "comments":
            after.append(Block(comment_text(note.get("author", ""), text)))
            return ""
        self._note_counts[kind] += 1
        mark = f"[^{list_number(self._note_counts[kind], 'i' if kind == 'endnotes' else '1')}]"
        after.append(Block(f"{mark}: {text}"))
        return mark

    def _embedded(self, part: str) -> Iterable[Block]:
        """A whole file that a report generator has put into this one, and that Word shows in its place."""
        from tuffy_tui.documents.formats.html import blocks_of

        data = self._package.read(part)
        if data.startswith(b"PK"):
            return _WordFile(Package(data, self._package.name)).body()
        if part.endswith((".mht", ".mhtml")):
            page = email.message_from_bytes(data, policy=email.policy.default).get_body(["html"])
            return blocks_of(page.get_content()) if page else []
        return blocks_of(decode_file(data)) if "htm" in part else [Block(decode_file(data))]


def _symbol_or_field(element: Element) -> str:
    if element.tag == "sym":
        code = int(element.get("char", "20"), 16)
        return _SYMBOLS.get(element.get("font", ""), {}).get(code & 0xFF, chr(code) if code < 0xE000 else "")
    if element.tag == "checkBox":
        state = element.find("checked")
        return "☒" if is_on(value_at(element, "default") if state is None else state.get("val", "1")) else "☐"
    chosen = int(value_at(element, "result", default="0"))
    return "".join(entry.get("val", "") for entry in element.findall("listEntry")[chosen : chosen + 1])
