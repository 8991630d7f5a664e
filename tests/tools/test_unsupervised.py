"""How commands run on Windows. The code uses nothing of that system, so it is tested on any."""

import asyncio
import os
import sys
from pathlib import Path

import psutil
import pytest

from tests.support.sessions import is_gone, until
from tuffy_tui.core.errors import TuffyError
from tuffy_tui.tools.shell.capture import Capture
from tuffy_tui.tools.shell.run import git_bash
from tuffy_tui.tools.shell.windows import run

WITH_A_CHILD = "import subprocess, sys; child = subprocess.Popen([sys.executable, '-c', 'import time; time.sleep(99)'])"


async def python(code, timeout=60, show=lambda _: None, program=sys.executable):
    capture = Capture(1000)
    launch = [program, "-uc", code], Path.cwd(), dict(os.environ)
    return await run(*launch, timeout, lambda data: show(capture.feed(data))), capture.text()


async def test_it_gives_the_status_and_both_streams_and_has_no_input():
    code = "import sys; print('out', repr(sys.stdin.read())); print('err', file=sys.stderr); sys.exit(3)"
    assert await python(code) == (3, "out ''\nerr")


async def test_the_end_of_a_flood_arrives():
    status, text = await python("print('x' * 5_000_000); print('end')")
    assert (status, text[-5:]) == (0, "x\nend")


async def test_time_runs_out_and_a_missing_program_is_explained():
    assert (await python("while True: print('y')", timeout=0.2))[0] is None
    status, text = await python("", program="no-such-program")
    assert (status, text.startswith("The command could not start")) == (126, True)


async def test_a_cancel_ends_its_children_too():
    shown = []
    running = asyncio.create_task(python(f"{WITH_A_CHILD}; print(child.pid); child.wait()", show=shown.append))
    await until(lambda: shown)
    child = psutil.Process(int(shown[0]))
    running.cancel()
    await until(lambda: running.cancelled() and is_gone(child))


async def test_a_job_left_in_the_background_does_not_hold_it_up():
    status, text = await python(f"{WITH_A_CHILD}; print(child.pid)")
    psutil.Process(int(text)).kill()
    assert status == 0


def test_the_shell_is_the_one_beside_git(tmp_path, monkeypatch):
    for name in ("Git/cmd/git.exe", "Git/bin/bash.exe", "System32/bash.exe"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    monkeypatch.setenv("PATH", str(tmp_path / "System32"))
    with pytest.raises(TuffyError, match="Git for Windows"):
        git_bash()
    monkeypatch.setenv("PATH", os.pathsep.join([str(tmp_path / "System32"), str(tmp_path / "Git" / "cmd")]))
    assert git_bash() == str(tmp_path / "Git" / "bin" / "bash.exe")
