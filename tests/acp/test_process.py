"""`tuffy acp` as an editor's child process."""

import asyncio
import json
import shutil
import signal
import subprocess
import sys
import tarfile
from pathlib import Path

import jsonschema
import psutil
import pytest
from acp import schema

from tests.support import mcp_server
from tests.support.agents import calling, edit, shell
from tests.support.editor import COMMAND, editor_here, editor_on_stdio
from tests.support.headless import headless
from tests.support.server import Say
from tests.support.services import Answer
from tests.support.sessions import engines, is_gone, only, saved, until
from tuffy_tui.core.entries import Prompt, Reply

# A library that prints, and a child that inherits the streams.
NOISY = """
import os, sys
from tuffy_tui.acp.session import Session
from tuffy_tui.cli.main import main
start = Session.start
Session.start = lambda self: (print("noise", flush=True), os.system("echo noise; cat"), start(self))[-1]
sys.exit(main(["acp"]))
"""
BUGGY = "def mean(numbers):\n    return sum(numbers) / (len(numbers) - 1)\n"


def test_only_the_protocol_reaches_stdout_and_an_editor_that_dies_loses_nothing(server):
    server.will(held := Say("Half an ans", hold=True))
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen([sys.executable, "-c", NOISY], text=True, **pipes) as agent:

        def ask(method, is_awaited, **params):
            print(json.dumps({"jsonrpc": "2.0", "id": method, "method": method, "params": params}), file=agent.stdin)
            agent.stdin.flush()
            return next(filter(is_awaited, map(json.loads, agent.stdout)))

        assert ask("initialize", bool, protocolVersion=7)["result"]["protocolVersion"] == 1
        session = ask("session/new", bool, cwd=str(Path.cwd()), mcpServers=[])["result"]["sessionId"]
        prompt = [{"type": "text", "text": "Hi"}]
        ask("session/prompt", lambda each: "'ans'" in str(each), sessionId=session, prompt=prompt)
        assert [agent.stderr.readline(), agent.stderr.readline()] == ["noise\n"] * 2
        for pipe in (agent.stdout, agent.stderr, agent.stdin):
            pipe.close()
        assert agent.wait(30) == 0
    held.release.set()
    assert [each.text for each in only(Prompt | Reply, saved())] == ["Hi", "Half an ans"]


async def test_a_message_that_waits_when_the_editor_leaves_is_the_apps_draft(server):
    hanging = schema.McpServerStdio(name="slow", command="sleep", args=["60"], env=[])
    async with editor_here() as editor:
        await editor.new(servers=[hanging])
        turn = asyncio.create_task(editor.send("Not lost"))
        await until(lambda: editor.updates("available_commands"))
    await asyncio.gather(turn, return_exceptions=True)
    async with headless() as app:
        assert app.chat.draft.text == "Not lost"


@pytest.mark.slow
@pytest.mark.parametrize("ending", ["input", signal.SIGTERM, signal.SIGKILL])
async def test_the_editors_mcp_server_works_and_no_process_is_left(model, ending):
    env = [schema.EnvVariable(name="FROM_EDITOR", value="yes")]
    plain = schema.McpServerStdio(
        name="plain", command=sys.executable, args=[mcp_server.__file__, "plain", "stubborn"], env=env
    )
    model.will(calling(("plain__whoami", {}), shell("echo started; sleep 600")))
    async with editor_on_stdio("--permissions", "allow-all") as editor:
        await editor.new(servers=[plain])
        turn = asyncio.create_task(editor.send("Go"))
        await until(lambda: "```\\nstarted" in str(editor.thread()), editor.thread)
        assert "FROM_EDITOR" in str(editor.thread()[0]["content"])
        family = psutil.Process(editor.process.pid).children(recursive=True)
        editor.process.stdin.close() if ending == "input" else editor.process.send_signal(ending)
        await editor.process.wait()
        await until(lambda: all(map(is_gone, family)), lambda: family, 10)
    await asyncio.gather(turn, return_exceptions=True)
    assert only(Prompt, saved())[0].text == "Go"


@pytest.mark.slow
async def test_the_editors_remote_mcp_servers_belong_to_their_session(model):
    with subprocess.Popen([sys.executable, mcp_server.__file__, "http"], stdout=subprocess.PIPE, text=True) as served:
        try:
            root, key = (
                f"http://127.0.0.1:{int(served.stdout.readline())}",
                [{"name": "Authorization", "value": "Bearer sesame"}],
            )
            servers = [
                schema.HttpMcpServer(name="new", url=f"{root}/mcp", headers=key),
                schema.SseMcpServer(name="old", url=f"{root}/old", headers=key),
            ]
            async with editor_here() as editor:
                for given, tools in ((servers, {"new__add", "old__add"}), ((), set())):
                    await editor.new(servers=given)
                    await editor.send("Hi")
                    assert {each for each in model.offered() if each.endswith("__add")} == tools
        finally:
            served.kill()


@pytest.mark.slow
@pytest.mark.parametrize("flags", [(), ("--incognito",)])
async def test_sessions_on_a_local_model_outlast_each_other(small_model, flags):
    command = (*COMMAND[:-1], *flags, "--no-tools", "--max-tokens", "8", "acp", "--model", str(small_model))
    async with editor_on_stdio(command=command) as editor:
        first, second = await editor.new(), await editor.new()
        await asyncio.gather(editor.send("Hello", session=first), editor.send("Hello", session=second))
        assert all(each["status"] == "completed" for each in editor.calls)
        assert len(engines(editor.process.pid)) == (2 if flags else 1)
        await editor.agent.close_session(first)
        assert await editor.send("Name a colour.") in ("end_turn", "max_tokens")
        assert "Tuffy:" not in editor.last[0][1]
        assert len((await editor.agent.list_sessions()).sessions) == (0 if flags else 2)


@pytest.mark.slow
def test_without_an_editor_it_says_what_it_is_for():
    ran = subprocess.run(COMMAND, stdin=subprocess.DEVNULL, capture_output=True, text=True, check=False)
    assert (ran.returncode, ran.stdout, "editor's settings" in ran.stderr) == (2, "", True)


@pytest.fixture(scope="session")
def published_schema(tmp_path_factory):
    """The stable schema of version 1, from the protocol's TypeScript SDK."""
    folder, command = tmp_path_factory.mktemp("schema"), ["npm", "pack", "@agentclientprotocol/sdk@2.14.0"]
    if not shutil.which("npm") or subprocess.run(command, cwd=folder, capture_output=True, check=False).returncode:
        pytest.skip("npm cannot get the schema.")
    with tarfile.open(next(folder.glob("*.tgz"))) as package:
        return json.load(package.extractfile("package/schema/v1/schema.json"))


@pytest.mark.slow
async def test_every_message_fits_the_published_schema(published_schema, model):
    Path("stats.py").write_text(BUGGY)
    model.will(calling(edit("stats.py", " - 1", ""), shell("echo ok; touch made")), Answer("Done.", reasoning="Hm."))
    async with editor_on_stdio() as editor:
        await editor.new()
        editor.answers = ["Allow once", "Deny", "Undo it, and keep"]
        await editor.send("Go")
        await editor.pick("mode", "read-only")
        await editor.agent.list_sessions()
        await editor.load(editor.session)
        await editor.agent.resume_session(editor.session, str(Path.cwd()))
        await editor.send("/undo")
        await editor.agent.close_session(editor.session)
    definitions = published_schema["$defs"]
    names = {(each.get("x-method"), name.endswith("Response")): name for name, each in definitions.items()}
    assert len(editor.wire) > 30
    for message in editor.wire:
        is_response = "method" not in message
        name = names[editor.sent[message["id"]] if is_response else message["method"], is_response]
        body = message["result" if is_response else "params"]
        jsonschema.Draft202012Validator({"$defs": definitions, "$ref": f"#/$defs/{name}"}).validate(body)


@pytest.mark.slow
@pytest.mark.timeout(400)
async def test_smollm3_fixes_a_file(smollm3, configure):
    configure(f'[models.smol]\nmodel = "{smollm3}"\ncontext = 4096\ntemperature = 0\nthink = false')
    Path("stats.py").write_text(BUGGY)
    Path("check.py").write_text("from stats import mean\n\nassert mean([2, 4]) == 3\n")
    async with editor_on_stdio() as editor:
        await editor.new()
        editor.answers = ["Allow once"] * 8
        assert await editor.send("Fix the bug in stats.py; `python3 check.py` fails") == "end_turn"
        assert editor.said.endswith("Changed stats.py · python3 check.py passed")
        (*_, diff) = [each["content"][0] for each in editor.calls if each.get("kind") == "edit"]
        assert diff["newText"] == Path("stats.py").read_text()
        replies = [each for each in editor.last if isinstance(each, tuple) and "**Tuffy:**" not in each[1]]
        assert replies
        assert [each for each in await editor.load(editor.session) if each in replies] == replies
