"""A random user's 10,000 actions, and memory over 1,000 turns.

`actions [COUNT [FIRST_SEED]]` or `turns [COUNT [CASE ...]]` runs one part. The cases are `remote`, `local` and `chats`.
"""

import sqlite3
import sys
import tempfile
import time
from collections import Counter, defaultdict
from contextlib import closing, suppress
from pathlib import Path

from benchmarks.common import megabytes, pass_time, report, temporary_home, time_until, tuffy
from tests.support.models import tiny_model
from tests.support.random_user.launching import run_random_user
from tests.support.server import ChatServer, preset
from tests.support.sessions import engines, recall_model

ACTIONS_FOR_A_SEED = 1000
TURNS_IN_A_SHORT_CHAT = 10
SAMPLES = 10
REPLY = "The river runs past the **old mill** and on to the sea. " * 8 + "\n\n```python\nprint({})\n```\n\n- a\n- b\n"
LOCAL = '[models.local]\nmodel = "tiny.gguf"\ncontext = 2048\nthreads = 1\nmax_tokens = 32\n'


def actions(count=10_000, first_seed=1):
    tables = defaultdict(Counter)
    for seed, start in enumerate(range(0, int(count), ACTIONS_FOR_A_SEED), int(first_seed)):
        with tempfile.TemporaryDirectory() as folder:
            share, model = min(ACTIONS_FOR_A_SEED, int(count) - start), recall_model() if seed % 2 else None
            counts, faults = run_random_user(seed, share, Path(folder), recall_model=model)
        for name, table in counts.items():
            tables[name].update(table)
        tables["totals"]["faults"] += bool(faults) and not counts.get("totals", {}).get("faults")
        print(faults or f"Seed {seed}: no fault", flush=True)
    report(f"Faults in {tables['totals']['actions']:,} actions", str(tables["totals"]["faults"]), "0")
    for title, table in tables.items():
        print(f"{title}: " + ", ".join(f"{name} {number:,}" for name, number in table.most_common()))


def stored(home, query):
    with suppress(sqlite3.OperationalError), closing(sqlite3.connect(home / "data" / "sessions.db")) as db:
        return db.execute(query).fetchone()[0]
    return 0


def count_of(kind, home):
    return stored(home, f"SELECT count(*) FROM entries WHERE kind = '{kind}'")


def ask(terminal, number):
    terminal.type(f"\x1b[200~Question {number}: what lies past the mill, and why does it matter?\x1b[201~\r")
    deadline = time.monotonic() + 120
    while count_of("reply", terminal.home) < number:
        assert time.monotonic() < deadline, terminal.screen
        pass_time(terminal, 0.04)


def engine_megabytes(terminal):
    return sum(engine.memory_info().rss for engine in engines(terminal.process.pid, terminal.home)) / 1e6


def report_growth(name, samples, count):
    """From the second sample on, when the caches have filled."""
    growth = (samples[-1] - samples[1]) * 1000 / (count * (SAMPLES - 2) / SAMPLES)
    report(name, f"{samples[1]:.0f} to {samples[-1]:.0f} MB, {growth:.1f} kB a turn", "flat")
    print("  " + " ".join(f"{sample:.1f}" for sample in samples), flush=True)


def sit_through(case, count, server, home):
    """`chats` starts a new chat every few turns, so that no history is held."""
    tiny_model(home / "tiny.gguf")
    config = "titles = false\n" + LOCAL + preset("remote", server, 8192)
    arguments = ("--model", "local" if case == "local" else "remote", "--no-tools")
    app, engine = [], []
    with tuffy(*arguments, config=config, home=home) as terminal:
        time_until(terminal, "lists the commands")
        for number in range(1, count + 1):
            server.requests.clear()
            server.will(REPLY.format(number))
            ask(terminal, number)
            if case == "chats" and number % TURNS_IN_A_SHORT_CHAT == 0:
                terminal.type("\x0e")
                time_until(terminal, "lists the commands")
            if number % (count // SAMPLES) == 0:
                app.append(megabytes(terminal))
                engine.append(engine_megabytes(terminal))
    report_growth(f"The app, {case}, {count_of('compaction', home)} compactions", app, count)
    if case == "local":
        report_growth("The engine", engine, count)
    if case != "chats":
        size = stored(home, "SELECT total(length(body)) FROM entries")
        report("  The history as it is stored", f"{size / count / 1000:.1f} kB a turn")
        with tuffy(*arguments, "--continue", config=config, home=home) as terminal:
            time_until(terminal, f"Question {count}")
            ask(terminal, count + 1)
            report("  The app, having resumed that chat", f"{megabytes(terminal):.0f} MB")


def turns(count=1000, *cases):
    for case in cases or ("remote", "local", "chats"):
        with temporary_home() as home, ChatServer() as server:
            sit_through(case, int(count), server, home)


if __name__ == "__main__":
    for part in sys.argv[1:2] or ("actions", "turns"):
        {"actions": actions, "turns": turns}[part](*sys.argv[2:])
