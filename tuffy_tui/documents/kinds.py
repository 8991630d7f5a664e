"""Telling what a file is from its first bytes and its suffix. Where they disagree, the bytes count."""

import os
import re
import stat
from pathlib import Path
from typing import Literal

from tuffy_tui.documents import refusals
from tuffy_tui.text.encoding import SNIFFED_BYTES, decode_file, is_binary

# "zip" is a document in a zip archive, and "ole" one in Office's older container. Only opening them tells which.
Kind = Literal["pdf", "zip", "ole", "html", "ipynb", "csv", "tsv", "text", "binary"]
BINARY_DOCUMENTS = ("pdf", "zip", "ole")
DOCUMENTS = (*BINARY_DOCUMENTS, "html", "ipynb")
ZIP_SUFFIXES = (
    *(".docx", ".docm", ".dotx", ".xlsx", ".xlsm", ".xltx", ".xlsb", ".pptx", ".pptm", ".ppsx", ".potx"),
    *(".odt", ".ods", ".odp", ".ott", ".ots", ".otp", ".epub"),
)
SPREADSHEET_SUFFIXES = (".xlsx", ".xlsm", ".xltx", ".ods", ".ots")
HTML_SUFFIXES = (".html", ".htm", ".xhtml")
_DOCUMENT_SUFFIXES = (*ZIP_SUFFIXES, ".doc", ".xls", ".ppt", ".pps", ".pdf")
_OLE = b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1"
_FIRST_MEMBER = re.compile(rb"\[Content_Types\]|_rels/|docProps/|word/|xl/|ppt/|mimetype")
_FIRST_MEMBER_AT = 30
_HTML = re.compile(r"\s*(<\?xml[^>]*>\s*)?(<!--.*?-->\s*)?<(!doctype html|html|head|meta|body|table)\b", re.I | re.S)
_NOTEBOOK = re.compile(rb'\s*\{\s*"cells":\s*\[\s*\{.*?"cell_type"', re.S)


def suffix_of(name: str) -> str:
    return os.path.splitext(name)[1].lower()  # noqa: PTH122 - A Path costs more than reading a small file.


def kind_of(data: bytes, name: str) -> Kind:
    """The kind of a file, of which `data` holds at least the first `SNIFFED_BYTES`."""
    start, suffix = data[:SNIFFED_BYTES], suffix_of(name)
    if start.startswith(b"%PDF-") or (suffix == ".pdf" and b"%PDF-" in start[:1024]):
        return "pdf"
    if start.startswith(b"PK\3\4"):
        return "zip" if suffix in _DOCUMENT_SUFFIXES or _FIRST_MEMBER.match(start, _FIRST_MEMBER_AT) else "binary"
    if start.startswith(_OLE):
        return "ole" if suffix in (*_DOCUMENT_SUFFIXES, "") else "binary"
    if is_binary(start):
        return "binary"
    # Many web applications export a page, or a table as plain text, under the name of an Office file.
    if suffix in HTML_SUFFIXES or (suffix in _DOCUMENT_SUFFIXES and _HTML.match(decode_file(start))):
        return "html"
    if suffix == ".ipynb" or (not suffix and _NOTEBOOK.match(start)):
        return "ipynb"
    if suffix in (".tsv", ".tab"):
        return "tsv"
    return "csv" if suffix in (".csv", ".xls", ".xlsx") else "text"


def start_of(path: Path, name: str, most: int = SNIFFED_BYTES) -> tuple[bytes, int]:
    """The first `most` bytes of an ordinary file, and the whole file's size."""
    try:
        status = path.stat()
        if not stat.S_ISREG(status.st_mode):  # Reading a pipe or a device may never end.
            raise refusals.not_a_file(name)
        with path.open("rb") as file:
            return file.read(most), status.st_size
    except OSError as error:
        raise refusals.inaccessible(name, error) from error
    except ValueError as error:  # The path has a null character.
        raise refusals.inaccessible(name, FileNotFoundError()) from error
