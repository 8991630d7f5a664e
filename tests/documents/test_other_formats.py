import json
from pathlib import Path

import pytest
from pypdf import PdfWriter
from pypdf.annotations import Text
from pypdf.generic import ArrayObject, DictionaryObject, NameObject, RectangleObject, TextStringObject

from tests.support.documents import parsed, write_zip
from tests.support.pdfs import write_pdf
from tuffy_tui.documents.document import UnreadableError


def placed(*pieces):
    """A page for `write_pdf` with each text at its x and y."""
    return ") Tj ET".join(["", *(f" BT /F1 8 Tf {x} {y} Td ({text}" for x, y, text in pieces)])


def test_a_pdf_table_keeps_its_empty_and_wrapped_cells():
    header = (20, 270, "Region"), (100, 270, "Q1 total"), (180, 270, "Q2 total")
    rows = (20, 255, "South"), (200, 255, "45"), (20, 240, "North"), (20, 231, "East"), (120, 240, "7"), (200, 240, "8")
    write_pdf("a.pdf", placed((20, 280, "Sales"), *header, *rows, (20, 200, "The end.")))
    assert parsed("a.pdf").sections[0].text.split("\n") == [
        *("Sales", "", "| Region | Q1 total | Q2 total |", "| --- | --- | --- |"),
        *("| South |  | 45 |", "| North East | 7 | 8 |", "", "The end."),
    ]


def test_pdf_columns_are_read_in_turn_and_broken_words_are_joined():
    left = (20, 280, "A well-known mes-"), (20, 270, "sage is well-"), (20, 260, "known here.")
    write_pdf("a.pdf", placed(*left, (160, 280, "The right"), (160, 270, "column.")))
    assert parsed("a.pdf").sections[0].text == "A well-known message is well-known here.\nThe right\ncolumn."


def test_a_pdf_keeps_exponents_and_lists_in_their_lines():
    write_pdf("a.pdf", "About 10) Tj /F1 7 Tf 5 Ts (6) Tj /F1 12 Tf 0 Ts ( cells")
    assert parsed("a.pdf").sections[0].text == "About 10^6 cells"
    write_pdf("a.pdf", placed(*((x, y, text) for y in (280, 270) for x, text in ((20, "1."), (40, "a"), (90, "b")))))
    assert parsed("a.pdf").sections[0].text == "1. a b\n1. a b"


def test_pdf_fields_and_comments_are_read():
    write_pdf("a.pdf", "Form")
    writer = PdfWriter(clone_from="a.pdf")
    fields = []
    for kind, label, value in (("/Tx", "Name", TextStringObject("Zoë")), ("/Btn", "Agreed", NameObject("/Off"))):
        entries = {"/Subtype": NameObject("/Widget"), "/FT": NameObject(kind), "/T": TextStringObject(label)}
        entries |= {"/V": value, "/Rect": RectangleObject([0, 0, 50, 20])}
        field = DictionaryObject({NameObject(key): each for key, each in entries.items()})
        fields.append(writer.add_annotation(0, field).indirect_reference)
    writer.root_object[NameObject("/AcroForm")] = DictionaryObject({NameObject("/Fields"): ArrayObject(fields)})
    writer.add_annotation(0, Text(rect=(0, 0, 9, 9), text="Sign here"))
    writer.write("a.pdf")
    lines = ["[page 1]", "Form", "[Field Name: Zoë]", "[Field Agreed: not checked]", "[Comment: Sign here]"]
    assert parsed("a.pdf").text.split("\n") == lines


def test_a_scan_is_one_even_with_its_scanners_stamp():
    picture = "q 300 0 0 300 0 0 cm BI /W 1 /H 1 /BPC 8 /CS /G ID x EI Q"
    write_pdf("a.pdf", f"Scanned with a phone) Tj ET {picture} BT (")
    with pytest.raises(UnreadableError, match="looks like a scan"):
        parsed("a.pdf")


@pytest.mark.parametrize(
    ("source", "text"),
    [
        ("<title>T</title><script>x</script><style>y</style><nav>Home</nav>a <b>b</b>c", "T\n\nHome\n\na bc"),
        ('<p hidden>x</p>a<span style="DISPLAY: none">y</span>b<!-- z --><input type=hidden value=w>', "ab"),
        ("<h2>A <i>b</i></h2>c<br>d<h3>E</h3>", "[A b]\nc\nd\n\n[E]"),
        ("<ol start=3 type=a><li><p>x<ul><li>y</ul><li value=9>z</ol>", "c. x\n\n  - y\n\ni. z"),
        ("<pre>a\n  <b>b</b></pre>", "```\na\n  b\n```"),
        (
            "<table><tr><th colspan=2>H<th>I<tr><td rowspan=2>a<td>b<td>c<tr><td>d<td>e</table>",
            "| H |  | I |\n| --- | --- | --- |\n| a | b | c |\n| a | d | e |",
        ),
        ("<table><tr><td>Menu<td><h1>Title</h1>Body</table>", "Menu\n\n[Title]\nBody"),
        ("<table><form><tr><td>a<td>b</tr></form></table>", "a\n\nb"),
        ("<math><mfrac><mi>a</mi><mn>2</mn></mfrac></math> m<sup>2</sup>", r"$\frac{a}{2}$ m^2"),
        ('<?xml version="1.0"?><html><head><script src="a"/></head><body>a</body></html><p>b', "a\n\nb"),
        ("<font>" * 1500 + "deep", "deep"),
    ],
    ids=range(11),
)
def test_html_is_what_a_browser_shows(source, text):
    Path("a.html").write_text(source)
    assert parsed("a.html").text == text


def test_html_in_a_legacy_encoding_is_decoded():
    Path("a.htm").write_bytes('<meta charset="windows-1251"><p>Привет, как дела?'.encode("cp1251"))
    assert parsed("a.htm").text == "Привет, как дела?"


def write_book(encrypted):
    items = '<item id="a" href="a.xhtml"/><item id="b" href="my%20b.xhtml"/><item href="n.xhtml" properties="nav"/>'
    spine = '<itemref idref="b"/><itemref idref="a"/>'
    parts = {
        "mimetype": "application/epub+zip",
        "META-INF/container.xml": '<c><rootfiles><rootfile full-path="o/book.opf"/></rootfiles></c>',
        "META-INF/encryption.xml": f'<e><CipherReference URI="{encrypted}"/></e>',
        "o/book.opf": f"<package><manifest>{items}</manifest><spine>{spine}</spine></package>",
        "o/n.xhtml": '<html><nav type="toc"><a href="a.xhtml#top">Two</a></nav></html>',
        "o/a.xhtml": "<html><head><title/></head><body><p>Last</p></body></html>",
        "o/my b.xhtml": "<html><body><h1>One</h1><p>First</p></body></html>",
    }
    write_zip("a.epub", parts)


def test_a_book_is_read_in_spine_order_unless_it_has_drm():
    write_book(encrypted="o/font.otf")
    assert parsed("a.epub") == ("epub", (("One", "First"), ("Two", "Last")))
    write_book(encrypted="o/a.xhtml")
    with pytest.raises(UnreadableError, match="DRM") as refusal:
        parsed("a.epub")
    assert refusal.value.reason == "locked"


def test_a_notebook_has_its_outputs_and_not_its_pictures():
    outputs = [
        {"output_type": "stream", "text": ["10%\r", "100%\n"]},
        {"output_type": "display_data", "data": {"image/png": "AAAA", "text/plain": "<Figure>"}},
        {"output_type": "execute_result", "data": {"text/html": "<table><tr><th>a<th>b</table>", "text/plain": "a b"}},
        {"output_type": "error", "traceback": ["\x1b[0;31mKeyError\x1b[0m: 1"]},
    ]
    cells = [{"cell_type": "markdown", "source": "# Hi"}, {"cell_type": "code", "source": ["f()"], "outputs": outputs}]
    Path("a.ipynb").write_text(json.dumps({"cells": cells, "metadata": {"language_info": {"name": "python"}}}))
    assert parsed("a.ipynb").sections == (
        ("cell 1", "# Hi"),
        ("cell 2", "```python\nf()\n```\nOutput:\n100%\n[Picture]\n| a | b |\n| --- | --- |\nKeyError: 1"),
    )
