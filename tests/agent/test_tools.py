"""The loop: calls, approvals, steering, limits and the report."""

import asyncio
import json
import subprocess
from pathlib import Path

import pytest

from tests.support.agents import calling, edit, read, shell, write
from tests.support.remote import kinds
from tests.support.server import preset
from tests.support.services import Answer, Fail, fake
from tests.support.sessions import events_of, only, result_of
from tests.support.terminal import TUFFY, tuffy
from tuffy_tui import AgentSession, Denial, Progress, ToolCalled, ToolFinished, ToolOutput
from tuffy_tui.core.messages import ToolSpec
from tuffy_tui.tools.base import Output, Tool


class Approver:
    def __init__(self, *answers):
        self.answers, self.asked = list(answers), []

    async def __call__(self, approval):
        self.asked.append(approval)
        return self.answers.pop(0)


async def test_a_task_reads_edits_runs_and_reports(model):
    Path("a.py").write_text("print(1)\n")
    model.will(
        calling(read("a.py"), read("b.py")), calling(edit("a.py", "1", "2"), shell("python3 a.py")), "It prints 2."
    )
    async with await AgentSession.open(approve=(approver := Approver("once", True))) as session:
        events = await events_of(session, "Make it print 2")
    result = events[-1]
    assert [(each.kind, each.preview.count("+print(2)")) for each in approver.asked] == [("write", 1), ("shell", 0)]
    assert "calling" in {each.stage for each in only(Progress, events)}
    assert [each.id for each in only(ToolCalled, events)] == [each.id for each in only(ToolFinished, events)]
    assert ("".join(each.text for each in only(ToolOutput, events)), model.results()[-1].strip()) == ("2\n", "2")
    assert (result.outcome, result.summary, result.requests, result.longest_tool_streak) == (
        "completed",
        "It prints 2.",
        3,
        2,
    )
    assert (result.modified_files, result.commands) == (("a.py",), ("python3 a.py",))
    assert ["b.py" in warning for warning in result.warnings] == [True]
    assert 0 < result.tool_seconds + result.model_seconds <= result.seconds


async def test_a_denial_changes_nothing_and_its_reason_reaches_the_model(model):
    model.will(calling(write("a", "1"), shell("ls")), calling(write("b", "2")), calling(write("c", "3")))
    async with await AgentSession.open(approve=Approver(Denial("Use tabs"), False, "nonsense")) as session:
        result = await result_of(session, "Write")
    assert (list(Path().iterdir()), result.modified_files) == ([], ())
    assert ["Use tabs" in each for each in model.results()] == [True, False, False, False]
    assert "not run" in model.results()[1]


async def test_a_grant_lasts_for_its_session_or_its_project_and_no_further(model, tmp_path):
    async def asks(*answers, **options):
        Path("a").unlink(missing_ok=True)
        model.will(calling(write("a", "1")), calling(write("a", "2")))
        async with await AgentSession.open(approve=(approver := Approver(*answers)), **options) as session:
            await result_of(session, "Write")
        return len(approver.asked), session.id

    asked, earlier = await asks("session")
    assert (asked, (await asks("once", "project", resume=earlier))[0], (await asks())[0]) == (1, 2, 0)
    (tmp_path / "other").mkdir()
    assert (await asks(False, False, folder=tmp_path / "other"))[0] == 2


@pytest.mark.parametrize(
    ("mode", "files"), [("ask", []), ("read-only", []), ("auto-edit", ["edited"]), ("allow-all", ["edited", "touched"])]
)
def test_without_the_ui_what_would_ask_is_denied(model, mode, files):
    model.will(calling(write("edited", "x"), shell("touch touched"), text="Let me."), "Done.")
    status, out, err = tuffy("--permissions", mode, "-p", "Work")
    assert (status, out, sorted(path.name for path in Path().iterdir())) == (0, "Done.\n", files)
    assert ("· run touch touched" in err, err.count("✕")) == (True, 2 - len(files))


def test_calls_and_limits_are_in_the_json(model):
    model.will(*[calling(("get_time", {}))] * 2)
    status, out, _ = tuffy("-p", "Work", "--json", "--max-turns", 1)
    call, finished, result = map(json.loads, out.splitlines())
    assert (" ".join(call), " ".join(finished)) == (
        "type id name arguments is_automatic",
        "type id name text error outcome seconds",
    )
    assert (status, result["stop_reason"], result["limit"], result["count"]) == (3, "max_turns", 1, 1)


async def test_no_key_is_in_a_commands_environment(model, configure, monkeypatch):
    for name in ("WORK_KEY", "GROQ_API_KEY"):
        monkeypatch.setenv(name, "sk-secret")
    configure(preset("agent", model, model="thinker"), preset("work", model, api_key_env="WORK_KEY"))
    model.will(calling(shell("env")))
    async with await AgentSession.open(permissions="allow-all") as session:
        await result_of(session, "Look")
    assert ("PATH=" in model.results()[0], "sk-secret" in model.results()[0]) == (True, False)


async def test_bad_arguments_are_explained_and_long_output_is_cut_and_can_be_paged(model):
    model.window = 4096
    model.will(calling(("read_file", {"file": "a"}), shell("seq 9000")))
    async with await AgentSession.open(permissions="allow-all") as session:
        await result_of(session, "Count")
    bad, long = model.results()
    assert ("invalid_arguments" in bad, "path" in bad) == (True, True)
    assert (len(long) < 3200, "read_file" in long, long.rstrip().endswith("9000")) == (True, True, True)


async def test_a_message_in_mid_turn_steers_the_next_step(model):
    model.will(calling(shell("echo one"), write("never", "x")), "Changed course.")
    async with await AgentSession.open(permissions="allow-all") as session:
        assert not session.steer("Too early")
        async for event in session.send("Work"):
            if isinstance(event, ToolCalled) and event.name == "run_shell":
                assert session.steer("Stop writing")
        assert (event.text, event.unsent, Path("never").exists()) == ("Changed course.", (), False)
        assert (model.heard()[-1], "not run" in model.results()[1]) == (("user", "Stop writing"), True)
        model.will(Answer("A slow answer.", per_second=50))
        late = await result_of(session, "Talk", lambda event: hasattr(event, "text") and not session.steer("Late"))
    assert set(late.unsent) == {"Late"}


@pytest.mark.parametrize(
    ("steps", "limits", "ending"),
    [
        (2, (3, 3), ("completed", "end", None, None)),  # Completion comes before the turn limit,
        (3, (3, 3), ("limit", "max_tool_rounds", 3, 3)),  # and the tool-loop limit before both.
        (3, (2, 5), ("limit", "max_turns", 2, 2)),
    ],
)
async def test_the_outcome_is_decided_in_order(model, steps, limits, ending):
    model.set(f"max_turns = {limits[0]}", f"max_tool_rounds = {limits[1]}")
    model.will(*(calling(shell(f"echo {number}")) for number in range(steps)))
    async with await AgentSession.open() as session:
        result = await result_of(session, "Work")
        assert (await result_of(session, "continue")).outcome == "completed"
    assert (result.outcome, result.stop_reason, result.limit, result.count) == ending


async def test_the_same_call_with_the_same_result_pauses_but_progress_does_not(model):
    async with await AgentSession.open(permissions="allow-all") as session:
        model.will(*[calling(shell("echo x >> log; wc -l < log"))] * 4, "Counted.")
        model.will(
            *(step for n in range(4) for step in (calling(shell("false")), calling(write("a", str(n))))), "Tried."
        )
        model.will(*[calling(read("absent")), calling(read("gone"))] * 3)
        assert [(await result_of(session, "Work")).text for _ in range(2)] == ["Counted.", "Tried."]
        stuck = await result_of(session, "Loop")
    assert (stuck.outcome, stuck.stop_reason, stuck.count) == ("limit", "repeating", 3)
    assert "same result" in model.results()[-1]


async def test_a_stopped_command_and_recent_errors_are_explained_on_the_next_turn(model):
    model.will(calling(read("absent"), shell("echo started; sleep 60"), shell("touch never")))
    async with await AgentSession.open(permissions="allow-all") as session:
        stopped = await result_of(session, "Work", lambda event: isinstance(event, ToolOutput))
        await result_of(session, "What happened?")
        await result_of(session, "Thanks")
    _, running, waiting = model.results()
    assert (stopped.outcome, "started" in running, "before this call was run" in waiting) == ("interrupted", True, True)
    note, thanks = kinds(model.heard(), "user")[1:]
    assert ("the user stopped it" in note, "read_file:" in note, thanks, Path("never").exists()) == (
        True,
        True,
        "Thanks",
        False,
    )


def test_after_a_kill_in_mid_call_the_next_request_is_valid(model):
    model.will(calling(shell("kill -9 $TUFFY_TEST_PID; sleep 60")))
    script = 'export TUFFY_TEST_PID=$$; exec "$@"'
    killed = subprocess.run(
        ["sh", "-c", script, "sh", *TUFFY, "--permissions", "allow-all", "-p", "Work"], input=b"", check=False
    )
    assert (killed.returncode, tuffy("--continue", "-p", "Well?")[0]) == (-9, 0)
    assert ("interrupted" in model.results()[0], "the app was closed" in model.heard()[-1][1]) == (True, True)


async def test_a_failed_request_after_a_call_is_retried_without_running_it_again(model):
    model.set("max_retries = 0")
    model.will(calling(shell("echo x >> log")), Fail("server"), "Done.")
    async with await AgentSession.open(permissions="allow-all") as session:
        assert (await result_of(session, "Work")).outcome == "failed"
        assert [event async for event in session.retry()][-1].text == "Done."
    assert Path("log").read_text() == "x\n"


@pytest.mark.parametrize("name", ["openai-chat", "openai-responses", "anthropic", "gemini", "ollama"])
async def test_hello_takes_under_5_kb_on_the_wire(configure, name):
    with fake(name, key=None) as service:
        configure(preset("agent", service, provider=name, model="thinker"))
        async with await AgentSession.open() as session:
            await result_of(session, "hello")
    assert (len(json.dumps(service.requests[0])) < 5000, "system_stats" in str(service.requests), service.refusals) == (
        True,
        True,
        [],
    )


async def test_tools_can_be_off_and_need_room(model):
    model.set("[tools]", 'disabled = ["run_*", "fetch_url"]')
    offered = []
    for options in ({}, {"tools": False}, {"context": 1024}):
        model.will(calling(shell("echo x")))
        async with await AgentSession.open(**options) as session:
            await result_of(session, "Hi")
        offered.append(len(model.offered()))
        assert "no such tool" in str(model.heard())
    assert offered == [10, 0, 0]


async def test_many_tools_in_a_small_window_are_indexed_and_loaded_on_demand(model):
    async def run(arguments, job):
        return Output("It ran.")

    schema = json.dumps({"type": "object", "properties": {"text": {"type": "string", "description": "Words. " * 40}}})
    many = {
        f"srv__t{n}": Tool(ToolSpec(f"srv__t{n}", f"Does job {n}." + " Zebras." * (n == 40), schema), run)
        for n in range(80)
    }
    model.window = 4096
    model.will(calling(("load_tools", {"names": "zebras"})), calling(("srv__t40", {})), "Done.")
    async with await AgentSession.open() as session:
        session.toolset.built_in.tools |= many
        await result_of(session, "Work")
        assert (await session.measure()).context.tools < 4096 * 0.4
    first = [tool["function"] for tool in model.requests[0]["tools"]]
    assert (first[0]["name"], first[-1]["name"], "srv__t79" in first[-1]["description"]) == (
        "read_file",
        "load_tools",
        True,
    )
    assert ([name for name in model.offered() if "__" in name], model.results()[-1]) == (["srv__t40"], "It ran.")


async def test_what_did_not_happen_is_not_reported_as_if_it_had(model):
    async def stop(_):
        session.cancel()
        await asyncio.Event().wait()

    Path("file").touch()
    model.will(
        calling(write("file/below", "x"), *[("get_time", {"timezone": "Nowhere"})] * 3), calling(shell("touch x"))
    )
    async with await AgentSession.open(permissions="auto-edit", approve=stop) as session:
        result = await result_of(session, "Work")
        await result_of(session, "Well?")
    assert (result.outcome, result.modified_files, result.commands) == ("interrupted", (), ())
    assert "before this call was run" in model.results()[-1]
