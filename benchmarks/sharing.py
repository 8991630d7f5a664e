"""The engine that windows and scripts share.

script   what a second `-p` costs beside its turn, against one to a server
window   the memory that a second window adds, once both have recalled a memory by its meaning
killing  eight clients on two tiny models, killed at random for --seconds
"""

import compileall
import json
import os
import random
import sqlite3
import subprocess
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from pathlib import Path
from statistics import median

import psutil

from benchmarks.common import pass_time, report, temporary_home
from benchmarks.timed_app import TimedApp, parser_for, saved_entries
from tests.support.memory import tell
from tests.support.models import tiny_model
from tests.support.server import ChatServer, preset, sealed_off
from tests.support.sessions import engines, install_recall_model, is_gone, open_store, recall_model, services
from tests.support.terminal import TUFFY
from tuffy_tui.core.entries import Prompt, Recalled, Reply
from tuffy_tui.core.paths import Paths
from tuffy_tui.engine.service import control

RUNS, CLIENTS, SECONDS_KEPT = 7, 8, 5
FACT = "We adopted a beagle and he answers to Waffles."


def seconds_beside_the_turn(model):
    started = time.monotonic()
    command = [*TUFFY, "--model", str(model), "--json", "--max-tokens", "8", "-p", "Say hello."]
    ran = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, check=False)
    result = json.loads(ran.stdout.splitlines()[-1])
    assert result["text"], result
    return time.monotonic() - started - result["seconds"]


def script(home, arguments):
    with ChatServer() as server:
        (home / "config.toml").write_text(preset("remote", server))
        first = seconds_beside_the_turn(arguments.model)
        runs = [(seconds_beside_the_turn(arguments.model), seconds_beside_the_turn("remote")) for _ in range(RUNS)]
    local, remote = map(median, zip(*runs, strict=True))
    report("beside the turn: first -p, second, to a server", f"{first:.2f} s, {local:.2f} s, {remote:.2f} s")
    report("second -p over one to a server", f"{local / remote:.2f}", "2")


def window(home, arguments):
    def megabytes(*windows):
        """Proportional set sizes, so that pages which the processes share count once."""
        own = [psutil.Process(each.process.pid) for each in windows]
        processes = {each for root in (*own, *services()) for each in (root, *root.children(recursive=True))}
        return sum(each.memory_full_info().pss for each in processes) / 1e6

    def recall_in(window):
        window.ask("Who is my dog?")  # It shares no word with the fact.
        assert any(isinstance(entry.body, Recalled) for entry in saved_entries(home)), window.screen

    settings = f"default_model = '{arguments.model}'\n[sampling]\nmax_tokens = 8\n[speed]\nbackground = true"
    (home / "config.toml").write_text(settings)
    (home / "work").mkdir()
    install_recall_model(arguments.recall_model)
    tell(FACT)
    with TimedApp(home) as first:
        recall_in(first)
        first.wait_until_idle()
        alone = megabytes(first)
        with TimedApp(home) as second:
            recall_in(second)
            pass_time(first, 0.1)
            second.wait_until_idle()
            together, own = megabytes(first, second), psutil.Process(second.process.pid).memory_info().rss / 1e6
            report(
                "one window, with the engine", f"{alone:.0f} MB, service {services()[0].memory_info().rss / 1e6:.0f}"
            )
            report("a second window adds", f"{together - alone:.0f} MB, resident {own:.0f}", "100 MB")


def one_client(number, models, deadline):
    """Keep one chat going until the deadline. Yields each run's message, its events, and whether it was killed."""
    rng, session, count = random.Random(number), [], 0
    usual = 10.0
    while (started := time.monotonic()) < deadline:
        count += 1
        message = f"Message {count} of client {number}."
        options = ["--model", models[number % 2], "--no-tools", "--json", "--max-tokens", "200"]
        with subprocess.Popen(
            [*TUFFY, *options, *session, "-p", message],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
        ) as client:
            lines, fate = [], rng.choice(("any time", "in mid-reply", "spared"))
            if fate == "any time":
                with suppress(subprocess.TimeoutExpired):
                    client.wait(rng.uniform(0.5, 1) * usual)
            elif fate == "in mid-reply":
                lines = [client.stdout.readline() for _ in range(rng.randint(1, 20))]
            if fate != "spared":
                client.kill()
            lines += client.stdout.readlines()
            assert b"Traceback" not in (errors := client.stderr.read()), errors.decode()
        events = [json.loads(line) for line in lines if line.endswith(b"\n")]
        if fate == "spared":
            usual = time.monotonic() - started
            session = ["--resume", events[-1]["session"]] if rng.random() < 0.7 else []
        yield message, events, client.returncode < 0


def killing(home, arguments):
    models = ("llama", "lfm2")
    presets = (f"[models.{name}]\nmodel = '{tiny_model(home / f'{name}.gguf', name)}'\nthreads = 1" for name in models)
    (home / "config.toml").write_text("\n".join(["titles = false", "[memory]", "enabled = false", *presets]))
    deadline, seen = time.monotonic() + arguments.seconds, set()
    with ThreadPoolExecutor(CLIENTS) as pool:
        clients = [pool.submit(list, one_client(number, models, deadline)) for number in range(CLIENTS)]
        while not all(client.done() for client in clients):
            assert time.monotonic() < deadline + 120, f"It hangs: {control.statuses(Paths.for_user())}"
            seen |= {*services(), *engines()}
            time.sleep(1)
    runs, faults = [run for client in clients for run in client.result()], Counter()
    with open_store() as store:
        entries = [entry.body for info in store.sessions() for entry in store.load(info.id).entries]
    prompts = {body.text for body in entries if isinstance(body, Prompt)}
    replies = {body.text for body in entries if isinstance(body, Reply)}
    for message, events, was_killed in runs:
        result = next((event for event in events if event["type"] == "result"), None)
        faults["lost messages"] += any(event["type"] == "text" for event in events) and message not in prompts
        faults["lost replies"] += bool(result) and result["text"] not in replies
        faults["failed turns"] += result["outcome"] == "failed" if result else not was_killed
    with closing(sqlite3.connect(Paths.for_user().store)) as database:
        faults["damaged stores"] += database.execute("PRAGMA integrity_check").fetchone() != ("ok",)
    time.sleep(SECONDS_KEPT + 3)
    faults["processes left"] += sum(not is_gone(process) for process in seen)
    faults["files left"] += len([*home.glob("cache/engine/*.sock"), *home.glob("cache/**/*.part")])
    faults["bytes in service.log"] += (Paths.for_user().logs / "service.log").stat().st_size
    killed = sum(was_killed for *_, was_killed in runs)
    report("runs, of which killed, and engine processes", f"{len(runs)}, {killed}, {len(seen)}")
    for fault, count in faults.items():
        report(fault, str(count), "0")


def main():
    legs = {"script": script, "window": window, "killing": killing}
    parser = parser_for(__doc__, legs)
    parser.add_argument("--seconds", type=float, default=600)
    arguments = parser.parse_args()
    compileall.compile_dir(Path(__file__).parent.parent / "tuffy_tui", quiet=1)  # As an installation does.
    legs_wanted = arguments.legs or ("script", "window")
    arguments.recall_model = recall_model() if "window" in legs_wanted else None
    for leg in legs_wanted:
        with temporary_home() as home:
            places = {"TUFFY_HOME": str(home), "HOME": str(home), "HF_HUB_OFFLINE": "1"}
            os.environ.update(sealed_off() | places, TUFFY_KEEP_LOADED=str(SECONDS_KEPT))
            legs[leg](home, arguments)


if __name__ == "__main__":
    main()
