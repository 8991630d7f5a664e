"""What a turn costs late in a long chat, against early in it: Tuffy's own CPU time, with a scripted server.

    python -m benchmarks.turn_cost [TURNS]

The window has 4,096 tokens, so the chat compacts every few turns. The words follow Zipf's law, as a language's do.
The short and the long chat each have a process and a home. They take turns, since the machine's speed drifts.
"""

import asyncio
import os
import random
import subprocess
import sys
import tempfile
import time
from contextlib import chdir
from itertools import accumulate
from pathlib import Path

from benchmarks.common import report
from tests.support.headless import headless
from tests.support.server import ChatServer, Say, preset, sealed_off
from tuffy_tui.app.chat import Submission

EARLY, MEASURED, LAP = 100, 100, 10
_DICE = random.Random(0)
_WORDS = ["".join(_DICE.choices("bdgklmnprstaeiou", k=6)) for _ in range(20_000)]
# The commonest hundred words of a language are left out of searches.
_WEIGHTS = list(accumulate(1 / (rank + 100) for rank in range(len(_WORDS))))


def sentences(count):
    return " ".join(" ".join(_DICE.choices(_WORDS, cum_weights=_WEIGHTS, k=10)) + "." for _ in range(count))


async def seconds_of_a_turn(app, server):
    server.will(Say([sentences(1) + " " for _ in range(6)]))
    started, before = time.process_time(), app.chat.last_result
    app.chat.submit(Submission(sentences(2)))
    while app.chat.last_result is before or app.chat.running:
        await asyncio.sleep(0.005)
    seconds = time.process_time() - started
    assert app.chat.last_result.outcome == "completed", app.chat.last_result
    for kept in (server.requests, server.headers, app.updates, app.events):
        kept.clear()
    return seconds


async def chat(server, turns):
    """Take that many turns. Then, for each line of input, print the CPU time of ten more."""
    async with headless() as app:
        for _ in range(turns):
            await seconds_of_a_turn(app, server)
        print(flush=True)
        for _ in sys.stdin:
            print(sum([await seconds_of_a_turn(app, server) for _ in range(LAP)]), flush=True)


def run_chat(turns):
    with (
        tempfile.TemporaryDirectory() as home,
        tempfile.TemporaryDirectory() as folder,
        chdir(folder),
        ChatServer() as server,
    ):
        os.environ.update(sealed_off(), TUFFY_HOME=home, HF_HUB_OFFLINE="1")
        Path(home, "config.toml").write_text(f'default_model = "m"\ntitles = false\n{preset("m", server)}')
        asyncio.run(chat(server, turns))


def main(turns=2000):
    command, pipe = [sys.executable, "-m", "benchmarks.turn_cost", "--chat"], subprocess.PIPE
    seconds = {
        subprocess.Popen([*command, str(at - MEASURED // 2)], stdin=pipe, stdout=pipe, text=True): 0.0
        for at in (EARLY, turns)
    }
    for child in seconds:
        child.stdout.readline()
    for _ in range(MEASURED // LAP):
        for child in seconds:
            print(file=child.stdin, flush=True)
            seconds[child] += float(child.stdout.readline())
    for child in seconds:
        child.communicate()
    early, late = (each / MEASURED for each in seconds.values())
    report(f"CPU for a turn, around turn {EARLY}", f"{early * 1000:.1f} ms")
    report(f"CPU for a turn, around turn {turns:,}", f"{late * 1000:.1f} ms, {late / early:.2f}x", "1.3x")


if __name__ == "__main__":
    run_chat(int(sys.argv[2])) if "--chat" in sys.argv else main(*map(int, sys.argv[1:]))
