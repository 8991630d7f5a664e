"""OpenDocument text files."""

from collections.abc import Iterator

from tuffy_tui.documents.document import Section
from tuffy_tui.documents.formats.layout import sections_of
from tuffy_tui.documents.formats.opendocument import OpenDocument
from tuffy_tui.documents.formats.package import Package


def read(package: Package) -> Iterator[Section]:
    document = OpenDocument(package)
    yield from sections_of(document.blocks(document.content.findall("body")))
    for kind in ("header", "footer"):
        if text := document.margin_text(kind):
            yield Section(kind, text)
