"""Choosing the reader for a document's bytes."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from importlib import import_module
from types import ModuleType

from tuffy_tui.core.errors import UsageError
from tuffy_tui.documents import refusals
from tuffy_tui.documents.document import Document, Section
from tuffy_tui.documents.formats.package import Package
from tuffy_tui.documents.kinds import suffix_of
from tuffy_tui.text.formatting import encodable

_OFFICE_ROOTS = {"document": "docx", "workbook": "xlsx", "presentation": "pptx"}
_MEDIA_TYPES = {"opendocument.text": "odt", "spreadsheet": "ods", "presentation": "odp"}
_NEWER_FORMATS = {".doc": ".docx", ".xls": ".xlsx", ".ppt": ".pptx", ".pps": ".pptx"}


def parse(data: bytes, kind: str, name: str) -> Document:
    with damage_explained(name):
        if kind in ("zip", "ole"):
            package, kind = open_package(data, kind, name)
            sections = _reader(kind).read(package)
        else:
            sections = _reader(kind).read(data, name)
        document = Document(kind, tuple(_checked(sections, name)))
    has_headings = kind in ("docx", "odt", "epub", "html") and any(place for place, _ in document.sections)
    if not (has_headings or any(text for _, text in document.sections)):
        raise refusals.without_text(name)
    return document


def _reader(kind: str) -> ModuleType:
    """A format's module. Each has a function `read`, and only the one that is needed is imported."""
    return import_module(f"{__package__}.{kind}")


def open_package(data: bytes, kind: str, name: str) -> tuple[Package, str]:
    """Open a document of the kind "zip" or "ole", and tell its exact kind."""
    if kind == "ole":
        if "EncryptedPackage".encode("utf-16-le") in data:
            raise refusals.locked(name)
        raise refusals.old_format(name, _NEWER_FORMATS.get(suffix_of(name), ".docx, .xlsx or .pptx"))
    package = Package(data, name)
    if main := package.main_part():
        if main.endswith(".bin"):
            raise refusals.old_format(name, ".xlsx")
        if found := _OFFICE_ROOTS.get(package.root_tag(main)):
            return package, found
    if package.has("META-INF/container.xml"):
        return package, "epub"
    media_type = package.read("mimetype").decode(errors="replace") if package.has("mimetype") else ""
    for words, found in _MEDIA_TYPES.items():
        if words in media_type:
            if package.has("META-INF/manifest.xml") and b"encryption-data" in package.read("META-INF/manifest.xml"):
                raise refusals.locked(name)
            return package, found
    raise refusals.binary(name)


@contextmanager
def damage_explained(name: str) -> Iterator[None]:
    try:
        yield
    except (UsageError, MemoryError):
        raise
    except Exception as error:  # A damaged file can fail anywhere in a parser.
        raise refusals.damaged(name, str(error) or type(error).__name__) from error


def _checked(sections: Iterable[Section], name: str) -> Iterator[Section]:
    size = 0
    for place, text in sections:
        if (size := size + len(text)) > refusals.LARGEST_TEXT:
            raise refusals.too_much_text(name)
        text = text.replace("\r\n", "\n").replace("\r", "\n").replace("\0", "").replace("\xad", "")
        yield Section(encodable(place), encodable(text).strip("\n").rstrip())
