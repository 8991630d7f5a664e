import asyncio
import sys
from pathlib import Path

import psutil
import pytest

from tests.support.jobs import Bench
from tuffy_tui.tools.base import Access, ToolError
from tuffy_tui.tools.shell.capture import Capture
from tuffy_tui.tools.shell.run import run_python, run_shell

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="Only Linux can adopt a daemon.")


async def shell(command, bench=None, **settings):
    return await run_shell({"command": command}, (bench or Bench(**settings)).job)


async def until(condition):
    while not condition():
        await asyncio.sleep(0.01)


async def until_gone(*pids):
    await until(lambda: not any(psutil.pid_exists(int(pid)) for pid in pids))


async def test_output_is_merged_in_order_and_plain():
    bench = Bench()
    command = r"pwd; echo oops >&2; printf '\033[31mred\033[0m\n10%%\r100%%\r\n'"
    output = await shell(command, bench)
    assert (output.text, output.outcome, output.error) == (f"{Path.cwd()}\noops\nred\n100%", "exit 0", "")
    assert bench.asked == [Access("shell", command)]
    assert "".join(bench.shown) == f"{Path.cwd()}\noops\nred\n10%\r100%\r\n"


@pytest.mark.parametrize(
    ("tool", "arguments"), [(run_shell, {"command": ">x"}), (run_python, {"code": "open('x','w')"})]
)
async def test_nothing_runs_unless_permitted(tool, arguments):
    with pytest.raises(ToolError):
        await tool(arguments, Bench(allows=lambda access: False).job)
    assert not Path("x").exists()


@pytest.mark.parametrize(
    ("command", "outcome", "text"),
    [
        ("echo no; exit 3", "exit 3", "no\n[Exit status 3.]"),
        ("kill -TERM $$", "SIGTERM", "[Killed by SIGTERM.]"),
        ("echo \0", "exit 126", "could not start"),
        (": " + "x" * 3_000_000, "exit 126", "could not start"),
    ],
    ids=["status", "signal", "null", "too long"],
)
async def test_a_failure_is_stated(command, outcome, text):
    output = await shell(command)
    assert (output.outcome, output.error) == (outcome, "exit_status") and text in output.text


async def test_there_is_no_input_and_no_terminal():
    output = await shell("cat; read x || echo ended; (: </dev/tty) 2>/dev/null || echo none; yes | head -1")
    assert output.text == "ended\nnone\ny"


async def test_keys_are_kept_out_and_pagers_are_off(monkeypatch):
    for name in ("WORK_KEY", "PLAIN", "GIT_PAGER"):
        monkeypatch.setenv(name, "set")
    assert (await shell('echo "$WORK_KEY,$PLAIN,$GIT_PAGER"', secrets=["WORK_KEY"])).text == ",set,cat"


async def test_a_background_child_neither_holds_the_tool_nor_stalls():
    command = "(until [ -e go ]; do sleep 0.02; done; seq 100000 && touch done) & echo started"
    assert (await shell(command)).text == "started"
    Path("go").touch()
    await until(Path("done").exists)


async def test_a_timeout_ends_the_whole_group():
    output = await shell("trap '' TERM; sleep 600 & echo $$ $!; wait", shell_timeout=1.5)
    assert output.error == "timeout" and "Timed out after 1.5 s" in output.text
    await until_gone(*output.text.split()[:2])


async def test_output_is_live_and_a_cancel_ends_the_whole_group():
    bench = Bench()
    task = asyncio.create_task(shell("sleep 600 & echo $$ $!; wait", bench))
    await until(lambda: bench.shown)
    task.cancel()
    with pytest.raises(asyncio.CancelledError):
        await task
    await until_gone(*bench.shown[0].split())


async def test_an_endless_flood_leaves_the_loop_free():
    bench = Bench()
    task = asyncio.create_task(shell("yes", bench))
    await until(lambda: len(bench.shown) > 3)
    task.cancel()
    with pytest.raises(asyncio.CancelledError):
        await task
    assert max(map(len, bench.shown)) <= 16_000


async def test_a_flood_keeps_its_start_and_end():
    text = (await shell("seq 500000")).text
    assert text.startswith("1\n2\n") and text.endswith("\n500000") and "characters left out" in text
    assert len(text) < 201_000


@on_linux
async def test_nothing_outlives_a_killed_tuffy():
    code = (
        "import asyncio; from tests.support.jobs import Bench; from tuffy_tui.tools.shell.run import run_shell\n"
        "command = 'sleep 600 & echo -n $! \"\"; setsid sleep 600 & echo $!'\n"
        "print(asyncio.run(run_shell({'command': command}, Bench().job)).text, flush=True); input()"
    )
    pipes = {"stdin": asyncio.subprocess.PIPE, "stdout": asyncio.subprocess.PIPE}
    tuffy = await asyncio.create_subprocess_exec(sys.executable, "-c", code, cwd=Path(__file__).parents[2], **pipes)
    pids = (await tuffy.stdout.readline()).split()
    assert [psutil.pid_exists(int(pid)) for pid in pids] == [True, True]
    tuffy.kill()
    await tuffy.wait()
    await until_gone(*pids)


async def test_python_imports_from_the_workspace_and_shows_errors():
    Path("mine.py").write_text("word = 'héllo'")
    bench, code = Bench(), "import mine; print(mine.word); 1 / 0"
    output = await run_python({"code": code}, bench.job)
    assert output.text.startswith("héllo\nTraceback") and output.outcome == "exit 1"
    assert bench.asked == [Access("python", code)]


async def test_python_is_the_projects_own_if_it_has_one(monkeypatch):
    monkeypatch.setenv("PATH", str(Path.cwd()))
    ask = {"code": "import sys; print(sys.executable)"}
    assert (await run_python(ask, Bench().job)).text == sys.executable
    Path(".venv/bin").mkdir(parents=True)
    Path(".venv/bin/python").symlink_to(sys.executable)
    assert (await run_python(ask, Bench().job)).text == str(Path.cwd() / ".venv/bin/python")


@pytest.mark.parametrize("size", [1, 2, 3, 7, 100])
def test_any_chunking_gives_the_same_text(size):
    data = "é\x1b[1;31m北\x1b]0;title\x07😀\x1b]8;;link\x1b\\\x1b(B\x07!".encode() + b"\xff\x1b[3"
    capture = Capture(100)
    shown = [capture.feed(data[at : at + size]) for at in range(0, len(data), size)]
    assert "".join(shown) + capture.feed(b"", is_last=True) == capture.text() == "é北😀!\ufffd"
