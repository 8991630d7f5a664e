"""PDF, through PDFium: each page's text, with its form fields and comments."""

import ctypes
import re
from collections.abc import Callable, Iterator
from contextlib import closing
from typing import Any

import pypdfium2
from pypdfium2 import raw

from tuffy_tui.documents import refusals
from tuffy_tui.documents.document import Section
from tuffy_tui.documents.formats.layout import comment_text
from tuffy_tui.documents.formats.pdf_lines import BREAK, pieces_of
from tuffy_tui.documents.formats.pdf_tables import text_of

_BROKEN_WORD = re.compile(rf"\b(\w*){BREAK}(\w*)")
_LONGEST_STAMP = 60
_UNSEEN = raw.FPDF_ANNOT_FLAG_HIDDEN | raw.FPDF_ANNOT_FLAG_NOVIEW


def read(data: bytes, name: str) -> list[Section]:
    try:
        pdf = pypdfium2.PdfDocument(data)
    except pypdfium2.PdfiumError as error:
        if error.err_code in (raw.FPDF_ERR_PASSWORD, raw.FPDF_ERR_SECURITY):
            raise refusals.locked(name) from error
        raise refusals.damaged(name, "it cannot be read as a PDF") from error
    texts, stamps = [], []
    with closing(pdf):
        pdf.init_forms()
        for index in range(len(pdf)):
            with closing(pdf[index]) as page:
                text = "\n".join([text_of(list(pieces_of(page))), *_annotations(pdf, page)]).strip()
                texts.append(text)
                if text and len(text) <= _LONGEST_STAMP and _is_a_picture(page):
                    stamps.append(re.sub(r"\d", "", text))
    # A scanner may put its name or a number on each page as text.
    is_stamped = len(set(stamps)) == 1 and (len(stamps) > 1 or "scan" in stamps[0].lower())
    if sum(map(bool, texts)) == (len(stamps) if is_stamped else 0):
        raise refusals.scan(name)
    compounds = set(re.findall(r"\b\w+-\w+", "\n".join(texts).lower()))
    return [Section(f"page {number}", _rejoined(text, compounds)) for number, text in enumerate(texts, 1)]


def _rejoined(text: str, compounds: set[str]) -> str:
    """Join words that a line's end has cut. The hyphen stays if the document writes the word so elsewhere."""

    def whole(found: re.Match[str]) -> str:
        hyphenated = f"{found[1]}-{found[2]}"
        is_one_word = found[1].isalpha() and found[2][:1].islower() and hyphenated.lower() not in compounds
        return found[1] + found[2] if is_one_word else hyphenated

    return _BROKEN_WORD.sub(whole, text).replace(BREAK, "-") if BREAK in text else text


def _is_a_picture(page: Any) -> bool:
    width, height = page.get_size()
    bounds = (image.get_bounds() for image in page.get_objects([raw.FPDF_PAGEOBJ_IMAGE]))
    return any((right - left) * (top - bottom) > width * height / 2 for left, bottom, right, top in bounds)


def _annotations(pdf: Any, page: Any) -> Iterator[str]:
    for index in range(raw.FPDFPage_GetAnnotCount(page)):
        annotation = raw.FPDFPage_GetAnnot(page, index)
        kind = raw.FPDFAnnot_GetSubtype(annotation)
        if raw.FPDFAnnot_GetFlags(annotation) & _UNSEEN or kind in (raw.FPDF_ANNOT_LINK, raw.FPDF_ANNOT_POPUP):
            text = ""
        elif kind == raw.FPDF_ANNOT_WIDGET:
            text = _field(pdf.formenv, annotation)
        else:
            author, contents = (_string(raw.FPDFAnnot_GetStringValue, annotation, key) for key in (b"T", b"Contents"))
            text = comment_text(author, contents)
        raw.FPDFPage_CloseAnnot(annotation)
        if text:
            yield text


def _field(form: Any, widget: Any) -> str:
    """A form field that is filled in, or a check box, with its label."""
    if not form:  # Merging files often loses the form, and keeps its fields.
        label, value = (_string(raw.FPDFAnnot_GetStringValue, widget, key) for key in (b"T", b"V"))
        return f"[Field {label}: {value}]" if value else ""
    kind = raw.FPDFAnnot_GetFormFieldType(form, widget)
    label = _string(raw.FPDFAnnot_GetFormFieldAlternateName, form, widget)
    label = label or _string(raw.FPDFAnnot_GetFormFieldName, form, widget)
    value = _string(raw.FPDFAnnot_GetFormFieldValue, form, widget)
    if kind == raw.FPDF_FORMFIELD_CHECKBOX:
        value = "checked" if raw.FPDFAnnot_IsChecked(form, widget) else "not checked"
    elif kind == raw.FPDF_FORMFIELD_RADIOBUTTON:
        value = value if raw.FPDFAnnot_IsChecked(form, widget) else ""
    elif raw.FPDFAnnot_GetFormFieldFlags(form, widget) & raw.FPDF_FORMFLAG_TEXT_PASSWORD:
        value = ""
    elif kind in (raw.FPDF_FORMFIELD_COMBOBOX, raw.FPDF_FORMFIELD_LISTBOX):
        options = range(raw.FPDFAnnot_GetOptionCount(form, widget))
        chosen = [option for option in options if raw.FPDFAnnot_IsOptionSelected(form, widget, option)]
        value = ", ".join(_string(raw.FPDFAnnot_GetOptionLabel, form, widget, option) for option in chosen) or value
    return f"[Field {label}: {value}]" if value else ""


def _string(getter: Callable[..., int], *arguments: object) -> str:
    """Call one of PDFium's functions that first tell a text's size, and then fill a buffer with it."""
    size = getter(*arguments, None, 0)
    buffer = ctypes.create_string_buffer(size)
    getter(*arguments, ctypes.cast(buffer, ctypes.POINTER(raw.FPDF_WCHAR)), size)
    return buffer.raw.decode("utf-16-le", "replace").rstrip("\0")
