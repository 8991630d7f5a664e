"""Messages, tools and questions, as an editor sees them."""

import asyncio
import base64
from pathlib import Path

import pytest
from acp import RequestError, schema

from tests.support.agents import calling, edit, read, shell, write
from tests.support.editor import editor_here
from tests.support.mcp_server import PIXEL
from tests.support.server import Say, preset
from tests.support.services import Answer
from tests.support.sessions import only, saved, until
from tests.support.workspaces import put
from tuffy_tui.core.attachments import split
from tuffy_tui.core.entries import Prompt, Reply

BUGGY, FIXED = "# Sums.\ndef add(a, b):\n    return a - b\n", "# Sums.\ndef add(a, b):\n    return a + b\n"


@pytest.fixture
def calc():
    (path := Path("calc.py").absolute()).write_text(BUGGY)
    return path


def link(path, fragment=""):
    return schema.ResourceContentBlock(name=path.name, uri=path.as_uri() + fragment)


def embedded(**resource):
    return schema.EmbeddedResourceContentBlock(resource=resource)


async def test_a_turn_streams_and_says_how_it_ended(server):
    server.will(Say("Hello there.", reasoning="Hm."), Say("Cut o", finish="length"), Say(raw=b"{}", status=500))
    async with editor_here() as editor:
        await editor.new()
        assert await editor.send("Hi") == "end_turn"
        assert editor.last == [("thought", "Hm."), ("message", "Hello there.")]
        assert editor.updates("session_info")[-1]["title"] == "Hi"
        assert editor.updates("usage")[-1]["size"] == 4096
        assert await editor.send("More") == "max_tokens"
        assert editor.last[1][1].startswith("> **Tuffy:** The limit on output was reached. /continue")
        with pytest.raises(RequestError, match="500"):
            await editor.send("Again")
        assert editor.said.startswith("> **Tuffy:**") and "500" in editor.said
        with pytest.raises(RequestError, match="empty"):
            await editor.send(" ")


async def test_a_cancel_keeps_the_partial_reply_and_the_chat_goes_on(server):
    server.will(held := Say("Half an ans", hold=True), "Next.")
    async with editor_here() as editor:
        await editor.new()
        turn = asyncio.create_task(editor.send("Hi"))
        await until(lambda: editor.thread() == [("message", "Half an ans")])
        await editor.agent.cancel(editor.session)
        assert await asyncio.gather(turn, editor.send("And?")) == ["cancelled", "end_turn"]
    held.release.set()
    assert [each.text for each in only(Reply, saved())] == ["Half an ans", "Next."]


async def test_a_prompt_during_a_turn_follows_it_and_a_withdrawn_one_stops(server):
    server.will(first := Say("One.", hold=True), "Two.", third := Say("Thr", hold=True), "Four.")
    async with editor_here() as editor:
        await editor.new()
        turns = [asyncio.create_task(editor.send("1"))]
        await until(editor.thread)
        turns.append(asyncio.create_task(editor.send("2")))
        await until(lambda: list(editor.sent.values()).count("session/prompt") == 2)
        first.release.set()
        assert await asyncio.gather(*turns) == ["end_turn", "end_turn"]
        withdrawn = asyncio.create_task(editor.send("3"))
        await until(lambda: len(editor.thread()) == 3)
        withdrawn.cancel()
        await until(lambda: any(each.get("error", {}).get("code") == -32800 for each in editor.wire))
        assert await editor.send("4") == "end_turn"
        assert [text for _, text in editor.thread()] == ["One.", "Two.", "Thr", "Four."]
    third.release.set()


async def test_an_edit_is_approved_by_its_diff_and_replayed_as_it_was_shown(model, calc):
    model.will(calling(edit("calc.py", "a - b", "a + b"), shell("echo ok; touch made")), Answer("Fixed."))
    async with editor_here() as editor:
        await editor.new()
        editor.answers = ["Allow once", "Allow once"]
        await editor.send("Go")
        (change, options), (command, _) = editor.asked
        assert (change.content[0].path, change.content[0].old_text, change.content[0].new_text) == (
            str(calc),
            BUGGY,
            FIXED,
        )
        assert [each.kind for each in options] == ["allow_once", "allow_always", "allow_always", "reject_once"]
        assert "echo ok; touch made" in command.content[0].content.text
        edited, ran = editor.calls
        assert (edited["kind"], edited["status"], edited["toolCallId"]) == ("edit", "completed", change.tool_call_id)
        assert edited["content"][0] == {"type": "diff", "path": str(calc), "oldText": BUGGY, "newText": FIXED}
        assert edited["locations"] == [{"path": str(calc), "line": 3}]
        assert (ran["kind"], ran["locations"]) == ("execute", [{"path": str(calc.with_name("made"))}])

        def without_ids(thread):
            return [each | {"toolCallId": ""} if isinstance(each, dict) else each for each in thread]

        assert without_ids(await editor.load(editor.session)) == [("user", "Go"), *without_ids(editor.last)]
        editor.answers = ["Undo it, and restore"]
        await editor.send("/undo")
        assert "another branch" in editor.said
    assert calc.read_text() == BUGGY


async def test_only_a_yes_approves(model):
    async def fail():
        raise RequestError.internal_error()

    async def cancel():
        await editor.agent.cancel(editor.session)
        await asyncio.Event().wait()

    async with editor_here() as editor:
        await editor.new()
        for answer, reason in (("Deny", "end_turn"), (fail, "end_turn"), (cancel, "cancelled")):
            model.will(calling(write("new.txt", "x")), Answer("Well."))
            editor.answers = [answer]
            assert await editor.send("Go") == reason
            assert editor.calls[0]["status"] == "failed"
        assert editor.asked[0][0].content[0].old_text is None
    assert not Path("new.txt").exists()


async def test_tuffys_own_calls_are_marked(model, calc):
    model.will(Answer(f"```python\n{FIXED}```"))
    async with editor_here(permissions="auto-edit") as editor:
        await editor.new()
        await editor.send("Fix the bug in ", link(calc))
        assert [(each["title"], each["content"][0]["newText"]) for each in editor.calls] == [
            ("Edit calc.py (by Tuffy)", FIXED)
        ]
        assert editor.said.endswith("Changed calc.py · not checked")


async def test_a_file_with_unsaved_changes_is_not_touched_until_it_is_saved(model, calc):
    unsaved = BUGGY + "# Mine.\n"

    async def save():
        calc.write_text(unsaved)
        return "I have saved"

    async with editor_here(permissions="auto-edit") as editor:
        await editor.new()
        editor.buffers[str(calc)] = unsaved
        for answer in ("Leave", "I have saved"):
            model.will(calling(edit("calc.py", "a - b", "a + b")), Answer("No."))
            editor.answers = [answer]
            await editor.send("Go")
            assert "unsaved changes" in model.results()[-1]
            assert calc.read_text() == BUGGY
        # The buffer is not reloaded after the edit, and that is no reason to ask again.
        model.will(calling(edit("calc.py", "a - b", "a + b"), read("calc.py")), Answer("Yes."))
        editor.answers = [save]
        await editor.send("Go")
        assert (calc.read_text(), len(editor.asked)) == (FIXED + "# Mine.\n", 3)
        editor.buffers[str(calc)], editor.answers = "other", ["Use the file on disk"]
        model.will(calling(read("calc.py")), Answer("Yes."))
        await editor.send("Go")
        assert "a + b" in model.results()[-1]


async def test_mentions_become_attachments(server, calc):
    (secret := Path(".env").absolute()).write_text("KEY=hidden")
    (notes := Path("my notes.txt").absolute()).write_text("Saved.")
    selection = embedded(uri=calc.as_uri() + "#L2:3", text="def add")
    blob = embedded(uri="zed:///log", blob=base64.b64encode(b"A log.").decode())
    page, gone = schema.ResourceContentBlock(name="x", uri="https://far.invalid/x"), link(calc.with_name("gone"))
    async with editor_here() as editor:
        await editor.new()
        editor.buffers[str(notes)] = "Unsaved."
        await editor.send("See ", selection, ",", link(calc, "#L1"), link(notes), link(secret), gone, page, blob)
        assert ".env may hold secrets" in editor.said
        assert "There is no file gone" in editor.said
        with pytest.raises(RequestError, match="not a picture"):
            await editor.send("See", schema.ImageContentBlock(data="AAAA", mime_type="image/png"))
        with pytest.raises(RequestError, match="no audio"):
            await editor.send(schema.AudioContentBlock(data="AAAA", mime_type="audio/wav"))
    (prompt,) = only(Prompt, saved())
    attachments, typed = split(prompt.text)
    assert typed == "See calc.py#2-3, calc.py#1-1 my notes.txt .env gone https://far.invalid/x zed:///log"
    assert [each[1:] for each in attachments] == [
        ("calc.py#2-3", "def add"),
        ("calc.py#1-1", "# Sums."),
        ("my notes.txt", "Unsaved."),
        ("zed:///log", "A log."),
    ]
    assert "hidden" not in str(server.requests)


async def test_a_picture_reaches_the_model_and_is_replayed(model, configure):
    configure(preset("agent", model, None, model="thinker", vision=True))
    async with editor_here() as editor:
        await editor.new()
        await editor.send("What is this?", schema.ImageContentBlock(data=PIXEL, mime_type="image/png"))
        assert "data:image/" in str(model.requests[-1])
        assert (await editor.load(editor.session))[0] == ("user", "What is this?<image>")


async def test_a_command_file_gets_a_mentioned_buffer_once_and_asks_about_an_unsaved_one(server, calc):
    put(Path.home() / ".agents/commands/review.md", "Review @$1")
    async with editor_here() as editor:
        await editor.new()
        editor.buffers[str(calc)] = FIXED
        await editor.send("/review ", link(calc))
        assert [each.text for each in split(server.sent()[-1])[0]] == [FIXED.strip()]
        editor.answers.append("Use the file on disk")
        await editor.send("/review calc.py")
        assert [each.text for each in split(server.sent()[-1])[0]] == [BUGGY.strip()]
    assert len(editor.asked) == 1


async def test_the_system_prompt_is_shown_once_the_model_has_loaded(server):
    async with editor_here() as editor:
        await editor.new()
        await editor.send("/system")
    assert "You are Tuffy" in editor.said
