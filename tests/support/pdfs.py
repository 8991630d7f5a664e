"""Small PDF files, written on the spot."""

from pypdf import PdfWriter
from pypdf.generic import DecodedStreamObject, DictionaryObject, NameObject


def _names(**values):
    return DictionaryObject({NameObject(f"/{key}"): value for key, value in values.items()})


def write_pdf(path, *pages, password=None):
    """A page whose text is empty has only a drawing, as a scan has only a picture."""
    writer = PdfWriter()
    font = _names(Type=NameObject("/Font"), Subtype=NameObject("/Type1"), BaseFont=NameObject("/Helvetica"))
    for text in pages:
        page, content = writer.add_blank_page(300, 300), DecodedStreamObject()
        content.set_data(f"BT /F1 12 Tf 20 200 Td ({text}) Tj ET".encode() if text else b"20 20 99 99 re f")
        page[NameObject("/Resources")] = _names(Font=_names(F1=font))
        page.replace_contents(content)
    if password is not None:
        writer.encrypt(password, "owner")
    writer.write(path)
