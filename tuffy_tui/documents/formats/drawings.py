"""The drawings that Word, Excel and PowerPoint share: shapes, groups, tables, charts and SmartArt."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import zip_longest
from xml.etree.ElementTree import Element

from tuffy_tui.documents.formats.equations import office_equation
from tuffy_tui.documents.formats.layout import list_number, raised, table_text
from tuffy_tui.documents.formats.number_formats import shown
from tuffy_tui.documents.formats.package import Package, value_at

_NUMBER_STYLES = {"alphaLc": "a", "alphaUc": "A", "romanLc": "i", "romanUc": "I"}
_MOST_POINTS = 1_000_000


def is_on(value: str | None) -> bool:
    return value in ("1", "true", "on")


def texts_in(element: Element, package: Package, part: str) -> Iterator[str]:
    """The text of each shape in an element of `part`, in the order in which they are drawn."""
    if is_on(value_at(element, "*/cNvPr", "hidden")) or value_at(element, "*/nvPr/ph", "type") == "sldNum":
        return
    links = package.links(part)
    if element.tag == "txBody":
        yield body_text(element)
    elif element.tag == "tbl":
        yield table_text([_cell(cell) for cell in row.findall("tc")] for row in element.findall("tr"))
    elif element.tag == "chart" and (link := links.get(element.get("r-id", ""))):
        yield _chart(package.xml(link.part))
    elif element.tag == "relIds" and (link := links.get(element.get("r-dm", ""))):
        yield "\n".join(filter(None, map(body_text, package.xml(link.part).findall("ptLst/pt/t"))))
    else:
        # Alternatives hold the same content, the first in its richest form.
        for child in element[:1] if element.tag == "AlternateContent" else element:
            yield from texts_in(child, package, part)


def body_text(body: Element) -> str:
    """A shape's paragraphs, with their indents and list numbers."""
    lines, counts = [], dict[int, int]()
    for paragraph in body.findall("p"):
        if not (text := _inline(paragraph)).strip():
            continue
        level, label = int(value_at(paragraph, "pPr", "lvl", "0")), ""
        counts = {each: count for each, count in counts.items() if each <= level}
        if scheme := value_at(paragraph, "pPr/buAutoNum", "type"):
            counts[level] = counts.get(level, int(value_at(paragraph, "pPr/buAutoNum", "startAt", "1")) - 1) + 1
            number = list_number(counts[level], _NUMBER_STYLES.get(scheme[:7], "1"))
            label = f"({number}) " if scheme.endswith("Both") else f"{number}) " if "Paren" in scheme else f"{number}. "
        else:
            counts.pop(level, None)
            label = "" if paragraph.find("pPr/buChar") is None else "- "
        lines.append("  " * level + label + text)
    return "\n".join(lines)


def _inline(element: Element) -> str:
    if element.tag == "t":
        return element.text or ""
    if element.tag == "br":
        return "\n"
    if element.tag == "oMath":
        return office_equation(element)
    text = "".join(map(_inline, element[:1] if element.tag == "AlternateContent" else element))
    return raised(text) if value_at(element, "rPr", "baseline")[:1] not in ("", "0", "-") else text


def _cell(cell: Element) -> str | None:
    if is_on(cell.get("vMerge")):
        return None
    return "" if is_on(cell.get("hMerge")) else "\n".join(map(body_text, cell.findall("txBody")))


def _chart(root: Element) -> str:
    """A chart's titles, and a table of the values that it keeps a copy of."""
    titles = [_label(title) for title in root.iter("title")]
    tables: list[list[list[str]]] = []
    for series in root.iter("ser"):
        labels = ["", *(_points(series.find("cat")) or _points(series.find("xVal")))]
        values = [_label(series.find("tx")), *(_points(series.find("val")) or _points(series.find("yVal")))]
        if not tables or tables[-1][0] != labels:
            tables.append([labels])
        tables[-1].append(values)
    for data in root.findall("chartData/data"):  # The newer kinds, such as waterfall charts.
        tables.append([["", *_points(dimension)] for dimension in data])
    name = "; ".join(filter(None, titles))
    texts = (table_text(zip_longest(*columns, fillvalue="")) for columns in tables)
    return "\n".join(filter(None, [f"[Chart: {name}]" if name else "[Chart]", *texts, *map(_label, root.iter("dLbl"))]))


def _label(element: Element | None) -> str:
    if element is None:
        return ""
    return " ".join([*map(body_text, element.iter("rich")), *(each.text or "" for each in element.iter("v"))])


def _points(source: Element | None) -> list[str]:
    """A series' values or categories by position. Categories with several levels are joined, the outermost first."""
    if source is None:
        return []
    code, points = source.findtext(".//formatCode") or "General", dict[int, str]()
    is_numeric = source.find(".//numCache") is not None or source.find("numLit") is not None
    for point in source.iter("pt"):
        index, text = int(point.get("idx", "0")), point.findtext("v") or point.text or ""
        if is_numeric:
            with suppress(ValueError):
                text = shown(float(text), code)
        points[index] = f"{text} {points.get(index, '')}".strip()
    return [points.get(index, "") for index in range(min(max(points, default=-1) + 1, _MOST_POINTS))]
