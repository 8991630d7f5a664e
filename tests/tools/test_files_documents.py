import json
from pathlib import Path

import pytest

from tests.support.documents import write_docx
from tests.support.jobs import Bench
from tests.support.pdfs import write_pdf
from tuffy_tui.tools.base import ToolError
from tuffy_tui.tools.files.find import list_files, search_files
from tuffy_tui.tools.files.read import read_file
from tuffy_tui.tools.files.write import edit_file, write_file


async def test_a_search_gives_places_and_lines_that_read_file_takes_and_names_what_it_skipped():
    write_pdf("a.pdf", "Nothing", "", "The budget is 5")
    write_docx("b.docx", "# Budget", "Words", "More budget")
    write_pdf("locked.pdf", "budget", password="secret")
    write_pdf("scan.pdf", "")
    Path("z.html").write_text("<p\nclass=budget>")
    job = Bench(max_file_size=100).job
    assert (await search_files({"pattern": "budget"}, job)).text.split("\n") == [
        *("z.html:2: class=budget>", "a.pdf:8: [page 3] The budget is 5"),
        *("b.docx:1: [Budget]", "b.docx:4: [Budget] More budget"),
        "[Not searched, as they have no text: 1 page of a.pdf]",
        *("[Not searched, as they are locked: locked.pdf]", "[Not searched, as they are scans: scan.pdf]"),
    ]
    assert (await read_file({"path": "a.pdf", "start_line": 8}, job)).text == "[page 3, continued]\nThe budget is 5\n"
    assert (await list_files({}, job)).text.split() == ["a.pdf", "b.docx", "locked.pdf", "scan.pdf", "z.html"]
    with pytest.raises(ToolError, match="looks like a scan"):
        await read_file({"path": "scan.pdf"}, job)


async def test_a_long_document_is_paged():
    write_pdf("a.pdf", *["Some words"] * 30)
    text = (await read_file({"path": "a.pdf"}, Bench(room=200).job)).text
    assert text.startswith("[page 1]\nSome words\n\n[page 2]") and "of 89. For more" in text and len(text) <= 200


async def test_a_notebook_is_read_and_edited_as_source_without_its_pictures():
    cell = {"cell_type": "code", "source": ["x = 1"], "outputs": [{"data": {"image/png": "A" * 9000}}]}
    Path("a.ipynb").write_text(source := json.dumps({"cells": [cell]}, indent=1))
    job = Bench().job
    shown = source.replace("A" * 9000, "[9,000 characters of base64 left out]")
    assert (await read_file({"path": "a.ipynb"}, job)).text == shown
    await edit_file({"path": "a.ipynb", "old": '"x = 1"', "new": '"x = 2"'}, job)
    assert Path("a.ipynb").read_text() == source.replace("x = 1", "x = 2")


@pytest.mark.parametrize("name", ["a.docx", "a.pdf", "renamed.txt"])
async def test_text_never_replaces_a_document(name):
    (write_docx if name == "a.docx" else write_pdf)(name, "Words")
    if name == "a.pdf":  # With this before it, a PDF passes for text.
        Path(name).write_bytes(b"\n" + Path(name).read_bytes())
    before = Path(name).read_bytes()
    for tool in (write_file, edit_file):
        with pytest.raises(ToolError, match="binary document"):
            await tool({"path": name, "content": "New", "old": "Words", "new": "New"}, Bench().job)
    assert Path(name).read_bytes() == before


async def test_text_is_not_saved_under_an_office_name():
    with pytest.raises(ToolError, match=r"would not open as a\.docx"):
        await write_file({"path": "a.docx", "content": "New"}, Bench().job)
    assert not Path("a.docx").exists()
