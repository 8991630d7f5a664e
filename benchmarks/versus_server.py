"""How fast the app reads and writes while it draws, over llama-server at the same depth, on an idle machine.

    start   each round is a new chat
    deepen  each reads 2,000 tokens, and saves its cache
    deep    the rounds follow the caches that `deepen` last saved

In a round, each reads about 150 new tokens and writes 48. The app's reading lasts from its request to the first token.
"""

import json
import shutil
from pathlib import Path
from statistics import quantiles

from benchmarks.busy import random_tokens
from benchmarks.common import report
from benchmarks.peers import llama_server
from benchmarks.timed_app import DATA, WINDOW, TimedApp, parser_for, prepare, record

WRITTEN, DEPTH = 48, 2000
LEGS = ("start", "deepen", "deep")
WORDS = " ".join((DATA / f"{name}.txt").read_text() for name in ("filler", "minutes", "survey", "session")).split()


class Race:
    def __init__(self, app, http):
        self._app = app
        self._http = http
        self._held = []
        self.depth = 0

    def words_for(self, tokens):
        counted = self._http.post("/tokenize", json={"content": " ".join(WORDS)}).json()["tokens"]
        return (WORDS * 2)[: len(WORDS) * tokens // len(counted)]

    def round(self, words):
        """The app's speeds and the server's, which is given as many cached, new and written tokens."""
        self._app.paste(f"{' '.join(words)}\n\nNow tell me a very long story about a lighthouse.")
        reply = self._app.enter(seconds_between_looks=0.5)[0]  # Each look at the store stops the model briefly.
        usage = reply.usage
        self.depth = usage.cached_tokens
        new = usage.input_tokens - usage.cached_tokens
        self._app.wait_until_idle(0.5)
        held = (self._held + random_tokens(usage.cached_tokens))[: usage.cached_tokens]
        self._complete(held or random_tokens(1), 1)
        self._held = held + random_tokens(new)
        timings = self._complete(self._held, usage.output_tokens)
        speeds = {
            "read": (new / reply.first_token_seconds, timings["prompt_per_second"]),
            "write": (reply.tokens_per_second, timings["predicted_per_second"]),
        }
        figures = ", ".join(f"{task} {app or 0:.1f} and {server:.1f}" for task, (app, server) in speeds.items())
        print(f"{usage.cached_tokens} + {new} + {usage.output_tokens} tokens: {figures}", flush=True)
        return speeds

    def new_chat(self):
        self._app.type("\x0e")
        self._app.wait_for("lists the commands")

    def save(self, home):
        self._http.post("/slots/0?action=save", json={"filename": "slot.bin"}).raise_for_status()
        (home / "held.json").write_text(json.dumps(self._held))
        self._app.wait_until_idle()

    def restore(self, home):
        self._http.post("/slots/0?action=restore", json={"filename": "slot.bin"}).raise_for_status()
        self._held = json.loads((home / "held.json").read_text())

    def _complete(self, prompt, tokens):
        body = {"prompt": prompt, "n_predict": tokens, "ignore_eos": True}
        return self._http.post("/completion", json=body).raise_for_status().json()["timings"]


def deepen(race, home):
    app, server = race.round(race.words_for(DEPTH - 200))["read"]
    report("deepen, read: over llama-server", f"{app / server:.2f}", "1.0")
    race.save(home)


def measure(leg, race, arguments):
    rounds = []
    for number in range(arguments.rounds):
        speeds = race.round((WORDS * 2)[100 * number % len(WORDS) :][:100])
        if leg == "deep" and race.depth < DEPTH // 2:
            print("The chat was compacted, so that round is left out and no more are run.")
            break
        rounds.append(speeds)
        record(arguments.folder, f"versus-{leg}", rounds)
        if leg == "start":
            race.new_chat()
    for task in ("read", "write"):
        low, ratio, high = quantiles(app / server for app, server in (each[task] for each in rounds) if app)
        report(f"{leg}, {task}: over llama-server", f"{ratio:.3f} (quartiles {low:.2f} to {high:.2f})", "1.0")


def main():
    parser = parser_for(__doc__, LEGS)
    parser.add_argument("--server", type=Path, required=True, help="llama-server, as benchmarks.build_server makes it")
    parser.add_argument("--rounds", type=int, default=10)
    arguments = parser.parse_args()
    if arguments.rounds < 2:
        parser.error("Quartiles need at least two rounds.")
    for leg in arguments.legs or LEGS:
        home = arguments.folder / f"versus-{arguments.model.stem}-{'start' if leg == 'start' else 'deep'}"
        if leg != "deep":
            shutil.rmtree(home, ignore_errors=True)
        speed = "background = false\ndrafting = false"  # So that every token is evaluated while it is timed.
        prepare(home, arguments.model, speed, sampling=f"seed = 1\nmax_tokens = {WRITTEN}")
        config = home / "config.toml"
        config.write_text(f"titles = false\n{config.read_text()}")  # A title would run into the server's turn.
        with (
            llama_server(arguments.server, arguments.model, WINDOW, home / "server.log") as http,
            TimedApp(home, "--no-tools", *(["--continue"] if leg == "deep" else [])) as app,
        ):
            race = Race(app, http)
            if leg == "deep":
                race.restore(home)
            if leg == "deepen":
                deepen(race, home)
            else:
                measure(leg, race, arguments)
            app.quit()


if __name__ == "__main__":
    main()
