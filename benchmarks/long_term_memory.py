"""Long-term memory: how fast and how well it recalls, and how well facts are picked out.

`speed`, `recall`, `extraction` and `yielding` choose among those, and `languages` tries the multilingual model. `tune`
prints the same for the tuning sets, with the floors that do best on them. `small` takes 2,000 memories and the 135M
model. The sets in `data/` are model-labelled.
"""

import asyncio
import itertools
import os
import random
import statistics
import sys
import time
from contextlib import asynccontextmanager
from functools import partial
from pathlib import Path
from unittest.mock import patch

import numpy as np

from benchmarks.common import report, temporary_home
from tests.support.models import real_model
from tests.support.server import ChatServer, preset
from tests.support.sessions import install_recall_model, recall_model, result_of
from tuffy_tui.agent.memory import learning
from tuffy_tui.app.services import Services
from tuffy_tui.app.session import AgentSession
from tuffy_tui.config.launch import LaunchOptions
from tuffy_tui.core.memories import Memory
from tuffy_tui.core.messages import Request
from tuffy_tui.memory import extraction, facts, ranking
from tuffy_tui.models.embedding_models import MULTILINGUAL
from tuffy_tui.store import memories

STARTER = "HuggingFaceTB/SmolLM2-1.7B-Instruct"
IS_SMALL = "small" in sys.argv
SIZE, FOLDER = 2000 if IS_SMALL else 100_000, "/project"


def rows(name):
    lines = Path(__file__).with_name("data").joinpath(name).read_text().splitlines()
    return [line.split("\t") for line in lines if not line.startswith("#")]


@asynccontextmanager
async def empty_home(embedder=None):
    with temporary_home() as home:
        os.environ |= {"TUFFY_HOME": str(home), "TUFFY_PROBE": "0"}
        if embedder:
            install_recall_model(embedder)
        services = Services()
        config = services.join(LaunchOptions(home))
        try:
            yield services
        finally:
            await services.leave(config)


async def tell(services, statements):
    for text in statements:
        fact = facts.fact_from(text, "", "user")
        await services.store(lambda store, fact=fact: store.write(lambda db: memories.put(db, fact)))
    while await services.memory_search.embed_some():
        pass


def fill(db, vocabulary, vectors):
    """One in ten is a fact, and all are within reach. Words follow Zipf's law, and vectors are real ones with noise."""
    chance, noise = random.Random(1), np.random.default_rng(1)
    weights = list(itertools.accumulate(1 / rank for rank in range(1, len(vocabulary) + 1)))
    for number in range(SIZE):
        is_fact = number % 10 == 0
        text = " ".join(chance.choices(vocabulary, cum_weights=weights, k=8 if is_fact else 60))
        kind, folder = ("fact", "") if is_fact else ("turn", FOLDER)
        memories.put(db, Memory(f"{number:x}", kind, folder, str(number), "", text, "chat", "s", "", number, number))
        if vectors:
            vector = np.frombuffer(chance.choice(vectors), np.int8) * 0.5 + noise.normal(0, 30, 384)
            row = (memories.scope_of(is_fact, folder), vector.clip(-127, 127).astype(np.int8).tobytes())
            db.execute("INSERT INTO memory_vectors SELECT NULL, max(number), ?, ? FROM memories", row)
    db.execute("UPDATE memories SET is_embedded = 1")


async def speed(embedder):
    told, small_talk = rows("facts-report.tsv"), [text for (text,) in rows("filler.txt")]
    words = dict.fromkeys(word for text in small_talk for word in text.lower().strip("?.").split() if len(word) > 4)
    vocabulary = [*words, *(f"w{number}x" for number in range(50_000))]
    queries = {
        "questions": [question for _, question, _ in told],
        "3 of the commonest words": [" ".join(vocabulary[at : at + 3]) for at in range(20)],
        "12 of the commonest words": [" ".join(vocabulary[at : at + 12]) for at in range(20)],
    }
    async with empty_home(embedder) as services:
        vectors = await services.embedder.vectors(small_talk)
        await services.store(lambda store: store.write(lambda db: fill(db, vocabulary, vectors)))
        await tell(services, [statement for statement, _, _ in told])
        started, way = time.perf_counter(), "fused" if embedder else "FTS"
        await services.memory_search.warm_up()
        report(f"{way}: warming up, in the background", f"{1000 * (time.perf_counter() - started):.0f} ms")
        for name, texts in queries.items():
            times = []
            for text in texts:
                started = time.perf_counter()
                await services.memory_search.recall(text, FOLDER, is_asked=True)  # So that episodes are searched.
                times.append(1000 * (time.perf_counter() - started))
            report(f"{way}: {name}", f"median {statistics.median(times):.1f} ms, worst {max(times):.1f} ms", "50 ms")
        found = [(await services.memory_search.recall(ask, FOLDER, is_asked=False), fact) for fact, ask, _ in told]
        hits = sum(fact in [each.text for each in some[:5]] for some, fact in found)
        report(f"{way}: recall@5 among {SIZE:,} others", f"{hits} of {len(told)}")


def labelled(language, part):
    """All of a language's facts, and the part's facts with their questions, and its half of the small talk."""
    half = slice(int(part == "report"), None, 2)
    if language == "en":
        known = [row for each in ("tuning", "report") for row in rows(f"facts-{each}.tsv")]
        told, small_talk = rows(f"facts-{part}.tsv"), rows("filler.txt")[half]
    else:
        known = rows(f"facts-{language}.tsv")
        told, small_talk = known[half], rows(f"filler-{language}.txt")[half]
    return [row[0] for row in known], [row[:2] for row in told], [text for (text,) in small_talk]


async def searched(way, known, messages):
    """Each message's matches, from an empty home. By default a chat's first message has Tuffy fetch the model."""
    embedder = await asyncio.to_thread(recall_model, MULTILINGUAL) if way == "multilingual" else None
    async with empty_home(embedder) as services:
        await tell(services, known)
        with ChatServer() as server:
            forbidden = "[memory]\ndownload_model = false" if way == "words" else ""
            services.paths.settings.write_text(f"{preset('scripted', server)}\n{forbidden}")
            async with await AgentSession.open("scripted") as session:
                await result_of(session, messages[0])
        return {text: await services.memory_search.search(text, FOLDER, is_asked=False) for text in messages}


async def recall(way, languages, part):
    """Each language has a memory of its own. Lasting facts count only if the search finds them too."""
    results = {}
    for language in languages:
        known, told, small_talk = labelled(language, part)
        found = await searched(way, known, [*(question for _, question in told), *small_talk])
        results[language] = told, small_talk, found

    def tally(floors, languages=languages):
        hits = stray = attached = 0
        for told, small_talk, found in map(results.get, languages):
            got = {
                text: ranking.above_threshold(some, text, floors or ranking.THRESHOLDS[model], is_asked=False)[:5]
                for text, (some, model) in found.items()
            }
            hits += sum(fact in [each.text for each in got[question]] for fact, question in told)
            stray += sum(bool(got[text]) for text in small_talk)
            attached += sum(len(got[question]) for _, question in told)
        return hits, stray, attached

    for language, (told, small_talk, found) in results.items():
        name, (hits, stray, attached) = f"{language}, {way}", tally(None, [language])
        report(
            f"{name}: recall@5",
            f"{hits} of {len(told)}, with {attached / len(told):.1f} attached",
            "32 of 40" if name == "en, default" else "",
        )
        ranked = sum(fact in [each.memory.text for each in found[question][0][:5]] for fact, question in told)
        report(f"{name}: recall@5 with no floor", f"{ranked} of {len(told)}")
        report(f"{name}: small talk that recalls", f"{stray} of {len(small_talk)}")
    if part == "tuning":
        steps = [step / 20 for step in range(2, 19)]
        tallies = {
            (floors := ranking.Thresholds(*each)): tally(floors)
            for each in itertools.product(steps[:6], steps[4:12], steps[8:], steps[:5])
        }
        for floors in sorted(tallies, key=lambda it: np.dot(tallies[it], (-1, 1, 0.05)))[:4]:
            report(f"  {tuple(floors)}", "hits {}, stray {}, attached {}".format(*tallies[floors]))


async def extract(starter, part):
    labelled, kept, gated = rows(f"statements-{part}.tsv"), [], []
    async with empty_home(), await AgentSession.open(str(starter), context=4096) as session:
        chat = session.builder_for(session.model.provider)
        started = time.perf_counter()
        with patch.object(chat.provider, "stream", wraps=chat.provider.stream) as stream:
            await learning.judge(chat, "I keep bees.")
        report("extraction, one sentence", f"{time.perf_counter() - started:.1f} s")
        # The examples are read once here, only to make this run shorter.
        system = stream.call_args.args[0].messages[0]
        examples = Request((system, *extraction.question("")), time.strftime("%Y-%m-%d"))
        async for _ in chat.provider.read_ahead(examples):
            pass
        for message, label in labelled:
            for sentence in extraction.statements(message)[:1]:
                parts = await learning.judge(chat, sentence)
                gated.append(label)
                kept += [label] * bool(parts)
                if part == "tuning":
                    print(f"  {label:<4}{message}  {parts}", flush=True)
    wanted = sum(label == "yes" for _, label in labelled)
    for name, labels in (("the gate alone", gated), ("with the model", kept)):
        right = labels.count("yes")
        report(f"extraction, {name}", f"precision {right}/{len(labels)}, recall {right}/{wanted}")


async def give_way(model):
    """The chat is nearly the longest whose cache is copied aside, which is the slowest to put back."""
    waits, unread = {False: [], True: []}, []
    async with empty_home(), await AgentSession.open(str(model), context=4096, max_tokens=1, tools=False) as session:
        chat = session.builder_for(session.model.provider)
        await result_of(session, "The river runs past the old mill and on to the sea. " * 85)
        for is_at_work in (False, True) * 5:
            work = asyncio.create_task(learning.judge(chat, "I keep bees.") if is_at_work else asyncio.sleep(0))
            await asyncio.sleep(0.5)
            started = time.perf_counter()
            work.cancel()
            usage = (await result_of(session, "Go on.")).usage
            waits[is_at_work].append(1000 * (time.perf_counter() - started))
            unread.append(usage.input_tokens - usage.cached_tokens)
    for is_at_work, times in waits.items():
        name = "during an extraction" if is_at_work else "with nothing else to do"
        report(f"first token, {name}", f"{statistics.median(times):.0f} ms, {max(unread[is_at_work::2])} tokens read")


def main():
    wanted = set(sys.argv[1:])
    part = "tuning" if "tune" in wanted else "report"
    jobs = wanted - {"tune", "small"} or {"speed", "recall", "extraction", "yielding"}
    model = real_model if IS_SMALL else partial(real_model, STARTER)
    for way in ("words", "default") if "recall" in jobs else ():
        asyncio.run(recall(way, ["en"], part))
    for way in ("default", "multilingual") if "languages" in jobs else ():
        asyncio.run(recall(way, ["de", "ru"], part))
    if "languages" in jobs:
        asyncio.run(recall("multilingual", ["en"], part))
    for embedder in (None, recall_model()) if "speed" in jobs else ():
        asyncio.run(speed(embedder))
    if "extraction" in jobs:
        asyncio.run(extract(model(), part))
    if "yielding" in jobs:
        asyncio.run(give_way(model()))


if __name__ == "__main__":
    main()
