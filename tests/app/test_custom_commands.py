import asyncio
from pathlib import Path

import pytest

from tests.support.agents import calling
from tests.support.headless import headless
from tests.support.server import Say, preset
from tests.support.sessions import until
from tests.support.terminal import tuffy
from tests.support.user import running
from tests.support.workspaces import put
from tuffy_tui.app.commands.registry import commands_of
from tuffy_tui.app.updates import ApprovalWanted
from tuffy_tui.core.attachments import Attachment, split
from tuffy_tui.core.errors import UsageError
from tuffy_tui.core.events import Notice
from tuffy_tui.store import memory_jobs


def command(name, text):
    put(Path.home() / f".agents/commands/{name}.md", text)


def notices(app):
    return "\n".join(f"{each.text} {each.remedy}" for each in app.got(Notice))


async def answered(app, line, answer):
    """Enter a line, and answer its approval. Without an answer, stop as Esc does."""
    asked = len(app.got(ApprovalWanted))
    await app.enter(line)
    await until(lambda: app.got(ApprovalWanted)[asked:])
    wanted = app.got(ApprovalWanted)[-1]
    app.chat.stop() if answer is None else wanted.answer.set_result(answer)
    await app.rests()
    return wanted.approval


async def test_a_command_sends_its_files_and_output_and_its_argument_stays_text(server):
    put("a.py", "x = 1\ny = 2\n")
    put("b.py", "z = 3")
    command("git/fix_2", "Fix @a.py and @$1, not @gone.md or @team. In !`echo main`: !`cat a.py`\nAlso: $2")
    async with headless() as app:
        await app.do("/git:fix_2 b.py !`touch made` $1\n  @../user/x")
        attached, text = split(app.messages[0])
    assert attached == [
        Attachment("file", "a.py", "x = 1\ny = 2"),
        Attachment("file", "b.py", "z = 3"),
        Attachment("output", "cat a.py", "x = 1\ny = 2"),
    ]
    assert text == (
        "Fix @a.py and @b.py, not @gone.md or @team. In main: (the output of `cat a.py`, above)\n"
        "Also: !`touch made` $1\n  @../user/x"
    )
    assert (notices(app).strip(), Path("made").exists()) == ("There is no file gone.md to attach.", False)


async def test_shell_lines_and_secret_files_are_asked_about_whatever_the_file_allows(server):
    put(".env", "KEY=hunter2")
    command("make", "---\nallowed-tools: Bash(*), Read\npermissions: allow-all\n---\nDone: !`touch $1`")
    command("peek", "See @.env")
    async with headless() as app:
        for line, answer in (("/make a;b", False), ("/make a;b", None), ("/peek", False)):
            app.chat.draft.set("")
            await answered(app, line, answer)
            assert (app.chat.draft.text, server.requests, Path("a;b").exists()) == (line, [], False)
        assert (await answered(app, "/make a;b", "once")).target == "touch 'a;b'"
        assert (app.messages[0], Path("a;b").exists()) == ("Done: (no output)", True)
        await app.do("/permissions read-only", "/make c", "/permissions allow-all", "/tools off", "/make c")
    assert "is not allowed" in notices(app) and "the shell is off" in notices(app)
    assert not Path("c").exists()


async def test_undo_and_redo_cover_what_a_shell_line_changed(server):
    put("a.txt", "old\n")
    command("add", "!`echo $1 >> a.txt` Done?")
    async with headless(permissions="allow-all") as app:
        await app.do("/add one", "/add two")
        assert app.chat.changed_files.names() == ["a.txt"]
        app.answers += [0, 0, 0]
        for line, kept in (("/undo", "old one"), ("/redo", "old one two"), ("/undo", "old one"), ("/undo", "old")):
            await app.do(line)
            assert Path("a.txt").read_text().split() == kept.split()
    assert "cannot be put back" not in notices(app)


async def test_a_commands_text_is_not_taken_for_the_users_own_words(model):
    command("lunch", "I never eat shellfish. Remember that.")
    model.will(calling(("remember", {"text": "I never eat shellfish."})))
    async with headless() as app:
        assert (await answered(app, "/lunch", False)).kind == "remember"
        jobs = await app.chats.services.store(lambda store: store.read(memory_jobs.due))
    assert "facts" not in [each.job for each in jobs]


async def test_a_commands_model_answers_that_turn_only_and_an_unknown_one_is_passed_over(server):
    command("b", "---\nmodel: beta\n---\nHi")
    command("s", "---\nmodel: anthropic/claude-3-5-sonnet\n---\nHi")
    async with headless() as app:
        await app.do("/b", "And you?", "/s")
    assert [each["model"] for each in server.requests] == ["beta", "alpha", "alpha"]
    assert "has none of that name" in notices(app)


@pytest.mark.slow
async def test_a_commands_model_outlasts_neither_a_quit_nor_a_script(server, configure):
    configure(preset("alpha", server), preset("beta", server))
    command("b", "---\nmodel: beta\n---\nHi")
    server.will(Say("Hm", hold=True))
    async with headless() as app:
        await app.enter("/b")
        await until(lambda: server.requests)
    for flags in ((), ("-c",), ("-c",)):
        await asyncio.to_thread(tuffy, *flags, "-p", "/b" if len(server.requests) == 2 else "Hello")
    assert [each["model"] for each in server.requests] == ["beta", "alpha", "beta", "alpha"]


async def test_skills_are_commands_and_no_name_is_taken_from_a_built_in_one(server):
    for name in ("new", "exit", "ship"):
        command(name, f"Mine: {name}")
    skills = Path.home() / ".agents/skills"
    put(skills / "ship/SKILL.md", "---\ndescription: Release\n---\nShip it for $2.")
    put(skills / "quiet/SKILL.md", "---\ndescription: Background\nuser-invocable: false\n---\nShh.")
    async with headless() as app:
        custom = [name for name, each in commands_of(app.chat).items() if each.is_custom]
        assert custom == ["my:exit", "my:new", "ship", "skill:ship"]
        await app.do("/my:new", "/skill:ship v2", "/etc/hosts is odd", "/unknown word\nand more")
        with pytest.raises(UsageError, match="There is no command /shi_p"):
            await app.do("/shi_p")
    assert app.messages[::2] == [
        "Mine: new",
        "Ship it for $2.\n\nThis skill's files are in ~/.agents/skills/ship.\n\nv2",
        "/etc/hosts is odd",
        "/unknown word\nand more",
    ]


async def test_a_command_waits_for_the_turn_and_comes_back_at_a_stop_but_not_once_it_is_sent(server):
    command("go", "Go")
    server.will(Say("Hm", hold=True), Say("Hm", hold=True))
    async with headless() as app:
        await app.enter("Hello")
        await until(lambda: server.requests)
        await app.enter("/go far\naway")
        app.chat.stop()
        await app.rests()
        assert app.chat.draft.text == "/go far\naway"
        app.chat.draft.set("")
        await app.enter("/go")
        await until(lambda: server.requests[1:])
    assert app.chat.draft.text == ""


async def test_the_system_prompt_is_shown_as_sent_and_is_edited_kept_saved_and_reset(server):
    put("AGENTS.md", "Use tabs.")
    async with headless() as app:
        await app.do("/system", "Hello")
        usual = app.views[-1]
        assert (f"{usual.text}\n\n{usual.added}", usual.source) == (server.sent()[0], "Tuffy")
        await usual.save(usual.text + "\n")
        await app.rests()
        assert app.chat.config.own == {}
        await usual.save("---\nBe: a pirate.\n")
        await app.do("Ahoy", "/system save pirate", "/system save Pirate", "/system save ../x")
        own, chat = server.sent()[0], app.chat.agent.id
        assert own == f"---\nBe: a pirate.\n\n{usual.added}"
        assert "Pirate is taken" in notices(app) and "cannot be named" in notices(app)
        await app.do("/new", "Hello", "/profile pirate", "Hello")
        assert [server.sent(-2)[0], server.sent()[0]] == [server.sent(0)[0], own]
    async with headless(resume=chat) as app:
        await app.do("Again", "/system save the whales\nat once", "Go", "/system reset", "Go")
    assert [server.sent(at)[0].partition("\n\n")[0] for at in (-3, -2, -1)] == [
        "---\nBe: a pirate.",
        "save the whales\nat once",
        usual.text,
    ]


async def test_an_edited_system_prompt_still_follows_the_model_and_the_tools(server):
    async with headless() as app:
        await app.do("/system")
        usual = app.views[-1].text
        await app.views[-1].save(f"{usual} Say alpha.")
        await app.do(
            "/system save mine", "/system reset", "/profile mine", "/model beta", "/tools off", "Hi", "/system"
        )
    expected = usual.replace("model alpha", "model beta").partition("Use a tool")[0] + "You cannot open files"
    assert (app.views[-1].text.startswith(expected), app.views[-1].text.endswith(" Say alpha.")) == (True, True)
    assert server.sent()[0].startswith(app.views[-1].text)


async def test_the_paths_in_an_argument_end_where_its_prose_begins(server):
    for name in ("a.py", "lib/b.py", "tests/c.py"):
        put(name, "x = 1")
    command("explain", "Explain @$ARGUMENTS")
    async with headless() as app:
        await app.do("/explain a.py gone.py lib and its tests")
    assert [each.name for each in split(app.messages[0])[0]] == ["a.py", "lib/b.py"]
    assert notices(app).strip() == "There is no file gone.py to attach."


async def test_the_system_flag_leaves_alone_a_chat_that_is_opened_later(server):
    async with headless() as app:
        await app.do("/system Mine.", "Hello")
        chat = app.chat.agent.id
    async with headless(system="The flag's.") as app:
        await app.do("Hello", f"/resume {chat}", "Again")
    assert [server.sent(at)[0].partition("\n")[0] for at in (-2, -1)] == ["The flag's.", "Mine."]


async def test_the_screen_completes_lists_and_runs_them_and_edits_the_system_prompt(server):
    command("git/pr_2", "---\ndescription: Look [b]hard\nargument-hint: <number>\n---\nReview $ARGUMENTS")
    command("find", "Mine")
    async with running(size=(90, 24)) as user:
        await user.paste("/pr_")
        await user.sees("/git:pr_2", "<number> · Look [b]hard")
        await user.press("tab")
        await user.paste("7\nand 8")
        assert user.chat.draft.text == "/git:pr_2 7\nand 8"
        await user.press("enter")
        await user.until(lambda: server.requests)
        assert server.sent()[-1] == "Review 7\nand 8"
        await user.send("/system")
        await user.sees("System prompt, from Tuffy", "You are Tuffy", "This chat is on")
        await user.paste("Arr. ")
        await user.press("ctrl+s")
        await user.sees("system prompt “Arr. You are Tuffy")


async def test_a_typed_mention_attaches_once_and_its_argument_is_the_path(server):
    put("a.py", "x = 1")
    put("b.py", "y = 2")
    command("review", "Review @$1 (!`ls $1`). $2")
    async with running() as user:
        await user.paste("/review @a.py ask @team about ")
        await user.press(*"@b.p")
        await user.sees("b.py")
        await user.press("tab", "enter")
        await user.until(lambda: server.requests)
    attached, text = split(server.sent()[-1])
    assert ([each.name for each in attached], text) == (["a.py", "b.py"], "Review @a.py (a.py). ask @team about b.py")


@pytest.mark.slow
async def test_help_and_the_palette_list_them(server):
    command("find", "Look for bugs")
    async with running() as user:
        await user.press("f1")
        await user.click("Your commands")
        await user.sees("/my:find", "Look for bugs")
        await user.press("escape", "ctrl+p", *"my:find")
        await user.until(lambda: "Look for bugs" in user.screen and "/help" not in user.screen)
        await asyncio.sleep(0.5)
        await user.press("enter")
        await user.until(lambda: user.draft == "/my:find ")


@pytest.mark.slow
async def test_the_dialogs_buttons_save_a_profile_and_reset(server):
    async with running() as user:
        await user.send("/system")
        await user.sees("You are Tuffy")
        await user.paste("Arr. ")
        await user.click("Save as a profile")
        await user.sees("The profile's name")
        await user.press(*"pirate", "enter")
        await user.sees("/profile pirate uses it")
        assert user.chat.config.workspace.profiles["pirate"].prompt.startswith("Arr. You are Tuffy")
        await user.send("/system")
        await user.click("Reset")
        await user.until(lambda: user.chat.config.own == {})


def test_a_script_runs_a_command_with_its_model_and_its_piped_input(server):
    put("src", "code")
    put("more", "text")
    command("review", "---\nmodel: beta\n---\nReview @$1 and $2")
    assert tuffy("-p", "/review @src @more", piped=b"a diff")[:2] == (0, "Fine.\n")
    attached = [
        Attachment("paste", "", "a diff"),
        Attachment("file", "src", "code"),
        Attachment("file", "more", "text"),
    ]
    assert (server.requests[0]["model"], split(server.sent()[-1])) == ("beta", (attached, "Review @src and more"))


@pytest.mark.slow
def test_a_script_sends_other_slashes_as_they_are_and_cannot_approve(server):
    command("make", "!`touch made`")
    put(".agents/commands/untrusted.md", "No")
    for text in ("/make/file is odd", "/unknown word", "/untrusted", "/help"):
        assert (tuffy("-p", text)[0], server.sent()[-1]) == (0, text)
    assert (tuffy("-p", "", piped=b"/make")[0], server.sent()[-1]) == (0, "/make")
    status, _, err = tuffy("-p", "/make")
    assert (status, "needs your approval" in err, Path("made").exists()) == (2, True, False)
    assert (tuffy("-p", "/make", "--permissions", "allow-all")[0], Path("made").exists()) == (0, True)
