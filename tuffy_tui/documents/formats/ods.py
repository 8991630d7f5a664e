"""OpenDocument spreadsheets. Each cell holds both its value and the text that it shows."""

from collections.abc import Iterator
from xml.etree.ElementTree import Element

from tuffy_tui.documents.document import Section
from tuffy_tui.documents.formats.layout import continued, joined
from tuffy_tui.documents.formats.number_formats import plain_number
from tuffy_tui.documents.formats.opendocument import OpenDocument
from tuffy_tui.documents.formats.package import Package, value_at
from tuffy_tui.documents.formats.sheets import Sheet, sections_of_sheets


def read(package: Package) -> Iterator[Section]:
    return sections_of_sheets(sheets(package, is_exact=False), package.name)


def sheets(package: Package, *, is_exact: bool) -> Iterator[Sheet]:
    """With `is_exact`, numbers are not rounded and dates are in ISO form."""
    document = OpenDocument(package)
    for table in document.content.findall("body/spreadsheet/table"):
        style = document.styles.get(table.get("style-name"), table)
        notes = [block.text for block in document.blocks(table.findall("shapes"))]
        is_hidden = value_at(style, "table-properties", "display") == "false"
        yield Sheet(table.get("name", ""), is_hidden, _rows(document, table, notes, is_exact), notes)


def _rows(document: OpenDocument, table: Element, notes: list[str], is_exact: bool) -> Iterator[list[str]]:
    above: list[str] = []
    for cells in document.rows(table):
        texts = []
        for column, cell in enumerate(cells):
            if cell is None:
                texts.append(continued("".join(above[column : column + 1]), column))
                continue
            notes += [block.text for block in document.blocks(each for each in cell if each.tag != "p")]
            text = joined(document.blocks(cell.findall("p"))) or cell.get("value", "")
            text = text or cell.get("formula", "").removeprefix("of:")
            texts.append(_exact(cell, text) if is_exact else text)
        yield (above := texts)


def _exact(cell: Element, text: str) -> str:
    if date := cell.get("date-value"):
        return date.removesuffix("T00:00:00").replace("T", " ")
    if not (value := cell.get("value")):
        return text
    if cell.get("value-type") == "percentage":
        return f"{plain_number(float(value) * 100)}%"
    is_identifier = len(text) > 1 and text.isdigit() and text.startswith("0")
    return text if is_identifier else plain_number(float(value)) + "".join(set(text) & set("$€£¥₹"))
