"""What a message brings while files, branches and models change."""

import json
import os
from collections import Counter
from dataclasses import replace
from pathlib import Path

from tests.support.agents import calling
from tests.support.asking import BOOK, NESTS, REBUILT, add_collection, last, mention
from tests.support.headless import headless
from tests.support.papers import HERON, KILN, long_text, padding, write_folder
from tests.support.server import preset
from tests.support.services import Answer
from tests.support.sessions import only, open_store, result_of, saved
from tuffy_tui import AgentSession
from tuffy_tui.core.attachments import Attachment, joined
from tuffy_tui.core.entries import Cited, Retrieved
from tuffy_tui.core.events import Notice
from tuffy_tui.documents.describing import status_line
from tuffy_tui.store.transfer import exporting, native
from tuffy_tui.tools.attaching.targets import find_target


async def test_a_question_about_the_whole_is_about_what_came_with_it_or_what_it_names(server):
    first, second = (Attachment("paste", "", long_text(fact)[-30_000:]) for fact in (HERON, KILN))
    async with await AgentSession.open(tools=False) as session:
        await result_of(session, joined([first], "Hello"))
        await result_of(session, message := joined([Attachment("file", "note.txt", "Buy milk.")], "Summarise this"))
        assert (len(server.requests), last(server)) == (2, message)
        await result_of(session, joined([second], "Summarise this"))
        await result_of(session, joined([Attachment("file", "other.txt", padding(3, 50))], "Hello"))
        await result_of(session, "Now summarise other.txt")
    assert (KILN in json.dumps(server.requests), HERON in json.dumps(server.requests)) == (True, False)
    assert "notes on all of other.txt, which" in last(server)


async def test_a_question_about_all_of_a_collection_that_is_not_attached_is_told_that_it_gets_a_part(server):
    await add_collection(write_folder())
    async with await AgentSession.open(tools=False) as session:
        await result_of(session, "List all heron colony nests at Marsh End")
    assert (len(server.requests), "is partial. With @papers, all of it is read." in last(server)) == (1, True)


async def test_a_command_that_is_run_again_replaces_its_output(server):
    output = Attachment("output", "make report", BOOK.text)
    async with await AgentSession.open(tools=False) as session:
        await result_of(session, joined([output], "Hello"))
        await result_of(session, joined([output._replace(text=BOOK.text.replace("412", "777"))], NESTS))
    assert ("777 nests" in last(server), "412 nests" in last(server)) == (True, False)


async def test_a_retry_searches_afresh_and_keeps_a_collection_switched_off(server):
    await add_collection(folder := write_folder())
    async with headless() as user:
        await user.do(NESTS, "/retry")
        assert (server.sent(0), len(only(Retrieved, saved()))) == (server.sent(1), 1)
        (folder / "birds.md").write_text(HERON.replace("412", "777"))
        await user.do("/retry")
        assert ("777 nests" in last(server), "412 nests" in last(server)) == (True, False)
        assert [each.passage.number for each in only(Cited, saved())[-1].sources] == [2]
        await user.do("/docs")
        menu = user.views[-1]
        for _ in range(2):
            await menu.on_choice(menu.choices()[0].value)
        await user.do("/retry")
        assert last(server) == NESTS
        await user.do("/undo", NESTS)
        assert last(server) == NESTS


async def test_a_retry_in_a_smaller_window_brings_fewer_passages(server, configure):
    configure('default_model = "wide"', preset("wide", server, 8192), preset("narrow", server, 2048))
    text = "\n\n".join(f"The otter survey, part {n}. {padding(n)}" for n in range(90))
    async with await AgentSession.open(tools=False) as session:
        first = await result_of(session, joined([Attachment("file", "all.txt", text)], "Tell of the otter"))
        await session.switch_model("narrow")
        second = [event async for event in session.retry()][-1]
    assert (second.outcome, 0 < len(second.sources) < len(first.sources)) == ("completed", True)


async def test_a_collection_whose_folder_is_away_says_so_and_keeps_its_index(server):
    await add_collection(folder := write_folder())
    away = folder.rename("away")
    async with headless() as user:
        await user.do(NESTS, NESTS)
        assert (last(server), sum("is not there" in each.text for each in user.got(Notice))) == (NESTS, 1)
        library = user.chat.services.library
        summary = await library.summary(library.registry.require("papers"))
        assert status_line(summary) == "42 files, 42 passages, but its folder is not there"
        await user.do(await mention(user.chat.agent, "papers", NESTS))
        assert "papers is gone" in last(server)
        away.rename(folder)
        await user.do(NESTS)
    assert HERON in last(server)


async def test_a_chat_from_another_machine_searches_its_own_text_and_no_files(server):
    write_folder()
    async with await AgentSession.open(tools=False) as session:
        await result_of(session, joined([BOOK], "Hello"))
        await result_of(session, await mention(session, "papers", "Hello again"))
        exported = json.loads("".join(exporting.one(session.history.whole(), "json", "theirs")))
    chat = native.read(exported, 0, Counter(), "ours", is_vouched_for=False)
    with open_store() as store:
        store.add_tree(replace(chat.info, id="abcdef123456"), chat.entries, chat.leaf)
    async with await AgentSession.open("alpha", tools=False, resume="abcdef123456") as session:
        result = await result_of(session, REBUILT)
    assert {each.passage.file for each in result.sources} == {"book.txt"}
    assert "papers/ can no longer be searched" in last(server)


async def test_an_export_leaves_out_what_a_tool_found_in_a_collection(model):
    await add_collection(write_folder())
    async with await AgentSession.open("agent") as session:
        model.will(calling(("search_documents", {"query": "brick kiln"})), Answer("So."))
        await result_of(session, "Hello")
        assert KILN in model.results()[-1]
        for format in ("json", "markdown"):
            assert "Ottoline" not in "".join(exporting.one(session.history.whole(), format, ""))


async def test_odd_names_work_and_words_that_would_index_a_whole_disk_do_not(server):
    folder = write_folder("my [2024] 'papers'")
    (folder / "kiln.txt").rename(folder / os.fsdecode(b'[bold]"k\xff".txt'))
    async with await AgentSession.open(tools=False) as session:
        registry = session.toolset.documents.registry
        assert not any(find_target(word, Path.cwd(), registry) for word in ("~", "~,", "/", "/*", "/**"))
        result = await result_of(session, await mention(session, f"{folder}/*.txt", REBUILT))
    assert (KILN in last(server), result.sources[0].passage.file[:-6]) == (True, f'{folder}/[bold]"k')
