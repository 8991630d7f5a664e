"""OpenDocument presentations."""

from collections.abc import Iterator

from tuffy_tui.documents.document import Section
from tuffy_tui.documents.formats.layout import joined
from tuffy_tui.documents.formats.opendocument import OpenDocument
from tuffy_tui.documents.formats.package import Package


def read(package: Package) -> Iterator[Section]:
    document = OpenDocument(package)
    for number, slide in enumerate(document.content.findall("body/presentation/page"), 1):
        shapes = sorted(slide, key=lambda shape: shape.get("class") != "title")
        texts = [joined(document.blocks([shape])) for shape in shapes if shape.get("class") != "page-number"]
        written = [shape for shape in slide.findall("notes/*") if shape.get("class") in ("notes", None)]
        if notes := joined(document.blocks(written)):
            texts.append(f"Speaker notes: {notes}")
        yield Section(f"slide {number}", "\n\n".join(filter(None, texts)))
