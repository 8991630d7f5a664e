import datetime

import docx
import openpyxl
import pptx
import pytest
import xlsxwriter
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls
from pptx.chart.data import CategoryChartData
from pptx.enum.chart import XL_CHART_TYPE

from tests.support.documents import parsed, parts_of, write_docx, write_opendocument, write_zip
from tuffy_tui.documents.formats.number_formats import shown

NAMESPACES = nsdecls("w", "m") + ' xmlns:mc="http://schemas.openxmlformats.org/markup-compatibility/2006"'


def run(text, properties=""):
    return f'<w:r><w:rPr>{properties}</w:rPr><w:t xml:space="preserve">{text}</w:t></w:r>'


def word_file(body, **parts):
    """A Word file with this XML as its body, and with further parts such as `footnotes`."""
    document = docx.Document()
    document.element.body[:0] = list(parse_xml(f"<w:body {NAMESPACES}>{body}</w:body>"))
    document.save("a.docx")
    every = parts_of("a.docx")
    for kind, content in parts.items():
        if f"word/{kind}.xml" not in every:
            link = f'<Relationship Id="{kind}" Type="http://x/{kind}" Target="{kind}.xml"/></Relationships>'.encode()
            listing = "word/_rels/document.xml.rels"
            every[listing] = every[listing].replace(b"</Relationships>", link)
        every[f"word/{kind}.xml"] = f"<w:{kind} {NAMESPACES}>{content}</w:{kind}>"
    write_zip("a.docx", every)
    return parsed("a.docx").text


def test_word_headings_are_places_and_margins_comments_and_lists_are_read():
    document = docx.Document()
    document.add_paragraph("Before")
    document.add_heading("Costs")
    document.add_comment(document.add_paragraph("Too high").runs, "Says who?", "Ann")
    for text in ("One", "Two"):
        document.add_paragraph(text, "List Number")
    document.add_paragraph("Dot", "List Bullet")
    document.sections[0].header.paragraphs[0].text = "Draft"
    document.sections[0].footer.paragraphs[0].text = "Acme"
    document.sections[0].first_page_header.paragraphs[0].text = "Switched off"
    document.save("a.docx")
    assert parsed("a.docx").sections == (
        ("", "Before"),
        ("Costs", "Too high\n\n[Comment by Ann: Says who?]\n\n1. One\n\n2. Two\n\n- Dot"),
        *(("header", "Draft"), ("footer", "Acme")),
    )


def test_word_tables_keep_merged_and_nested_cells():
    document = docx.Document()
    table = document.add_table(3, 3)
    table.cell(0, 0).merge(table.cell(0, 1)).text = "Wide"
    table.cell(1, 0).merge(table.cell(2, 0)).text = "Tall"
    table.cell(1, 2).merge(table.cell(2, 2)).text = "40"
    table.cell(1, 1).text = "a|b"
    inner = table.cell(2, 1).add_table(2, 2)
    for index, text in enumerate("wxyz"):
        inner.cell(*divmod(index, 2)).text = text
    document.save("a.docx")
    assert parsed("a.docx").text.split("\n") == [
        *("| Wide |  |  |", "| --- | --- | --- |", r"| Tall | a\|b | 40 |"),
        r"| Tall | \| w \| x \|<br>\| y \| z \| |  |",
    ]


BOX = f"<w:txbxContent><w:p>{run('Boxed')}</w:p></w:txbxContent>"
HALF = "<m:f><m:num><m:r><m:t>1</m:t></m:r></m:num><m:den><m:r><m:t>2</m:t></m:r></m:den></m:f>"


@pytest.mark.parametrize(
    ("inside", "text"),
    [
        (f"<w:ins>{run('new')}</w:ins><w:del><w:r><w:delText>old</w:delText><w:tab/></w:r></w:del>", "A new"),
        (f"<w:moveFrom>{run('gone')}</w:moveFrom><w:moveTo>{run('here')}</w:moveTo>", "A here"),
        (f"<w:sdt><w:sdtContent><w:hyperlink>{run('choice')}</w:hyperlink></w:sdtContent></w:sdt>", "A choice"),
        (run("secret", "<w:vanish/>") + run("seen", '<w:vanish w:val="0"/>'), "A seen"),
        (run("10") + run("6", '<w:vertAlign w:val="superscript"/>'), "A 10^6"),
        (f"<w:r><w:instrText>PAGE</w:instrText></w:r>{run('7')}", "A 7"),
        ('<w:r><w:sym w:font="Symbol" w:char="F06D"/></w:r>' + run("g"), "A μg"),
        ("<w:r><w:fldChar><w:ffData><w:checkBox><w:checked/></w:checkBox></w:ffData></w:fldChar></w:r>", "A ☒"),
        (f"<m:oMath>{HALF}</m:oMath>", r"A $\frac{1}{2}$"),
        (
            f"<mc:AlternateContent><mc:Choice>{BOX}</mc:Choice><mc:Fallback>{BOX}</mc:Fallback></mc:AlternateContent>",
            "A\n\nBoxed",
        ),
    ],
)
def test_a_word_paragraph_is_what_word_shows(inside, text):
    assert word_file(f"<w:p>{run('A ')}{inside}</w:p>") == text


def test_word_notes_follow_their_paragraph():
    marks = '<w:r><w:footnoteReference w:id="5"/><w:endnoteReference w:id="5"/></w:r>'
    notes = {f"{kind}s": f'<w:{kind} w:id="5"><w:p>{run(kind)}</w:p></w:{kind}>' for kind in ("footnote", "endnote")}
    text = word_file(f"<w:p>{run('Claim')}{marks}</w:p><w:p>{run('Next')}</w:p>", **notes)
    assert text == "Claim[^1][^i]\n\n[^1]: footnote\n\n[^i]: endnote\n\nNext"


def test_word_lists_count_by_level_and_restart():
    level = '<w:lvl w:ilvl="{}"><w:start w:val="1"/><w:numFmt w:val="{}"/><w:lvlText w:val="{}"/></w:lvl>'
    levels = level.format(0, "upperRoman", "Article %1") + level.format(1, "lowerLetter", "%1(%2)")
    restart = '<w:lvlOverride w:ilvl="0"><w:startOverride w:val="9"/></w:lvlOverride>'
    numbering = f'<w:abstractNum w:abstractNumId="0">{levels}</w:abstractNum>' + "".join(
        f'<w:num w:numId="{key}"><w:abstractNumId w:val="0"/>{extra}</w:num>' for key, extra in ((1, ""), (2, restart))
    )
    item = '<w:p><w:pPr><w:numPr><w:ilvl w:val="{}"/><w:numId w:val="{}"/></w:numPr></w:pPr>' + run("x") + "</w:p>"
    body = "".join(item.format(*each) for each in [(0, 1), (1, 1), (1, 1), (0, 1), (1, 1), (0, 2), (0, 2)])
    labels = [line.strip(" x") for line in word_file(body, numbering=numbering).split("\n\n")]
    assert labels == ["Article I", "I(a)", "I(b)", "Article II", "II(a)", "Article IX", "Article X"]


def test_the_strict_form_of_office_files_is_read():
    write_docx("a.docx", "# Title", "Words")
    old, new = b"http://schemas.openxmlformats.org/", b"http://purl.oclc.org/ooxml/"
    write_zip("a.docx", {part: data.replace(old, new) for part, data in parts_of("a.docx").items()})
    assert parsed("a.docx").text == "[Title]\nWords"


def test_slides_have_their_groups_tables_charts_and_notes():
    deck = pptx.Presentation()
    first, second = (deck.slides.add_slide(deck.slide_layouts[5]) for _ in range(2))
    first.shapes.title.text = "Shown last"
    second.shapes.title.text = "Results"
    second.shapes.add_group_shape().shapes.add_textbox(0, 0, 9, 9).text = "Grouped\vtext"
    table = second.shapes.add_table(2, 2, 0, 0, 9, 9).table
    table.cell(0, 0).merge(table.cell(1, 0))
    table.cell(0, 0).text, table.cell(0, 1).text, table.cell(1, 1).text = "Tall", "a", "b"
    data = CategoryChartData(number_format="0%")
    data.categories = ["East", "West"]
    data.add_series("Share", [0.25, 0.75])
    chart = second.shapes.add_chart(XL_CHART_TYPE.PIE, 0, 0, 9, 9, data).chart
    chart.chart_title.text_frame.text = "Market"
    second.notes_slide.notes_text_frame.text = "Smile"
    order = deck.element.sldIdLst
    order.append(order[0])
    deck.save("a.pptx")
    assert parsed("a.pptx").sections == (
        (
            "slide 1",
            "Results\n\nGrouped\ntext\n\n| Tall | a |\n| --- | --- |\n| Tall | b |\n\n"
            "[Chart: Market]\n|  | Share |\n| --- | --- |\n| East | 25% |\n| West | 75% |\n\nSpeaker notes: Smile",
        ),
        ("slide 2", "Shown last"),
    )


def test_a_sheet_shows_values_as_excel_does():
    with xlsxwriter.Workbook("a.xlsx", {"date_1904": True}) as book:
        sheet = book.add_worksheet("Sales")
        sheet.merge_range("B1:E1", "Report")
        sheet.write_row("B3", ["Region", "Day", "Share", "Sum"])
        sheet.merge_range("B4:B5", "North")
        sheet.write_datetime("C4", datetime.date(2024, 3, 4), book.add_format({"num_format": 14}))
        sheet.write("D4", 0.1234, book.add_format({"num_format": "0.0%"}))
        sheet.write("D5", True)
        sheet.write_formula("E4", "=1+2", None, 3)
        sheet.write_formula("E5", "=E4*2")
        sheet.write_comment("E4", "Check")
        sheet.insert_textbox("G2", "Boxed")
        sheet.set_footer("&LR&&D&RPage &P")
        book.add_worksheet("Pay").write("A1", "Secret")
        book.get_worksheet_by_name("Pay").hide()
    assert parsed("a.xlsx").text.split("\n\n") == [
        "[sheet Sales]\nReport",
        "| Region | Day | Share | Sum |\n| --- | --- | --- | --- |\n"
        "| North | 2024-03-04 | 12.3% | 3 |\n| North |  | TRUE | =E4*2 |",
        *("[Comment on E4: Check]", "Boxed", "Footer: R&D Page"),
        "[sheet Pay]\n[This sheet is hidden, and is left out.]",
    ]


def test_a_cell_in_the_far_corner_adds_one_row_and_column():
    book = openpyxl.Workbook()
    book.active.append(["a", "=A1"])
    book.active["XFD1048576"] = "z"
    book.save("a.xlsx")
    assert parsed("a.xlsx").sections[0].text == "| a | =A1 |  |\n| --- | --- | --- |\n|  |  | z |"


@pytest.mark.parametrize(
    ("value", "code", "text"),
    [
        (0.1 + 0.2, "General", "0.3"),
        (1234.565, "#,##0.00", "1,234.57"),
        (-1234.5, '_("$"* #,##0.00_);_("$"* \\(#,##0.00\\);_("$"* "-"??_)', "$(1,234.50)"),
        (0, '_("$"* #,##0.00_);_("$"* \\(#,##0.00\\);_("$"* "-"??_)', "$-"),
        (-5, "0;[Red]0", "-5"),
        (-0.001, "0.0", "0.0"),
        (9.5, "#,##0.00\\ [$€-407]", "9.50 €"),
        (0.5, "#.##", ".5"),
        (2_500_000, '[>=1000000]0.0,,"M";0', "2.5M"),
        (501, "00000", "00501"),
        (5551234, "000\\-0000", "555-1234"),
        (12345, "0.00E+00", "1.23E+04"),
        (1.5, "# ?/?", "1.5"),
        (3, '0 "days"', "3 days"),
        (45355, "dddd, mmmm d, yyyy", "Monday, March 4, 2024"),
        (45355, "mmm-yy", "Mar-24"),
        (45355.75, "m/d/yy h:mm", "2024-03-04 18:00"),
        (0.75, "h:mm:ss AM/PM", "18:00:00"),
        (1.5, "[h]:mm", "36:00"),
        (1e12, "yyyy-mm-dd", "1000000000000"),
    ],
)
def test_a_number_follows_its_format(value, code, text):
    assert shown(value, code) == text


def paragraph(text):
    return f"<text:p>{text}</text:p>"


def test_an_opendocument_text_is_what_writer_shows():
    note = "<text:note><text:note-citation>1</text:note-citation><text:note-body>{}</text:note-body></text:note>"
    comment = f"<office:annotation><dc:creator>Ann</dc:creator>{paragraph('Why?')}</office:annotation>"
    box = f"<draw:frame><draw:text-box>{paragraph('Boxed')}</draw:text-box></draw:frame>"
    body = (
        f"<text:tracked-changes>{paragraph('Deleted')}</text:tracked-changes><text:h>Plan</text:h>"
        + paragraph(f'a<text:s text:c="2"/>b{note.format(paragraph("Source"))}{comment}{box}')
        + f'<text:list text:style-name="L">{f"<text:list-item>{paragraph(0)}</text:list-item>" * 2}</text:list>'
    )
    level = '<text:list-level-style-number text:level="1" style:num-format="a" style:num-suffix=")"/>'
    write_opendocument("a.odt", "text", body, f'<text:list-style style:name="L">{level}</text:list-style>')
    lines = ["[Plan]\na  b[^1]", "[^1]: Source", "[Comment by Ann: Why?]", "Boxed", "a) 0", "b) 0"]
    assert parsed("a.odt").text.split("\n\n") == lines


def test_opendocument_sheets_and_slides_have_their_places():
    cell = '<table:table-cell table:number-columns-repeated="{}" table:number-rows-spanned="{}">{}</table:table-cell>'
    row = '<table:table-row table:number-rows-repeated="{}">{}</table:table-row>'
    rows = [
        row.format(1, cell.format(1, 2, paragraph("Tall")) + cell.format(2, 1, paragraph("5%"))),
        row.format(1, "<table:covered-table-cell/>" + cell.format(1, 1, paragraph("x")) + cell.format(16000, 1, "")),
        row.format(1_000_000, cell.format(16000, 1, "")),
    ]
    write_opendocument("a.ods", "spreadsheet", f'<table:table table:name="S">{"".join(rows)}</table:table>')
    assert parsed("a.ods").text == "[sheet S]\n| Tall | 5% | 5% |\n| --- | --- | --- |\n| Tall | x |  |"
    notes = f"<presentation:notes><draw:frame>{paragraph('Smile')}</draw:frame></presentation:notes>"
    slide = f"<draw:page><draw:frame>{paragraph('Hi')}</draw:frame>{notes}</draw:page>"
    write_opendocument("a.odp", "presentation", slide)
    assert parsed("a.odp").text == "[slide 1]\nHi\n\nSpeaker notes: Smile"
