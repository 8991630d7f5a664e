"""PowerPoint files: each slide's shapes, speaker notes and comments."""

from collections.abc import Iterator

from tuffy_tui.documents.document import Section
from tuffy_tui.documents.formats.drawings import body_text, texts_in
from tuffy_tui.documents.formats.layout import comment_text
from tuffy_tui.documents.formats.package import Package, value_at

_PLACEHOLDER = "*/nvPr/ph"
_SHAPES = "cSld/spTree/*"


def read(package: Package) -> Iterator[Section]:
    main = package.main_part()
    people = [*package.linked_xml(main, "commentAuthors"), *package.linked_xml(main, "authors")]
    authors = {person.get("id"): person.get("name", "") for person in people}
    seen_layouts: set[str] = set()
    for number, entry in enumerate(package.xml(main).findall("sldIdLst/sldId"), 1):
        part = package.links(main)[entry.attrib["r-id"]].part
        texts = [*_slide(package, part, seen_layouts), *_notes(package, part), *_comments(package, part, authors)]
        yield Section(f"slide {number}", "\n\n".join(filter(None, texts)))


def _slide(package: Package, part: str, seen_layouts: set[str]) -> Iterator[str]:
    slide = package.xml(part)
    if slide.get("show") in ("0", "false"):
        yield "[This slide is hidden in the show.]"
    shapes = slide.findall(_SHAPES)
    for shape in sorted(shapes, key=lambda shape: value_at(shape, _PLACEHOLDER, "type") not in ("title", "ctrTitle")):
        yield from texts_in(shape, package, part)
    # The fixed text of a layout or master is given once, on the first slide that shows it.
    for kind in ("slideLayout", "slideMaster"):
        parents = package.linked(part, kind)
        if slide.get("showMasterSp") in ("0", "false") or not parents or parents[0] in seen_layouts:
            return
        seen_layouts.add(part := parents[0])
        slide = package.xml(part)
        for shape in slide.findall(_SHAPES):
            if shape.find(_PLACEHOLDER) is None:
                yield from texts_in(shape, package, part)


def _notes(package: Package, part: str) -> Iterator[str]:
    for notes in package.linked(part, "notesSlide"):
        shapes = package.xml(notes).findall(_SHAPES)
        written = [shape for shape in shapes if value_at(shape, _PLACEHOLDER, "type") in ("body", "")]
        if text := "\n".join(text for shape in written for text in texts_in(shape, package, notes)).strip():
            yield f"Speaker notes: {text}"


def _comments(package: Package, part: str, authors: dict[str | None, str]) -> Iterator[str]:
    for comments in package.linked(part, "comments"):
        for comment in package.xml(comments).iter():
            if comment.tag in ("cm", "reply"):
                text = comment.findtext("text") or "\n".join(map(body_text, comment.findall("txBody")))
                yield comment_text(authors.get(comment.get("authorId"), ""), text)
