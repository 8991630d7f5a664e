"""What the default settings must never leak, lose or widen."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support import mcp_server
from tests.support.agents import calling, edit, read, shell, write
from tests.support.sessions import events_of, only, result_of, saved
from tests.support.terminal import tuffy
from tests.support.workspaces import put
from tuffy_tui import AgentSession, Notice
from tuffy_tui.app.chats import ChatManager
from tuffy_tui.config.launch import LaunchOptions
from tuffy_tui.core.entries import Setup
from tuffy_tui.core.paths import Paths
from tuffy_tui.tools.files.write import write_atomically


async def run(text="Go", **options):
    async with await AgentSession.open(**{"permissions": "allow-all"} | options) as session:
        return await result_of(session, text)


async def test_a_search_of_the_home_folder_shows_no_dotfile_and_none_of_tuffys_own(model, home, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    for path in (
        tmp_path / ".bashrc",
        tmp_path / ".config/app/settings",
        home / "private.json",
        tmp_path / "notes.txt",
    ):
        put(path, "needle=1")
    model.will(calling(("search_files", {"pattern": "needle="})))
    await run(folder=tmp_path, permissions="ask")
    assert [line for line in model.results()[0].splitlines() if "needle" in line] == ["notes.txt:1: needle=1"]


async def test_commands_get_no_secret_unless_it_is_passed_on(model, monkeypatch):
    secret = ["XAI_API_KEY", "AWS_SECRET_ACCESS_KEY", "NPM_TOKEN", "PGPASSWORD", "MYSQL_PWD", "SENTRY_DSN", "db_pass"]
    secret += ["SSHPASS", "STRIPE_SK", "AUTHORIZATION", "OTEL_EXPORTER_OTLP_HEADERS"]
    plain = ["GITHUB_TOKEN", "SSH_AUTH_SOCK", "TOKENIZERS_PARALLELISM", "GIT_AUTHOR_NAME", "KEYMAP", "SSL_KEY_FILE"]
    for name in (*secret, *plain):
        monkeypatch.setenv(name, "marked")
    Path("marked").touch()
    monkeypatch.setenv("GOOGLE_APPLICATION_CREDENTIALS", str(Path("marked").resolve()))
    monkeypatch.setenv("DATABASE_URL", "postgres://me:marked@localhost/db")
    model.set("[tools]", 'pass_env = ["GITHUB_TOKEN"]')
    model.will(calling(shell("env | grep marked | cut -d= -f1")))
    await run()
    assert sorted(model.results()[0].split()) == sorted([*plain, "GOOGLE_APPLICATION_CREDENTIALS"])


async def test_a_deleted_chat_takes_its_long_outputs_and_no_others(model):
    chats = []
    for word in ("first", "second"):
        model.will(calling(shell(f"yes {word} | head -9000")), "Done.")
        chats.append((await run()).session)
    assert tuffy("sessions", "delete", chats[0], "--yes")[0] == 0
    assert [path.read_text()[:6] for path in Paths.for_user().outputs.iterdir()] == ["second"]


GOOD = 'permissions = "read-only"\nmax_cost = 1\n[tools]\nshell_deny = ["rm"]\nsandbox = true\n'


@pytest.mark.parametrize(
    "broken",
    [
        f'theme = "tuffy-light\n{GOOD}',
        GOOD.replace("read-only", "readonly"),
        GOOD.replace("= 1", '= "1"'),
        GOOD.replace("[tools]", "[tool]"),
        GOOD.replace("[tools]", ""),
        GOOD.replace("[tools]", '[models.b]\nmodel = "b"'),
        GOOD.replace('["rm"]', '"rm"'),
        GOOD.replace("sandbox", "sand_box"),
        GOOD.replace("max_cost", "[sampling]\nmax_cost"),
    ],
)
@pytest.mark.parametrize("was_good", [True, False])
async def test_a_fault_in_the_settings_keeps_the_last_good_ones_or_else_the_narrowest(home, broken, was_good):
    chats = ChatManager(LaunchOptions(Path.cwd()))
    for text in [GOOD] * was_good + [broken]:
        put(home / "config.toml", text)
        await chats.read_settings()
    now = chats.current.config.settings
    await chats.close()
    assert now.problems
    assert (now.permissions, now.is_restricted) == ("read-only", not was_good)
    assert not was_good or (now.tools.shell_deny, now.tools.sandbox, now.limits.max_cost) == (("rm",), True, 1)


@pytest.mark.parametrize(("flags", "sent"), [((), 0.25), (("--temperature", "1"), 1)])
def test_a_profiles_temperature_holds_without_a_model_and_gives_way_to_a_flag(model, flags, sent):
    put(Path(".agents/agents/cool.md"), "---\ntemperature: 0.25\n---\nBe brief.")
    assert tuffy("--trust", "--profile", "cool", *flags, "-p", "Hi")[0] == 0
    assert model.requests[0]["temperature"] == sent


@pytest.mark.parametrize(
    ("steps", "is_written"),
    [
        ([], False),
        ([read("todo.md")], True),
        ([shell("cat todo.md")], True),
        ([read("todo.md"), edit("todo.md", "milk", "tea")], True),
        ([edit("todo.md", "milk", "tea")], False),
        ([read("todo.md"), shell("echo jam >> todo.md")], False),
        ([read("todo.md"), shell("echo milk > todo.md")], False),
        ([read("todo.md"), shell("echo jam >> todo.md"), edit("todo.md", "milk", "tea")], False),
        ([("read_file", {"path": "todo.md", "start_line": 2})], False),
    ],
)
async def test_only_a_file_that_the_model_knows_as_it_is_can_be_overwritten(model, steps, is_written):
    Path("todo.md").write_bytes(b"milk\r\neggs\r\n")
    model.will(*map(calling, steps), calling(write("todo.md", "new")))
    await run()
    assert (Path("todo.md").read_text() == "new", "have not seen" in model.results()[-1]) == (
        is_written,
        not is_written,
    )


async def test_a_file_that_went_with_the_message_or_was_read_in_pages_can_be_overwritten(model):
    Path("short.md").write_text("milk\n")
    Path("long.md").write_text("".join(f"line {number:04}\n" for number in range(60)))
    model.set("[tools]", "max_output = 500")
    model.will(calling(read("long.md")), calling(write("short.md", "new"), write("long.md", "new")), "Done.")
    async with await AgentSession.open(permissions="allow-all") as session:
        await result_of(session, "See short.md")
        assert (Path("short.md").read_text(), Path("long.md").read_text()[:4]) == ("new", "line")
        rest = int(model.results()[0].rpartition("=")[2].rstrip(")]")) - 1
        model.will(calling(("read_file", {"path": "long.md", "start_line": rest})), calling(write("long.md", "new")))
        await result_of(session, "Go on")
    assert Path("long.md").read_text() == "new"


@pytest.mark.parametrize(
    ("step", "is_edited_by_the_user", "is_removed"),
    [
        (write("t.txt", "scratch"), False, True),
        (shell("echo scratch > t.txt"), False, True),
        (shell("cp notes.txt t.txt"), False, True),
        (write("t.txt", "scratch"), True, False),
        (shell("mv notes.txt t.txt"), False, False),
    ],
)
async def test_only_an_untracked_file_that_is_all_the_chats_own_goes_unasked(
    model, step, is_edited_by_the_user, is_removed
):
    subprocess.run(["git", "init", "-q"], check=True)
    put("notes.txt", "the user's")
    model.will(calling(step), "Done.", calling(shell("rm t.txt")), "Done.")
    async with await AgentSession.open(permissions="allow-all") as session:
        await result_of(session, "Go")
        if is_edited_by_the_user:
            put("t.txt", "scratch, and a line of mine")
        await result_of(session, "Go on")
    assert (not Path("t.txt").exists(), "never been committed" not in model.results()[-1]) == (is_removed, is_removed)


async def test_an_edited_secret_file_is_not_copied_into_an_export(model):
    put(".env", "A=1\n")
    model.will(calling(edit(".env", "A=1", "A=2")))
    exported = json.loads(tuffy("sessions", "export", (await run()).session, "--json")[1])
    assert (Path(".env").read_text(), [each for each in exported["entries"] if "before" in each["body"]]) == (
        "A=2\n",
        [],
    )


def test_a_write_keeps_a_hard_link():
    Path("a").write_text("old and long")
    Path("b").hardlink_to("a")
    write_atomically(Path("a"), b"new")
    assert (Path("b").read_text(), sorted(path.name for path in Path().iterdir())) == ("new", ["a", "b"])


def test_a_write_keeps_extended_attributes():
    Path("a").write_text("old")
    try:
        os.setxattr("a", "user.tag", b"red")
    except (AttributeError, OSError):
        pytest.skip("This file system has no extended attributes.")
    write_atomically(Path("a"), b"new")
    assert (Path("a").read_text(), os.getxattr("a", "user.tag")) == ("new", b"red")


def test_an_unknown_flag_is_named_and_not_its_value():
    status, _, error = tuffy("--colour", "x", "-p", "hi")
    assert (status, error.splitlines()[-1]) == (2, "tuffy: error: unrecognized arguments: --colour")


async def test_a_server_gets_its_own_variables_and_its_instructions_reach_the_model(model):
    arguments = [mcp_server.__file__, "${MODE}"]
    servers = {
        "s": {"command": sys.executable, "args": arguments, "env": {"MODE": "plain"}},
        "far": {
            "command": "./mcp-remote",
            "args": ["--header", "Key:${AUTH_HEADER}"],
            "env": {"AUTH_HEADER": "sesame"},
        },
    }
    put(".agents/mcp.json", {"mcpServers": servers})
    async with await AgentSession.open(trust=True) as session:
        await result_of(session, "Hi")
        assert session.config.workspace.mcp_servers["far"].args == ("--header", "Key:${AUTH_HEADER}")
    assert "Ask whoami first." in only(Setup, saved())[-1].system


async def test_an_emptied_store_is_reported_and_a_new_one_is_not(model):
    async def notices():
        async with await AgentSession.open() as session:
            return " ".join(each.text for each in only(Notice, await events_of(session, "Hi")))

    assert "empty" not in await notices()
    Paths.for_user().store.write_bytes(b"")
    assert "was empty" in await notices()


async def test_a_chat_whose_profile_breaks_has_no_tools(model):
    path = put(".agents/agents/reader.md", "---\ntools: read_file\n---\nOnly read.")
    async with await AgentSession.open(trust=True, profile="reader") as session:
        await result_of(session, "Hi")
        put(path, "---\ntools: [read_file\n---\nOnly read.")
        await session.services.read_workspace(session.config)
        await result_of(session, "Again")
    assert [[tool.name for tool in setup.tools] for setup in only(Setup, saved())] == [["read_file"], []]


async def test_a_shared_helper_model_has_none_of_a_chats_settings(model):
    async with await AgentSession.open(temperature=1.7) as session:
        own, helper = [await session.model.provider_for("agent", as_helper=is_one) for is_one in (False, True)]
    assert (own.preset.sampling.temperature, helper.preset.sampling.temperature) == (1.7, None)
