"""A 4,000-token Markdown reply at 200 tokens a second from a loopback server, while the user types."""

import random
import re
import sys
import time
from statistics import median, quantiles

from benchmarks.common import BARE, cpu_seconds, megabytes, pass_time, report, seconds_to_echo, tuffy
from tests.support.server import ChatServer, Say, preset
from tests.support.terminal import Terminal

TOKENS, TOKENS_PER_SECOND, KEYS_PER_SECOND = 4000, 200, 8
LAST = "Ω"
WORDS = "the cache keeps every token that a model has read so each later turn costs only its own words".split()  # noqa: SIM905
REPLY_TEXT = re.compile(rb"\b(keeps|every|that|each|later|costs|only|words|read|has|own|its|the|item|limit|def)")


def prose(rng, words):
    marks = ["{}"] * 12 + ["**{}**", "*{}*", "`{}`"]
    return " ".join(rng.choice(marks).format(rng.choice(WORDS)) for _ in range(words)) + "."


def code(rng, functions):
    body = (
        'def {0}_{1}(items, limit={1}):\n    """Keep the {0}."""\n    return [item for item in items if item < limit]\n'
    )
    return "```python\n" + "\n".join(body.format(rng.choice(WORDS), n) for n in range(functions)) + "```"


def table(rng, rows):
    cells = (f"| {rng.choice(WORDS)} | {rng.randrange(999)} | {prose(rng, 5)} |" for _ in range(rows))
    return "\n".join(["| Name | Size | Notes |", "|---|--:|---|", *cells])


def mixed(rng):
    def section(number):
        bullets = "\n".join(f"- {prose(rng, 12)}" for _ in range(4))
        return "\n\n".join([f"## Part {number}", prose(rng, 70), bullets, code(rng, 3), table(rng, 4), prose(rng, 40)])

    return "\n\n".join(map(section, range(20)))


SHAPES = {
    "mixed": mixed,
    "fence": lambda rng: code(rng, 400),
    "table": lambda rng: table(rng, 600),
    "paragraph": lambda rng: prose(rng, 5000),
}


def tokens_of(text):
    """Four characters each, and last a mark that appears nowhere else."""
    tokens = re.findall(r".{1,4}", text, re.DOTALL)[: TOKENS - 1]
    return [*tokens, f"\n\n{LAST}"]


def watch(terminal, say):
    """Type until the last token shows. Returns the keys' delays, the frames' times and the last token's time."""
    echoes, frames, typed = [], [], None
    keys = (chr(code) for code in range(0x4E00, 0x9FFF))  # Each is used once, so that its echo is unmistakable.
    next_key = time.monotonic()
    while True:
        if typed is None and time.monotonic() >= next_key:
            typed = (next(keys), time.monotonic())
            terminal.type(typed[0])
            next_key += 1 / KEYS_PER_SECOND
        fresh = terminal.read(0.002)
        now = time.monotonic()
        while fresh and (more := terminal.read(0.001)):  # The pty hands over a large write in pieces.
            fresh, now = fresh + more, time.monotonic()
        if typed and typed[0].encode() in fresh:
            echoes.append(now - typed[1])
            typed = None
        # A frame is a write with words of the reply in it. The rest of the screen has none of these.
        if REPLY_TEXT.search(fresh):
            frames.append(now)
        if LAST.encode() in fresh and say.last_sent_at:
            return echoes, frames, now
        assert now - terminal.started < 60, terminal.screen


def main(shape="mixed"):
    launches = []
    for _ in range(5):
        with Terminal(BARE) as terminal:
            seconds_to_echo(terminal)
            launches.append(cpu_seconds(terminal))
    say = Say(tokens_of(SHAPES[shape](random.Random(0))), per_second=TOKENS_PER_SECOND)
    with ChatServer() as server, tuffy(config=preset("bench", server, 32768)) as terminal:
        server.will(say)
        terminal.wait_for("compacts at")
        pass_time(terminal, 0.5)
        before = cpu_seconds(terminal)
        terminal.send("Go on.")
        echoes, frames, last_shown = watch(terminal, say)
        pass_time(terminal, 0.5)
        spent, memory = cpu_seconds(terminal) - before, megabytes(terminal)
    report(f"{shape}: CPU", f"{spent:.1f} s ({spent / median(launches):.1f}x bare launch)", "8 s, 24x")
    report(f"{shape}: frames a second", f"{len(frames) / (frames[-1] - frames[0]):.1f}", "12")
    report(f"{shape}: last token late by", f"{1000 * (last_shown - say.last_sent_at):.0f} ms", "100 ms")
    report(f"{shape}: key echo p95", f"{1000 * quantiles(echoes, n=20)[-1]:.0f} ms ({len(echoes)} keys)", "40 ms")
    report(f"{shape}: UI process afterwards", f"{memory:.0f} MB")


if __name__ == "__main__":
    main(*sys.argv[1:])
