import asyncio
import os
import random
import sqlite3
from contextlib import closing
from pathlib import Path

import psutil
import pytest

from tests.support.documents import write_docx
from tests.support.memory import files_with
from tests.support.papers import HERON, KILN, padding, write_folder
from tests.support.pdfs import write_pdf
from tests.support.sessions import install_recall_model
from tuffy_tui.app.documents import opened_library
from tuffy_tui.core.errors import TuffyError, UsageError
from tuffy_tui.documents.document import Document, Section
from tuffy_tui.documents.index import index_path
from tuffy_tui.documents.splitting import pieces_of, with_places


@pytest.fixture
async def library(home):
    async with opened_library(Path.cwd()) as library:
        yield library


async def indexed(library, folder):
    await library.update(papers := library.registry.add_collection(folder.absolute()))
    return papers


async def found(library, papers, query):
    return [hit.passage.label for hit in await library.search([papers], query, 5)]


async def test_each_format_is_found_with_its_place_and_what_is_skipped_is_named(library):
    folder = write_folder()
    write_pdf(folder / "survey.pdf", "Contents", "The otter holt lies under the weir.")
    write_pdf(folder / "scan.pdf", "")
    write_pdf(folder / "locked.pdf", "secret", password="x")
    write_docx(folder / "letter.docx", "The walnut invoice is overdue.")
    (folder / "ru.txt").write_bytes("Сегодня утром мы обсудили план работы на следующую неделю.".encode("cp1251"))
    (folder / "zh.txt").write_text("今天的会议将在下午三点开始。")
    papers = await indexed(library, folder)
    assert await found(library, papers, "otters") == ["papers/survey.pdf, page 2"]
    assert await found(library, papers, "walnut") == ["papers/letter.docx"]
    assert await found(library, papers, "обсудить") == ["papers/ru.txt, line 1"]
    assert await found(library, papers, "会议") == ["papers/zh.txt, line 1"]
    assert await found(library, papers, '" OR NEAR( * -') == []
    assert (await library.summary(papers)).skipped == (("locked.pdf", "locked"), ("scan.pdf", "scan"))


async def test_ignored_hidden_secret_and_linked_files_stay_out(library, tmp_path):
    folder = write_folder(others=0)
    (tmp_path / "outside.txt").write_text("quokka")
    (folder / ".gitignore").write_text("*.log\n")
    for name in ("run.log", ".hidden", "prod.env", "id_rsa", "node_modules/a.md", ".ssh/config"):
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text("quokka")
    (folder / "link.txt").symlink_to(tmp_path / "outside.txt")
    (folder / "up").symlink_to(tmp_path)
    os.mkfifo(folder / "pipe")
    papers = await indexed(library, folder)
    assert (await found(library, papers, "quokka"), files_with("quokka")) == ([], [])
    assert [name for name, _ in (await library.summary(papers)).skipped] == [
        "id_rsa",
        "link.txt",
        "pipe",
        "prod.env",
        "up",
    ]


async def test_a_changed_or_deleted_file_gives_nothing_even_before_an_update_which_redoes_only_those(library):
    papers = await indexed(library, folder := write_folder())
    before = {row.file: row.number for row in await library.rows(papers)}
    (folder / "birds.md").write_text(HERON.replace("heron", "egret"))
    (folder / "kiln.txt").unlink()
    assert await found(library, papers, "heron kiln") == []
    await library.update(papers, (progress := []).append)
    assert (await found(library, papers, "heron kiln"), progress[0].total) == ([], 1)
    assert await found(library, papers, "egret") == ["papers/birds.md, line 1"]
    after = {row.file: row.number for row in await library.rows(papers)}
    assert all(after[name] == before[name] for name in after if name != "birds.md")


async def test_a_killed_indexer_goes_on_where_it_was(library):
    folder = write_folder(others=0)
    for number in range(600):
        (folder / f"other{number}.txt").write_text(padding(number, 12))
    papers = library.registry.add_collection(folder.absolute())

    def kill(progress):
        for child in psutil.Process().children() if progress.done else ():
            if "tuffy_tui.documents.indexer" in child.cmdline():
                child.kill()

    with pytest.raises(TuffyError, match="killed"):
        await library.update(papers, kill)
    partial = await library.summary(papers)
    await library.update(papers, (progress := []).append)
    whole = await library.summary(papers)
    assert (partial.is_partial, whole.is_partial, whole.files) == (True, False, 602)
    assert 0 < partial.files == 602 - progress[0].total


@pytest.mark.parametrize("damage", [b"", b"not a database" * 500, None])
async def test_a_damaged_index_is_made_again(library, damage):
    papers = await indexed(library, write_folder())
    data = index_path(papers).read_bytes()
    index_path(papers).write_bytes(data[:8192] + bytes(len(data) - 8192) if damage is None else damage)
    assert await found(library, papers, "heron") == []
    await library.update(papers)
    assert await found(library, papers, "heron") == ["papers/birds.md, line 1"]


async def test_two_windows_index_one_collection_at_once(library):
    papers = library.registry.add_collection(write_folder().absolute())
    async with opened_library(Path.cwd()) as other:
        await asyncio.gather(library.update(papers), other.update(papers))
    assert (await library.summary(papers)).passages == 42


async def test_removing_a_collection_removes_its_text_and_leaves_its_files(library, home):
    papers = await indexed(library, folder := write_folder())
    assert (files_with("Ottoline"), index_path(papers).stat().st_mode & 0o077) == (["index.db"], 0)
    await library.remove(papers)
    assert (files_with("Ottoline"), library.registry.collections, (folder / "kiln.txt").read_text()) == ([], [], KILN)


async def test_names_are_checked_and_adding_twice_changes_nothing(library):
    registry, folder = library.registry, write_folder("My Papers (old)").absolute()
    assert registry.add_collection(folder) == registry.add_collection(folder) == registry.require("my-papers-OLD")
    for path, name, cause in (
        (folder / "no", "", "no folder"),
        (folder, "../x", "cannot be"),
        (folder.parent, "my-papers-old", "already"),
    ):
        with pytest.raises(UsageError, match=cause):
            registry.add_collection(path, name)


async def test_vectors_find_a_paraphrase_and_outlast_an_edit_elsewhere_in_the_file(kept_recall_model, library):
    install_recall_model(kept_recall_model)
    folder = write_folder(others=5)
    (folder / "kiln.txt").write_text(f"{padding(90, 3)}\n\n{KILN * 7}\n\n")
    papers, question = await indexed(library, folder), "Which wading birds breed there?"
    await library.embed(papers, (progress := []).append)
    assert ((await found(library, papers, question))[0], progress[0].stage) == ("papers/birds.md, line 1", "embedding")
    with (folder / "kiln.txt").open("a") as file:
        file.write("A new last paragraph. " * 30)
    await library.update(papers)
    assert (await library.summary(papers)).without_vectors == 1
    with closing(sqlite3.connect(index_path(papers))) as db, db:
        db.execute("UPDATE state SET value = 'another' WHERE name = 'model'")
    assert all(hit.match.meaning is None for hit in await library.search([papers], question, 5))
    await library.embed(papers, progress.append)
    assert all(hit.match.meaning is not None for hit in await library.search([papers], question, 5))


def test_no_word_is_lost_in_splitting_and_places_survive_a_copy():
    dice = random.Random(1)
    for _ in range(60):
        parts = ("word ", "Stop. ", "\n", "\n\n", "北京。", "x" * 1500, "# Title\n", "é, ")
        texts = ["".join(dice.choices(parts, k=dice.randrange(1, 300))).strip() or "a" for _ in range(3)]
        document = Document("pdf", tuple(Section(f"page {at}", text) for at, text in enumerate(texts, 1)))
        pieces = list(pieces_of(document))
        assert "".join("".join(piece.text for piece in pieces).split()) == "".join("".join(texts).split())
        assert with_places(document.text).sections == document.sections


def test_a_heading_with_no_text_of_its_own_goes_with_the_next():
    document = Document("docx", (Section("Refunds", ""), Section("Abroad", "Within 30 days.")))
    assert list(pieces_of(document)) == [("Abroad", "Refunds\nAbroad", "Within 30 days.")]
