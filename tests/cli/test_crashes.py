"""Bugs are planted in the real program, which then runs in a pty or behind pipes."""

import json
import os
import signal
import subprocess
import sys
import termios

import psutil
import pytest

from tests.support.server import Say
from tests.support.sessions import only, open_store, saved
from tests.support.terminal import TUFFY, Terminal
from tuffy_tui.core.crashes import report_bug
from tuffy_tui.core.entries import Reply
from tuffy_tui.core.paths import Paths

KEY = "a-key-of-the-users"
PLANTED = """
import asyncio, os, sys, threading
from pkgutil import resolve_name

def fail(*_, **__):
    held_in_a_local = os.environ["SOME_API_KEY"] + "-local"
    raise ZeroDivisionError(os.environ["SOME_API_KEY"])

def replace(name, by=fail):
    owner, _, attribute = name.rpartition(".")
    setattr(resolve_name(owner), attribute, by)

def at_a_click(act):
    replace("tuffy_tui.ui.screen.ChatScreen.on_mouse_down", lambda screen: act(screen))

{plant}
from tuffy_tui.cli.main import main
sys.exit(main())
"""
CLICK = "\x1b[<0;50;5M"
slow = pytest.mark.slow


def planted(plant, *arguments):
    return [sys.executable, "-c", PLANTED.format(plant=plant), *arguments]


@pytest.fixture(autouse=True)
def key(monkeypatch):
    monkeypatch.setenv("SOME_API_KEY", KEY)


def log():
    path = Paths.for_user().logs / "errors.log"
    return path.read_text() if path.exists() else ""


def assert_reported(output):
    assert "Tuffy hit a bug" in output
    assert str(Paths.for_user().logs / "errors.log") in output
    assert "ZeroDivisionError" in log()
    assert "Traceback" not in output
    assert KEY not in output + log()


def assert_restored(terminal):
    assert not terminal.is_raw
    for mode in (b"1049", b"1003", b"2004"):  # The alternate screen, the mouse and paste brackets.
        assert terminal.output.rfind(b"\x1b[?" + mode + b"l") >= terminal.output.rfind(b"\x1b[?" + mode + b"h")


def be_in_mid_reply(terminal, server):
    server.will(Say("Half an ans", hold=True))
    terminal.wait_for("compacts at")
    terminal.send("Question")
    terminal.wait_for("Half an ans")
    terminal.type("unsent")
    terminal.wait_for("unsent")


def assert_all_kept():
    session = saved()
    assert only(Reply, session)[0].text == "Half an ans"
    with open_store() as store:
        (chat,) = store.sessions(1)
        assert [draft.text for draft in store.drafts(chat.id)] == ["unsent"]
    return chat.id


@pytest.mark.parametrize(
    "act",
    [
        pytest.param("fail()", id="handler"),
        pytest.param("screen.set_timer(0.01, fail)", id="timer", marks=slow),
        pytest.param(
            "(setattr(screen.transcript, 'render_line', fail), screen.transcript.refresh())", id="render", marks=slow
        ),
        pytest.param("(setattr(screen.chat.draft, 'set', fail), screen.app.exit())", id="closing"),
        pytest.param("(setattr(screen.app, 'on_event', fail))", id="app", marks=slow),
        pytest.param("replace('tuffy_tui.ui.textual_patches.PasteFilter.filter')", id="input thread", marks=slow),
    ],
)
def test_a_bug_restores_the_terminal_keeps_everything_and_names_the_log(server, act):
    with Terminal(planted(f"at_a_click(lambda screen: {act})")) as terminal:
        be_in_mid_reply(terminal, server)
        terminal.wait_until(lambda: terminal.process.poll() is not None or terminal.type(CLICK))
        assert terminal.wait_for_exit() == 1
        assert_restored(terminal)
        assert_reported(output := terminal.output.decode())
    assert f"tuffy --resume {assert_all_kept()}" in output


@pytest.mark.parametrize(
    "plant",
    [
        pytest.param("replace('tuffy_tui.app.services.Services.read_settings')", marks=slow),
        pytest.param("replace('textual.css.stylesheet.Stylesheet.read_all')", marks=slow),
        pytest.param("replace('tuffy_tui.ui.screen.ChatScreen.__init__')", marks=slow),
        "replace('tuffy_tui.ui.screen.ChatScreen.compose')",
        pytest.param("replace('tuffy_tui.ui.screen.ChatScreen.fill_in')", marks=slow),
    ],
)
def test_so_does_one_at_the_start(plant):
    with Terminal(planted(plant)) as terminal:
        assert terminal.wait_for_exit() == 1
        assert_restored(terminal)
        assert_reported(terminal.output.decode())


@slow
def test_a_draft_from_before_any_chat_opened_is_printed():
    plant = "replace('tuffy_tui.app.chats.ChatManager.start', lambda *_: None); at_a_click(fail)"
    with Terminal(planted(plant)) as terminal:
        terminal.wait_for("❯")
        terminal.type("early words")
        terminal.wait_for("early words")
        terminal.type(CLICK)
        terminal.wait_for_exit()
        assert b"You had typed:\r\nearly words" in terminal.output


@slow
@pytest.mark.parametrize("act", ["asyncio.get_running_loop().call_soon(fail)", "threading.Thread(target=fail).start()"])
def test_a_bug_beside_the_app_is_logged_and_the_app_goes_on(server, act):
    with Terminal(planted(f"at_a_click(lambda screen: {act})")) as terminal:
        terminal.wait_for("compacts at")
        terminal.type(CLICK)
        terminal.wait_until(lambda: "ZeroDivisionError" in log())
        terminal.type("\x11")
        assert terminal.wait_for_exit() == 0


def test_a_bug_in_a_sub_command():
    command = planted("replace('tuffy_tui.cli.sessions.commands.list_sessions')", "sessions", "list")
    run = subprocess.run(command, capture_output=True, text=True, check=False)
    assert (run.returncode, run.stdout) == (1, "")
    assert_reported(run.stderr)


def test_a_bug_in_a_script_still_ends_its_events_with_a_result(server):
    command = planted("replace('tuffy_tui.cli.headless.aclosing')", "-p", "Hello", "--json")
    run = subprocess.run(command, input="", capture_output=True, text=True, check=False)
    assert_reported(run.stderr)
    result = json.loads(run.stdout.splitlines()[-1])
    assert (run.returncode, result["type"], result["outcome"]) == (1, "result", "failed")


def test_a_terminal_that_is_closed_in_mid_reply_loses_nothing(server):
    with Terminal(TUFFY) as terminal:
        be_in_mid_reply(terminal, server)
        terminal.hang_up()
        assert terminal.process.wait(60) == 0
    assert_all_kept()
    assert log() == ""


def test_stray_signals_and_bytes_that_are_not_utf_8_do_no_harm(server):
    def continued():
        drawn = terminal.output.count(b"\x1b[?1049h")
        terminal.process.send_signal(signal.SIGCONT)
        terminal.wait_until(lambda: b"compacts at" in b"".join(terminal.output.split(b"\x1b[?1049h")[drawn + 1 :]))
        assert terminal.is_raw

    with Terminal(TUFFY) as terminal:
        be_in_mid_reply(terminal, server)
        app, cooked = psutil.Process(terminal.process.pid), termios.tcgetattr(terminal.master)
        cooked[3] |= termios.ICANON
        app.send_signal(signal.SIGCONT)
        for stop in (signal.SIGTSTP, signal.SIGSTOP):
            app.send_signal(stop)
            terminal.wait_until(lambda: app.status() == psutil.STATUS_STOPPED)
            if stop == signal.SIGSTOP:
                termios.tcsetattr(terminal.master, termios.TCSANOW, cooked)  # As a shell would.
            continued()
        os.write(terminal.master, b"\xe9!")
        terminal.wait_for("unsent\ufffd!")
        terminal.type("\x11")
        assert terminal.wait_for_exit() == 0
        assert_restored(terminal)


def test_being_continued_on_the_way_to_a_stop_leaves_it_running(server):
    with Terminal(TUFFY) as terminal:
        be_in_mid_reply(terminal, server)
        terminal.process.send_signal(signal.SIGTSTP)
        terminal.wait_until(lambda: b"\x1b[?2004l" in terminal.output)  # The first step in giving the terminal back.
        terminal.process.send_signal(signal.SIGCONT)
        terminal.wait_until(lambda: b"compacts at" in terminal.output.partition(b"\x1b[?1049l")[2], 20)
        terminal.type("\x11")
        assert terminal.wait_for_exit() == 0
        assert_restored(terminal)


def test_the_log_hides_keys_stays_small_and_owns_up_if_it_cannot_be_written(tmp_path):
    paths = Paths.for_user()
    report_bug(ValueError("x" * 2**20), paths)
    report_bug(ValueError(f"b'Bearer abcdefgh123' sk-{'a' * 30} {KEY}"), paths)
    assert log().endswith("ValueError: b'Bearer [a key]' [a key] [SOME_API_KEY]\n\n")
    assert len(log()) < 200
    (tmp_path / "file").touch()
    assert "could not be written" in report_bug(ValueError(), paths._replace(cache=tmp_path / "file")).remedy
