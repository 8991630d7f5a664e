import random
import signal
import subprocess
import sys
import time
from collections import Counter
from contextlib import ExitStack
from pathlib import Path

import pytest

from tests.store import writer
from tests.store.sample import ENTRIES
from tests.store.support import assert_sound, sample, sql
from tuffy_tui.core.entries import Prompt, Reply

WINDOWS = 4


def run_and_kill(path, folder, kills):
    """Returns all that was acknowledged. Kills land anywhere from the opening of the store on."""
    pick, running = random.Random(kills), []

    def wait_for(lines, window, log):
        while log.read_bytes().count(b"\n") < lines:
            assert window.poll() is None, log.read_text()
            time.sleep(0.005)

    with ExitStack() as stack:
        for seed in range(kills + WINDOWS - 1):
            if seed < kills:
                with (log := folder / f"{seed}.log").open("wb") as output:
                    command = [sys.executable, "-m", writer.__name__, path, str(seed)]
                    window = subprocess.Popen(command, stdout=output, stderr=output, cwd=Path(__file__).parents[2])
                stack.enter_context(window)
                stack.callback(window.kill)
                running.append((window, log))
            if seed >= WINDOWS - 1:
                window, log = running.pop(pick.randrange(len(running)))
                wait_for(pick.choice((1, 2, 8, 20)), window, log)
                time.sleep(pick.uniform(0, 0.03))
                window.kill()
                assert window.wait() == -signal.SIGKILL, log.read_text()
    return [line.split() for log in folder.glob("*.log") for line in log.read_text().split("\n")[1:-1]]


@pytest.mark.parametrize("kills", [10, pytest.param(200, marks=[pytest.mark.slow, pytest.mark.timeout(900)])])
def test_windows_that_write_at_once_and_are_killed_lose_nothing_that_was_acknowledged(store, tmp_path, kills):
    sql(sample(1))  # So that they also race to migrate it.
    acknowledged = run_and_kill(store.path, tmp_path, kills)
    texts = {}
    for info in store.sessions():
        saved = store.load(info.id)
        messages = sum(isinstance(entry.body, Prompt | Reply) for entry in saved.entries)
        assert (saved.skipped, saved.is_being_answered, info.messages) == (0, False, messages)
        tree = (*saved.entries, *saved.others)
        assert {entry.parent for entry in tree} <= {None, *(entry.id for entry in tree)}
        texts[info.id] = {entry.id: getattr(entry.body, "text", "") for entry in tree}
    anywhere = {entry: text for session in texts.values() for entry, text in session.items()}
    for event, session, entry, words in acknowledged:
        if event == "saved":
            assert texts[session][entry] == writer.text_of(entry, int(words))
        elif event == "begun":  # It is sealed in a branch if another window went on meanwhile.
            assert anywhere[entry].startswith(writer.text_of(entry, int(words)))
        else:
            assert session not in texts
    events = Counter(event for event, *_ in acknowledged)
    print(f"{kills} kills, {len(texts)} sessions, {dict(events)}")
    assert events["saved"] > kills
    assert (list(store.load("abc123").entries), store.health().set_aside) == (ENTRIES, ())
    assert_sound(store.path)
