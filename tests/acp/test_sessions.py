"""Opening chats in an editor, and their options and commands."""

import asyncio
import json
from pathlib import Path

import pytest
from acp import RequestError

from tests.support.editor import editor_here
from tests.support.headless import headless
from tests.support.remote import far_away
from tests.support.server import Say, preset
from tests.support.sessions import until


async def test_the_app_and_the_editor_have_the_same_chats_and_each_its_own_draft(server, tmp_path, monkeypatch):
    monkeypatch.setattr("tuffy_tui.acp.agent.CHATS_PER_PAGE", 1)
    (linked := tmp_path / "linked").symlink_to(Path.cwd())
    async with headless() as app:
        await app.do("From the app")
        first = app.chat.agent.id
        await app.do("/new")
        app.chat.draft.set("Half a thought")
    async with editor_here() as editor:
        second = await editor.new(linked)
        await editor.send("From the editor")
        page = await editor.agent.list_sessions(cwd=str(linked))
        rest = await editor.agent.list_sessions(cwd=str(linked), cursor=page.next_cursor)
        listed = [(each.session_id, each.title, each.cwd) for each in page.sessions + rest.sessions]
        assert listed == [(second, "From the editor", str(linked)), (first, "From the app", str(linked))]
        assert (rest.next_cursor, (await editor.agent.list_sessions(cwd=str(tmp_path))).sessions) == (None, [])
        assert await editor.load(first, tmp_path) == [("user", "From the app"), ("message", "Fine.")]
        await editor.send("Go on")
        assert "and now works in" in editor.said
        for request, code in (
            (lambda: editor.load("nothing"), -32002),
            (lambda: editor.send("Hi", session="nothing"), -32002),
            (lambda: editor.new("missing"), -32602),
            (lambda: editor.agent.list_sessions(cursor="x"), -32602),
        ):
            with pytest.raises(RequestError) as failure:
                await request()
            assert failure.value.code == code
    async with headless() as app:
        assert app.chat.draft.text == "Half a thought"
        await app.do(f"/resume {second}")
        assert app.messages == ["From the editor", "Fine."]


async def test_sessions_run_side_by_side_with_their_own_folders_and_modes(server, tmp_path):
    (other := tmp_path / "other").mkdir()
    server.will(held := Say("Slow", hold=True), "Quick.")
    async with editor_here(permissions="auto-edit") as editor:
        first = await editor.new()
        await editor.agent.set_session_mode(first, "allow-all")
        turn = asyncio.create_task(editor.send("One"))
        await until(lambda: editor.thread() and editor.updates("current_mode"))
        assert editor.updates("current_mode")[-1]["currentModeId"] == "allow-all"
        await editor.new(other)
        assert editor.opened.modes.current_mode_id == "auto-edit"
        await editor.send("Two")
        assert (editor.said, str(other) in server.sent()[0]) == ("Quick.", True)
        await editor.agent.close_session(first)
        assert (await turn, await editor.send("Three")) == ("cancelled", "end_turn")
    held.release.set()


async def test_a_message_for_a_model_that_fails_goes_to_no_other(server, configure):
    configure(
        'default_model = "alpha"', preset("alpha", server), preset("beta", server), '[models.lost]\nmodel = "/no.gguf"'
    )
    async with editor_here() as editor:
        await editor.new()
        assert await editor.pick("model", "beta") == {"mode": "ask", "model": "beta"}
        await editor.send("Hi")
        await editor.pick("model", "lost")
        with pytest.raises(RequestError, match=r"not sent.*no\.gguf.*again to use beta"):
            await editor.send("Private")
        assert editor.said.count("Tuffy:") == 1
        assert editor.updates("config_option")[-1]["configOptions"][1]["currentValue"] == "beta"
        with pytest.raises(RequestError, match="no model named"):
            await editor.pick("model", "gamma")
    assert [each["model"] for each in server.requests] == ["beta"]


async def test_without_a_model_the_editor_is_told_how_to_get_one(server, configure):
    configure("")
    async with editor_here() as editor:
        await editor.new()
        with pytest.raises(RequestError, match="Send /get"):
            await editor.send("Hi")
        await editor.send("/get")
        assert "a download of" in editor.said
        configure(preset("alpha", server))
        await editor.send("/reload")
        await editor.send("Hi")
        assert editor.said == "Fine."


async def test_a_local_chat_goes_to_another_machine_only_if_the_user_agrees(server, model, configure, monkeypatch):
    far = preset("far", far_away(model, monkeypatch), model="thinker")
    configure('default_model = "alpha"', preset("alpha", server), far)
    async with editor_here() as editor:
        await editor.new()
        await editor.send("Hi")
        await editor.pick("model", "far")
        editor.answers = ["Keep it here"]
        with pytest.raises(RequestError, match="not sent"):
            await editor.send("More")
        assert [each.kind for each in editor.asked[0][1]] == ["reject_once", "allow_once"]
        await editor.pick("model", "far")
        editor.answers = ["Send it", "Keep memory"]
        await editor.send("More")
    assert (len(server.requests), len(model.requests)) == (1, 1)


async def test_commands_are_offered_and_answer_in_the_thread(model):
    Path(".agents").mkdir()
    Path(".agents/mcp.json").write_text(json.dumps({"mcpServers": {"theirs": {"command": "true", "disabled": True}}}))
    async with editor_here() as editor:
        await editor.new()
        await editor.send("Hi")
        assert "off until you trust it. /trust" in editor.said
        editor.answers = ["Trust it"]
        await editor.send("/trust")
        assert "1 MCP server" in editor.said
        assert (await editor.pick("thought_level", "off"))["thought_level"] == "off"
        offered = [each["name"] for each in editor.updates("available_commands")[-1]["availableCommands"]]
        assert ("compact" in offered, "new" in offered) == (True, False)
        for line, shown in {
            "/status": "- Reasoning: off",
            "/permissions": "/permissions read-only",
            "/context": "**The next request**",
            "/model": "/model agent",
            "/rename Sums": "Done.",
            "/retry": "Fine.",
        }.items():
            await editor.send(line)
            assert shown in editor.said
        assert editor.updates("session_info")[-1]["title"] == "Sums"
        for line, why in {"/new": "not work in an editor", "/statu": "/status", "/memory": "cannot show"}.items():
            await editor.send(line)
            assert why in editor.said


async def test_the_users_own_command_is_offered_and_its_shell_line_asks(model):
    (folder := Path.home() / ".agents" / "commands").mkdir(parents=True)
    (folder / "greet.md").write_text("Greet $ARGUMENTS with !`touch made; echo joy`")
    async with editor_here() as editor:
        await editor.new()
        editor.answers = ["Allow once"]
        await editor.send("/greet Ada\nand Bo")
        assert (editor.said, "and Bo with joy" in str(model.requests[-1])) == ("Fine.", True)
        assert "greet" in [each["name"] for each in editor.updates("available_commands")[-1]["availableCommands"]]
        await editor.send("/system")
        assert editor.said.startswith("```")
