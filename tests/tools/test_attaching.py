import asyncio
import os
from pathlib import Path

import pytest

from tests.support.pdfs import write_pdf
from tests.support.spoiling import allocating_under
from tuffy_tui.core.errors import UsageError
from tuffy_tui.documents.refusals import LARGEST_DOCUMENT
from tuffy_tui.tools.attaching import files
from tuffy_tui.tools.attaching.command import KEPT_AT_EACH_END, UserCommand
from tuffy_tui.tools.attaching.index import PathIndex
from tuffy_tui.tools.attaching.ranking import ranked


async def test_a_pdf_is_read_page_by_page_even_if_only_printing_is_locked():
    write_pdf("a b.pdf", "First words", "", "Last words", password="")
    attachment = await files.read("a b.pdf", Path.cwd())
    assert attachment.name == "a b.pdf"
    assert attachment.text.startswith("[page 1]\nFirst words\n\n[page 2]\n[This page has no text")
    assert (attachment.text.endswith("[page 3]\nLast words"), files.pages_without_text(attachment)) == (True, 1)


@pytest.mark.parametrize(
    ("name", "make", "cause"),
    [
        ("a.bin", lambda path: path.write_bytes(bytes(range(256)) * 9), "is a binary file"),
        ("a.log", lambda path: path.write_text("x" * (files.LARGEST_TEXT + 1)), "more than 2 MB"),
        ("a.txt", Path.touch, "is empty"),
        ("a", Path.mkdir, "is a folder"),
        ("pipe", os.mkfifo, "not an ordinary file"),
        ("~nobody-at-all/gone", lambda _: None, "There is no file"),
        ("a.pdf", lambda path: write_pdf(path, "", ""), "looks like a scan"),
        ("a.pdf", lambda path: write_pdf(path, "Words", password="secret"), "is encrypted"),
        ("a.pdf", lambda path: path.write_bytes(b"%PDF-1.7\ncut off"), "cannot be read as a PDF"),
    ],
)
async def test_what_cannot_be_attached_is_refused_with_the_reason(name, make, cause):
    make(Path(name))
    with pytest.raises(UsageError, match=cause) as refusal:
        await files.read(name, Path.cwd())
    assert refusal.value.remedy


@pytest.mark.parametrize(
    ("start", "cause"),
    [(b"%PDF-", "over the limit of 100 MB"), (b"word " * 9000, "than 2 MB")],
    ids=["pdf", "text"],
)
async def test_a_huge_file_is_refused_unread(start, cause):
    with Path("huge").open("wb") as file:
        file.write(start)
        file.truncate(LARGEST_DOCUMENT + 1)
    with allocating_under(20_000_000), pytest.raises(UsageError, match=cause):
        await files.read("huge", Path.cwd())


async def test_a_pdf_with_too_much_text_is_refused(monkeypatch):
    write_pdf("a.pdf", *["Some words"] * 11)
    monkeypatch.setattr(files, "LARGEST_TEXT", 100)
    with pytest.raises(UsageError, match="of text"):
        await files.read("a.pdf", Path.cwd())


async def test_a_page_is_attached_as_its_text_and_in_a_repository_as_its_source():
    Path("a.html").write_text(source := "<style>p {color: red}</style><h1>Hi</h1><p>There")
    assert (await files.read("a.html", Path.cwd())).text == "[Hi]\nThere"
    Path(".git").mkdir()
    assert (await files.read("a.html", Path.cwd())).text == source


def test_paths_are_ranked_by_name_before_scattered_letters():
    paths = ["p/a/r/s/e.txt", "parse/x.c", "tests/test_parser.py", "src/parser.py", "a/b/parse.py", "Résumé 2.pdf"]
    assert ranked("parse", paths, 9) == ["a/b/parse.py", "parse/x.c", "src/parser.py", paths[2], paths[0]]
    assert ranked("resume2", paths, 9) == ["Résumé 2.pdf"]
    assert ranked("a" * 40 + "]^\\", ["a" * 200], 9) == []


async def test_what_git_ignores_is_offered_only_when_it_is_named(tmp_path):
    for name in ("src/main.py", "src/main.pyc", "src/deep/x.py", "build/main.o", "../user/notes.txt"):
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).touch()
    Path(".gitignore").write_text("build/\n*.pyc\n")
    index = PathIndex(Path.cwd())
    assert (index.claim_listing(), index.claim_listing()) == (True, False)
    await index.make_listing()
    for query, expected in {
        "main": ["src/main.py"],
        "src/": ["src/deep/", "src/main.py"],
        "src/main.pyc": ["src/main.pyc"],
        "build/m": ["build/main.o"],
        "~/nt": ["~/notes.txt"],
        "x" * 999: [],
    }.items():
        assert [found async for found in index.matches(query)] == [expected]


async def test_a_command_has_limits_and_no_keys(monkeypatch):
    monkeypatch.setenv("WORK_KEY", "hush")
    command = UserCommand('echo "[$WORK_KEY]"; cat; seq 99999; exit 3', Path.cwd(), {"WORK_KEY"})
    await command.run(60, lambda _: None)
    text = command.attachment.text
    assert (text[:5], text[-22:]) == ("[]\n1\n", "99999\n[Exit status 3.]")
    assert ("characters left out" in text, len(text) < 2 * KEPT_AT_EACH_END + 100) == (True, True)
    slow = UserCommand("sleep 600", Path.cwd(), ())
    await asyncio.wait_for(slow.run(0.1, lambda _: None), 60)
    assert slow.attachment.text == "[Stopped after 0.1 s, which is the shell_timeout.]"
