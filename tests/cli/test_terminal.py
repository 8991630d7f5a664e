"""The real app in a real pty."""

import asyncio
import base64
import re
import signal
import sqlite3
from contextlib import closing

import pytest

from tests.support.server import Say
from tests.support.sessions import engines, is_gone, only, saved, until
from tests.support.terminal import TUFFY, Terminal
from tuffy_tui.core.attachments import split
from tuffy_tui.core.entries import Reply
from tuffy_tui.core.paths import Paths


def pending():
    with closing(sqlite3.connect(Paths.for_user().store)) as db:
        return "".join(text or "" for (text,) in db.execute("SELECT json_extract(body, '$.text') FROM pending"))


def test_a_real_chat_survives_kill_9_and_leaves_no_process(small_model):
    with Terminal([*TUFFY, "--model", str(small_model), "--no-tools", "--temperature", "0"]) as terminal:
        terminal.wait_for("compacts at")
        terminal.send("What is the capital of France?")
        terminal.wait_for("1/1 succeeded")
        assert "Paris" in terminal.screen
        terminal.send("Write a very long story about a lighthouse keeper.")
        terminal.wait_until(lambda: "1 turn" in terminal.screen and len(pending()) > 10)
        (engine,) = engines(terminal.process.pid)
        written = pending()
        terminal.process.kill()
        terminal.wait_for_exit()
    asyncio.run(until(lambda: is_gone(engine)))
    with Terminal([*TUFFY, "--continue"]) as terminal:
        terminal.wait_for("closed before this reply was finished")
        assert "lighthouse keeper." in terminal.screen
    assert only(Reply, saved())[-1].text.startswith(written)


@pytest.mark.parametrize("ending", ["\x11", "/quit\r", signal.SIGTERM, signal.SIGHUP])
def test_however_it_ends_the_terminal_is_restored_and_the_reply_kept(server, ending):
    server.will(Say("Half an ans", hold=True))
    with Terminal(TUFFY) as terminal:
        terminal.wait_for("compacts at")
        terminal.send("Question")
        terminal.wait_for("Half an ans")
        terminal.type(ending) if isinstance(ending, str) else terminal.process.send_signal(ending)
        assert (terminal.wait_for_exit(), terminal.is_raw) == (0, False)
        for mode in (b"1049", b"1003", b"2004"):  # The alternate screen, the mouse and paste brackets.
            assert terminal.output.rindex(b"\x1b[?" + mode + b"l") > terminal.output.rindex(b"\x1b[?" + mode + b"h")
        assert b"tuffy --resume" in terminal.output
    assert only(Reply, saved())[0].text == "Half an ans"


@pytest.mark.parametrize("frame", ["{}", "\x1b[200~{}\x1b[201~"])
def test_hundreds_of_pasted_lines_arrive_whole_and_unsent(server, frame):
    lines = [f"\tline {number}" for number in range(300)]
    with Terminal(TUFFY) as terminal:
        terminal.wait_for("compacts at")
        terminal.type(frame.format("Look:\r" + "\r".join(lines) + "\r"))
        terminal.wait_for("Pasted text")
        assert server.requests == []
        terminal.type("\x1b[F")  # The End key, so that what follows is no part of the paste.
        terminal.send("¿")
        terminal.wait_for("Fine.")
    pastes, typed = split(server.sent()[-1])
    assert "".join(paste.text for paste in pastes) + typed == "\n".join(["Look:", *lines, "¿"])


def test_a_paste_with_colour_codes_keeps_its_order(server):
    with Terminal(TUFFY) as terminal:
        terminal.wait_for("compacts at")
        terminal.type("\x1b[200~ok\r\x1b[31mFAILED\x1b[0m a\rdone\x1b[201~")
        terminal.send("!")
        terminal.wait_for("Fine.")
    assert server.sent()[-1] == "ok\nFAILED a\ndone!"


def test_a_lone_escape_stops_a_reply_and_an_arrow_key_does_not(server):
    server.will(Say("Half an ans", hold=True))
    with Terminal(TUFFY) as terminal:
        terminal.wait_for("compacts at")
        terminal.send("Question")
        terminal.wait_for("Half an ans")
        terminal.type("\x1b[A")
        terminal.wait_until(lambda: terminal.screen.count("❯ Question") == 2)
        assert "Stopped" not in terminal.screen
        terminal.type("\x1b")
        terminal.wait_for("Stopped")


def test_a_copy_goes_out_as_osc_52_and_no_color_means_none(server):
    server.will("```py\nimport 北京\n```")
    with Terminal(TUFFY, NO_COLOR="1") as terminal:
        terminal.wait_for("compacts at")
        terminal.send("Code")
        terminal.wait_for("1/1 succeeded")
        terminal.send("/copy code")
        terminal.wait_until(lambda: b"\x1b]52;c;" + base64.b64encode("import 北京".encode()) in terminal.output)
        assert all(len(set(rgb)) == 1 for rgb in re.findall(rb"[34]8;2;(\d+);(\d+);(\d+)", bytes(terminal.output)))
