"""With a real model: how much of each turn is read again, and how soon Esc takes effect."""

import sys
import time
from contextlib import closing
from itertools import pairwise

import psutil

from benchmarks.common import pass_time, report, time_until, tuffy
from tests.support.models import SMALL, STARTER, real_model
from tests.support.sessions import engines
from tuffy_tui.core.entries import Reply
from tuffy_tui.store.store import Store

QUESTIONS = ("Name a colour.", "Write a Python function that adds.", "Say 你好 back.", "List three rivers.", "Thanks!")
TRIES = 5


def reuse(terminal):
    for number, question in enumerate(QUESTIONS, 1):
        terminal.send(question)
        terminal.wait_for(f"/{number} succeeded", 300)
    with closing(Store(terminal.home / "data" / "sessions.db")) as store:
        entries = store.load(store.sessions()[0].id).entries
    usages = [entry.body.usage for entry in entries if isinstance(entry.body, Reply)]
    again = [last.input_tokens + last.output_tokens - this.cached_tokens for last, this in pairwise(usages)]
    # Below zero, the start of the next message had been read ahead too.
    report("tokens read again, turns 2 to 5", str([max(0, count) for count in again]), "0")


def escape(terminal, message, state):
    """Seconds from the key to the word on the screen, and to the last time that the engine was seen running."""
    terminal.type(f"\x1b[200~{message}\x1b[201~")
    pass_time(terminal, 0.5)
    terminal.type("\r")
    time_until(terminal, state)
    pass_time(terminal, 0.5)
    (engine,) = engines(terminal.process.pid, terminal.home)
    start, pressed = len(terminal.output), time.monotonic()
    terminal.type("\x1b")
    shown, ran = None, pressed
    while time.monotonic() < pressed + 1.5:
        terminal.read(0.004)
        if engine.status() == psutil.STATUS_RUNNING:
            ran = time.monotonic()
        if shown is None and b"Stopped" in terminal.output[start:]:
            shown = time.monotonic()
    assert shown, terminal.screen
    terminal.type("\x0e")  # A new chat, so that an earlier "Stopped" cannot be mistaken for this one.
    terminal.wait_for("lists the commands")
    return shown - pressed, ran - pressed


def main(which="starter"):
    model = real_model({"starter": STARTER, "small": SMALL}[which])
    print(model.name)
    config = "[speed]\nbackground = false\nsnapshot_gb = 0"  # Or the work of a pause would follow each Esc.
    with tuffy("--model", model, "--temperature", 0, "--max-tokens", 120, config=config) as terminal:
        terminal.wait_for("compacts at")
        reuse(terminal)
        terminal.type("\x0e")
        for doing, state, message in (
            ("reading", "Reading", "Text {}. " + "The river runs past the old mill and on to the sea. " * 200),
            ("writing", "Writing", "Write story {}, a long one, about a lighthouse."),
        ):
            tries = [escape(terminal, message.format(number), state) for number in range(TRIES)]
            screen, engine = (1000 * max(column) for column in zip(*tries, strict=True))
            report(f"Esc while {doing}, worst of {TRIES}", f"screen {screen:.0f} ms, engine {engine:.0f} ms", "200 ms")


if __name__ == "__main__":
    main(*sys.argv[1:])
