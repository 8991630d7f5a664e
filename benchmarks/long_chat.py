"""A long chat in a small window, with facts that are planted early and asked for later in other words.

python -m benchmarks.long_chat [small|starter] [TURNS] [WINDOW] [report|tuning] [ARM]

Each arm starts from an empty home. The arm "Tuffy" has the default settings, and so fetches the recall model itself.
"""

import asyncio
import os
import random
import sys
import tempfile
from collections import Counter
from itertools import pairwise
from pathlib import Path

from benchmarks.common import report, temporary_home
from tests.support.models import SMALL, STARTER, real_model
from tests.support.server import sealed_off
from tuffy_tui import AgentSession, Compacted
from tuffy_tui.core.messages import Message, Request

DATA = Path(__file__).with_name("data")
REPLY_TOKENS, LAST_TURNS = 48, 3
ARMS = {
    "Tuffy": "",
    "no recall model": "[memory]\ndownload_model = false",
    "summaries alone": "[compaction]\nrecall = false",
}


def lines_of(name):
    return [line for line in (DATA / name).read_text(encoding="utf-8").splitlines() if line and line[0] != "#"]


def script(turns, facts):
    """Each turn is a message and, if it asks for a fact, the answer. All facts come in the first half."""
    rng, count = random.Random(0), turns // 5
    facts, filler = [line.split("\t") for line in lines_of(f"facts-{facts}.tsv")][:count], lines_of("filler.txt")
    half = turns // 2 - count
    early = [(statement, None) for statement, _, _ in facts] + [(each, None) for each in filler[:half]]
    late = [(question, answer) for _, question, answer in facts] + [(each, None) for each in filler[half : 2 * half]]
    return rng.sample(early, len(early)) + rng.sample(late, len(late))


def score(tally, answer, request, reply):
    if answer:
        tally["asked"] += 1
        tally["in request"] += any(answer.casefold() in each.text.casefold() for each in request.messages)
        tally["answered"] += answer.casefold() in reply.casefold()


async def chat(model, turns, window, settings):
    Path(os.environ["TUFFY_HOME"], "config.toml").write_text(settings)
    tally, sent, history, results = Counter(), [], [], []
    options = {"context": window, "temperature": 0, "max_tokens": REPLY_TOKENS, "tools": False}
    async with await AgentSession.open(str(model), **options) as session:
        provider = session.model.provider
        stream = provider.stream
        provider.stream = lambda request: sent.append(request) or stream(request)
        for message, answer in turns:
            events = [event async for event in session.send(message)]
            results.append(result := events[-1])
            score(tally, answer, sent[-1], result.text)
            tally["compactions"] += sum(isinstance(event, Compacted) for event in events)
            tally["overflows"] += result.outcome == "failed" or result.stop_reason == "window"
            history.append((Message("user", message), Message("assistant", result.text)))
        replies = [entry.body for entry in session.history.entries if hasattr(entry.body, "reasoning")]
        tally["breaks"] = sum(this.usage.cached_tokens < last.usage.input_tokens for last, this in pairwise(replies))
        baseline = await last_turns_alone(stream, sent[0], turns, history) if not settings else None
    return tally, baseline


async def last_turns_alone(stream, first, turns, history):
    """The same chat, of which each question sees only the turns just before it."""
    tally = Counter()
    for place, (message, answer) in enumerate(turns):
        if answer:
            recent = [each for turn in history[place - LAST_TURNS : place] for each in turn]
            request = Request((first.messages[0], *recent, Message("user", message)), first.date)
            score(tally, answer, request, "".join([getattr(chunk, "text", "") async for chunk in stream(request)]))
    return tally


def tell(name, tally):
    asked = tally["asked"]
    report(f"{name}: facts in the request", f"{tally['in request']}/{asked}", "95%" * (name == "Tuffy"))
    report(f"{name}: answered rightly", f"{tally['answered']}/{asked}")


def main(which="small", turns="200", window="4096", facts="report", only=""):
    model, messages = real_model({"starter": STARTER, "small": SMALL}[which]), script(int(turns), facts)
    print(f"{model.name}, {len(messages)} turns, window {window}", flush=True)
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        for name, settings in ARMS.items():
            if only not in ("", name):
                continue
            if which == "starter" and name == "no recall model":
                continue  # It is slow, and what is in the request hardly depends on the model.
            with temporary_home() as home:
                os.environ.update(HOME=folder, TUFFY_HOME=str(home), **sealed_off())
                tally, baseline = asyncio.run(chat(model, messages, int(window), settings))
            tell(name, tally)
            report(f"{name}: overflows", str(tally["overflows"]), "0")
            breaks = f"{tally['breaks']} ({tally['compactions']} compactions)"
            report(f"{name}: cache breaks", breaks, f"{len(messages) // 10}")
            if baseline:
                tell(f"last {LAST_TURNS} turns", baseline)


if __name__ == "__main__":
    main(*sys.argv[1:])
