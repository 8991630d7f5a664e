"""A chat's behaviour, with no terminal."""

import asyncio
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.agents import calling, write
from tests.support.headless import headless
from tests.support.server import Say
from tests.support.sessions import until
from tuffy_tui.app.commands.views import Menu, NextRequest, Table
from tuffy_tui.app.updates import BackgroundAlert, MessageUndone, UndoCancelled, UnsentReturned
from tuffy_tui.core.entries import Changed, Compaction, Prompt
from tuffy_tui.core.errors import UsageError
from tuffy_tui.core.events import Result, TextDelta
from tuffy_tui.core.messages import ToolResult


def test_the_application_loads_no_screen():
    program = "import sys, tuffy_tui.app.commands.registry; print({'textual', 'llama_cpp'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "set()\n"


async def test_messages_wait_their_turn(server):
    server.will(slow := Say("First", hold=True), "Second")
    async with headless() as app:
        await app.enter("One")
        await until(lambda: app.got(TextDelta))
        await app.enter("/later Two")
        assert [job.label for job in app.chat.waiting] == ["Two"]
        slow.release.set()
        await app.rests()
        assert app.messages == ["One", "First", "Two", "Second"]


async def test_a_stop_keeps_the_partial_answer_and_returns_what_waited(server):
    server.will(Say("Half", hold=True))
    async with headless() as app:
        await app.enter("One")
        await until(lambda: app.got(TextDelta))
        await app.enter("/later Two")
        app.chat.stop()
        await app.rests()
        assert (app.messages, app.got(Result)[0].outcome) == (["One", "Half"], "interrupted")
        assert [each.text for each in app.got(UnsentReturned)] == ["Two"]


async def test_undo_asks_about_files_and_redo_brings_them_back(model):
    model.will(calling(write("notes.txt", "kept")), "Written.")
    async with headless(permissions="allow-all") as app:
        app.answers.append(0)
        await app.do("Write it", "/undo")
        assert (app.messages, Path("notes.txt").exists(), app.got(MessageUndone)[0].text) == ([], False, "Write it")
        await app.do("/redo")
        assert (app.messages[-1], Path("notes.txt").read_text()) == ("Written.", "kept")


async def test_an_undo_that_runs_in_a_hidden_chat_goes_to_that_chats_draft(server):
    server.will(slow := Say("Slow", hold=True))
    async with headless() as app:
        first = app.chat
        await app.enter("One")
        await until(lambda: app.got(TextDelta))
        await app.enter("/undo")
        await app.enter("/new")
        await until(lambda: app.chat is not first)
        slow.release.set()
        await until(lambda: app.got(BackgroundAlert) and not (first.running or first.waiting))
        assert (first.draft.text, app.chat.draft.text) == ("One", "")
        assert app.got(MessageUndone | UndoCancelled | UnsentReturned) == []


async def test_a_goal_that_was_held_for_a_chat_that_does_not_open_comes_back_as_typed(server):
    async with headless() as app:
        await app.enter("/resume nowhere")
        await app.enter("/goal The tests pass")
        await app.rests()
        assert [each.text for each in app.got(UnsentReturned)] == ["/goal The tests pass"]


async def test_a_chat_is_renamed_left_resumed_and_deleted(server):
    async with headless() as app:
        app.answers.append("Rivers")
        await app.do("Name a river", "/rename")
        first = app.chat.agent.id
        await app.do("/new")
        assert app.messages == []
        await app.do(f"/resume {first}")
        assert (app.chat.history.info.title, app.messages) == ("Rivers", ["Name a river", "Fine."])
        app.answers.append(1)
        await app.do("/delete")
        assert (app.toasts[-1], app.messages) == ("Deleted Rivers.", [])


async def test_a_chats_own_setting_reaches_its_model_and_no_other_chat(server):
    async with headless() as app:
        await app.do("/set temperature 0.25", "Hello", "/new", "Hello")
        assert [request.get("temperature") for request in server.requests] == [0.25, None]
        with pytest.raises(UsageError, match="cannot be"):
            await app.enter("/set temperature hot")


async def test_commands_hand_their_front_end_something_to_show(server):
    async with headless() as app:
        await app.do("Hello", "/status", "/permissions", "/context")
        assert list(map(type, app.views)) == [Table, Menu, NextRequest]
        assert "Hello" in app.views[-1].as_sent


async def test_closing_stops_a_chat_that_is_being_opened_and_keeps_what_was_sent_to_it(server, monkeypatch):
    async with headless() as app:
        await app.do("One")
        first = app.chat.agent.id
        await app.do("/new")
        tasks = asyncio.all_tasks()
        monkeypatch.setattr("tuffy_tui.app.startup.saved_history", lambda *_: asyncio.Event().wait())
        await app.enter(f"/resume {first}")
        await app.enter("Two")
        (opening,) = asyncio.all_tasks() - tasks
        await asyncio.sleep(0.01)
    assert opening.cancelled()
    async with headless() as app:
        assert app.chat.draft.text == "Two"


async def test_changed_files_follow_writes_failures_and_undo_and_read_only_new_entries(model, monkeypatch):
    Path("taken").mkdir()
    model.will(calling(write("a.txt", "a")), "Done.", calling(write("taken", "x"), write("b.txt", "b")), "Done.")
    async with headless(permissions="allow-all") as app:
        changed = app.chat.changed_files
        await app.do("One")
        assert changed.names() == ["a.txt"]
        await app.do("Two")
        assert changed.names() == ["a.txt", "b.txt"]
        app.answers.append(0)
        await app.do("/undo")
        assert changed.names() == ["a.txt"]
        for error in ("failed", ""):
            await app.chat.record(Changed(f"{Path.cwd()}/c.txt", None, ""))
            assert changed.names() == ["a.txt", "c.txt"]
            await app.chat.record(ToolResult("c", "write_file", "", error=error))
            assert ("c.txt" in changed.names()) == (not error)
        monkeypatch.setattr("tuffy_tui.app.changed_files.changes_in", lambda entries: read.extend(entries) or {})
        read = []
        assert (changed.names(), read) == (["a.txt", "c.txt"], [])


def test_the_first_frame_needs_nothing_that_only_a_turn_does():
    program = "import sys, tuffy_tui.ui.run; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert [name for name in loaded if name.startswith(("pathspec", "markdown_it", "tuffy_tui.agent.harness"))] == []


async def test_a_retry_sends_a_message_anew_if_the_summary_has_replaced_it(server):
    server.will("One.", "Two.")
    async with headless() as app:
        await app.do("Count.")
        prompt = next(each for each in app.chat.history.entries if isinstance(each.body, Prompt))
        await app.chat.record(Compaction("They count.", prompt.id, 1, 20, 10))
        await app.do("/retry")
        assert (app.chat.last_result.outcome, app.messages[-1]) == ("completed", "Two.")
        assert server.requests[-1]["messages"][-1]["content"].endswith("Count.")


async def test_a_system_prompt_needs_no_model_and_returns_to_the_draft_if_it_is_stopped():
    async with headless() as app:
        await app.enter("/system Be brief.")
        app.chat.stop()
        assert (app.chat.provider, app.chat.draft.text) == (None, "/system Be brief.")
        await app.do("/system Rhyme.")
        assert app.chat.config.own["system_prompt"] == "Rhyme."
