"""Helpers for writing documents on the spot, and for reading them without the child process."""

import zipfile
from pathlib import Path

from tuffy_tui.documents.formats.dispatch import parse
from tuffy_tui.documents.kinds import kind_of


def parsed(name):
    data = Path(name).read_bytes()
    return parse(data, kind_of(data, name), name)


def write_zip(name, parts):
    with zipfile.ZipFile(name, "w", zipfile.ZIP_DEFLATED) as archive:
        for part, content in parts.items():
            archive.writestr(part, content)


def parts_of(name):
    with zipfile.ZipFile(name) as archive:
        return {part: archive.read(part) for part in archive.namelist()}


def write_docx(name, *paragraphs):
    """A paragraph that starts with `# ` is a heading."""
    import docx

    document = docx.Document()
    for text in paragraphs:
        document.add_paragraph(text.removeprefix("# "), "Heading 1" if text.startswith("# ") else None)
    document.save(name)


def write_opendocument(name, kind, body, styles="", **parts):
    names = ("office", "text", "table", "draw", "style", "dc", "presentation")
    namespaces = " ".join(f'xmlns:{name}="urn:{name}"' for name in names)
    content = (
        f"<office:document-content {namespaces}><office:automatic-styles>{styles}</office:automatic-styles>"
        f"<office:body><office:{kind}>{body}</office:{kind}></office:body></office:document-content>"
    )
    write_zip(name, {"mimetype": f"application/vnd.oasis.opendocument.{kind}", "content.xml": content, **parts})
