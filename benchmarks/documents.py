"""Documents: how well and how fast passages are found, and how well a model answers from them.

    python -m benchmarks.documents DATA scifact|scale|xquad|answers|table [tune] [starter]

DATA holds `scifact-corpus.jsonl.xz`, `scifact-queries.jsonl` and `xquad.{en,de}.json.xz`. Every other query of SciFact
and every other article of XQuAD was used for tuning, and `tune` chooses those for `answers` and `table`.
"""

import asyncio
import json
import lzma
import math
import os
import random
import re
import sqlite3
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

import numpy as np
import psutil

from benchmarks.common import report, temporary_home
from tests.support.models import REASONER, STARTER, real_model
from tests.support.server import sealed_off
from tests.support.sessions import install_recall_model, recall_model, result_of, services
from tests.support.terminal import TUFFY
from tuffy_tui import AgentSession
from tuffy_tui.agent.documents.step import attach_passages
from tuffy_tui.agent.history import branches
from tuffy_tui.agent.prefetch.dry_run import as_if_sent
from tuffy_tui.app.attaching import attach
from tuffy_tui.app.documents import opened_library
from tuffy_tui.core.attachments import Attachment, joined
from tuffy_tui.core.entries import Think
from tuffy_tui.documents.index import index_path, set_state
from tuffy_tui.tools.attaching.targets import Target

ANSWERED, PASSAGES_AT_SCALE = 50, 100_000
EVERYDAY = Path(__file__).with_name("data") / "everyday-report.tsv"


def lines_of(path):
    with (lzma.open if path.suffix == ".xz" else open)(path, "rt", encoding="utf-8") as file:
        return [json.loads(line) for line in file]


def docs(*arguments):
    """Run `tuffy docs`, and return the seconds that it took."""
    started = time.perf_counter()
    subprocess.run([*TUFFY, "docs", *arguments], check=True, capture_output=True)
    return time.perf_counter() - started


async def timed_search(library, queries):
    sets, found, seconds = library.registry.refresh(), [], []
    await library.search(sets, "warm", 1)
    for query in queries:
        started = time.perf_counter()
        found.append(await library.search(sets, query, 30))
        seconds.append(time.perf_counter() - started)
    return found, f"{statistics.median(seconds) * 1000:.0f} ms, worst {max(seconds) * 1000:.0f} ms"


def ndcg(hits, relevant):
    files = list(dict.fromkeys(Path(hit.row.file).stem for hit in hits))[:10]
    gain = sum(1 / math.log2(rank + 2) for rank, file in enumerate(files) if file in relevant)
    return gain / sum(1 / math.log2(rank + 2) for rank in range(min(10, len(relevant))))


async def scifact(data, options):
    Path("papers").mkdir()
    for paper in lines_of(data / "scifact-corpus.jsonl.xz"):
        Path("papers", f"{paper['id']}.txt").write_text(f"{paper['title']}\n\n{paper['text']}\n")
    queries = lines_of(data / "scifact-queries.jsonl")
    everyday = [line.split("\t")[-1] for line in EVERYDAY.read_text().splitlines() if not line.startswith("#")]
    report("searchable by words", f"{docs('add', 'papers', '--words-only'):.1f} s", "10 s")
    report("an update with nothing changed", f"{docs('update', '--words-only'):.1f} s")
    for label in ("words", "words and vectors"):
        if label != "words":
            report("adding the vectors", f"{docs('update'):.0f} s")
        async with opened_library(Path.cwd()) as library:
            found, speed = await timed_search(library, [query["text"] for query in queries])
            others, _ = await timed_search(library, everyday)
        scores = [ndcg(hits, query["relevant"]) for hits, query in zip(found, queries, strict=True)]
        parts = (statistics.mean(part) for part in (scores, scores[::2], scores[1::2]))
        report(f"{label}: nDCG@10", "{:.3f} (tuned {:.3f}, not {:.3f})".format(*parts), "0.72")
        report(f"{label}: a query", speed, "50 ms")
        for name in ("is_a_match", "is_clear"):
            on, off = (sum(any(getattr(hit, name) for hit in hits) for hits in each) for each in (found, others))
            report(f"{label}: {name}", f"{on} of {len(found)} claims, {off} of {len(others)} everyday messages")


async def scale(data, options):
    """The passages are SciFact's sentences in random order. Their vectors are random, since embedding takes long."""
    papers, dice = lines_of(data / "scifact-corpus.jsonl.xz"), random.Random(0)
    sentences = [each for paper in papers for each in re.split(r"(?<=\.) ", paper["text"]) if 100 < len(each) < 240]
    Path("papers").mkdir()
    for number in range(PASSAGES_AT_SCALE // 50):
        paragraphs = (" ".join(dice.choices(sentences, k=4)) for _ in range(50))
        Path("papers", f"{number}.txt").write_text("\n\n".join(paragraphs))
    del papers, sentences
    report("searchable by words", f"{docs('add', 'papers', '--words-only'):.0f} s")
    async with opened_library(Path.cwd()) as library:
        (papers,), vectors = library.registry.refresh(), np.random.default_rng(0)
        with closing(sqlite3.connect(index_path(papers))) as db, db:
            numbers = db.execute("UPDATE passages SET needs_vector = 2 RETURNING number").fetchall()
            db.executemany("INSERT INTO vectors VALUES (NULL, ?, '', ?)", ((n, vectors.bytes(384)) for (n,) in numbers))
            set_state(db, "model", "Xenova/all-MiniLM-L6-v2")
        _, speed = await timed_search(library, [query["text"] for query in lines_of(data / "scifact-queries.jsonl")])
        (service,) = services()
        sizes = [each.memory_info().rss / 1e6 for each in (psutil.Process(), service, *service.children())]
        report(f"a query among {len(numbers):,} passages", speed, "200 ms")
        report(
            "memory: this, the service, the recall model", " + ".join(f"{size:.0f}" for size in sizes) + " MB", "300 MB"
        )


def xquad_in(data, language):
    """The text of all paragraphs, and for each question: whether it was tuned on, its text, paragraph and answer."""
    articles = json.loads(lzma.decompress((data / f"xquad.{language}.json.xz").read_bytes()))["data"]
    paragraphs = [(number % 2 == 0, each) for number, article in enumerate(articles) for each in article["paragraphs"]]
    questions = [
        (is_tuned, each["question"].strip(), paragraph["context"], each["answers"][0])
        for is_tuned, paragraph in paragraphs
        for each in paragraph["qas"]
    ]
    return Attachment("file", "articles.txt", "\n\n".join(each["context"] for _, each in paragraphs)), questions


async def open_session(options):
    model = real_model(STARTER if "starter" in options else REASONER)
    session = await AgentSession.open(str(model), context=4096, temperature=0, max_tokens=150)
    await session.history.add(Think("off"), emit=lambda _: None)
    return session


async def xquad(data, options):
    """A question that is taken to be about the whole text counts as a miss."""
    async with await open_session(options) as session:
        for language, target in (("en", "95%"), ("de", "90%")):
            document, questions = xquad_in(data, language)
            has_it = {True: [], False: []}
            for is_tuned, question, paragraph, answer in questions:
                builder = await as_if_sent(session.builder_for(session.model.provider), joined([document], question))
                await attach_passages(builder, lambda _: None)
                sent = builder.conversation().request().messages[-1].text
                start, end = answer["answer_start"], answer["answer_start"] + len(answer["text"])
                around = paragraph[max(0, start - 40) : end].strip(), paragraph[start : end + 40].strip()
                has_it[is_tuned].append(any(each in sent for each in around if len(each) > end - start + 20))
            shares = (f"{sum(each) / len(each):.1%} of {len(each)}" for each in has_it.values())
            report(f"{language}: the answer's passage is sent", "tuned {}, not {}".format(*shares), target)


def plain(text):
    return " ".join(word for word in re.findall(r"\w+", text.lower()) if word not in ("a", "an", "the"))


async def answers(data, options):
    """An answer is right if it contains the labelled one."""
    document, questions = xquad_in(data, "en")
    is_tuning = "tune" in options
    chosen = random.Random(0).sample([each for each in questions if each[0] == is_tuning], 8 if is_tuning else ANSWERED)
    right, named = {"paragraph": 0, "whole text": 0}, 0
    async with await open_session(options) as session:
        for _, question, paragraph, answer in chosen:
            for way, attachment in (("paragraph", document._replace(text=paragraph)), ("whole text", document)):
                result = await result_of(session, joined([attachment], question))
                right[way] += (is_right := plain(answer["text"]) in plain(result.text))
                sources = [each for each in result.sources if each.use != "sent"]
                named += any(answer["text"] in each.passage.text for each in sources)
                mark, uses = "✓" if is_right else "✕", [each.use for each in sources]
                print(
                    f"{mark} {way}: {question} [{answer['text']}] {result.text!r} {uses}",
                    flush=True,
                )
                await branches.clear(session.history, lambda _: None)
    report(
        "right, given the paragraph or the whole text", "{} and {} of {}".format(*right.values(), len(chosen)), "0.9x"
    )
    report("a cited or used source holds the answer", f"{named} of {len(chosen)}")


async def table(data, options):
    """Questions about a CSV of 2,000 rows. The answer has to contain the exact figure or name."""
    dice, regions, products = random.Random(0), ("North", "South", "East", "West"), ("Bolt", "Gear", "Valve")
    days = [f"2026-{month:02}-{day:02}" for month in range(1, 13) for day in range(1, 29)]
    columns = (days, regions, products, range(1, 10), range(5, 501))
    rows = [(1000 + number, *map(dice.choice, columns)) for number in range(2000)]
    header = "Order ID,Date,Region,Product,Units,Revenue"
    Path("sales.csv").write_text("\n".join([header, *(",".join(map(str, row)) for row in rows)]))
    expected = {
        "What is the total revenue?": sum(row[5] for row in rows),
        "How many orders came from the South?": sum(row[2] == "South" for row in rows),
        "Which region has the highest revenue?": max(regions, key=lambda it: sum(r[5] for r in rows if r[2] == it)),
        "How many gear units did we sell?": sum(row[4] for row in rows if row[3] == "Gear"),
        "What was the revenue in March?": sum(row[5] for row in rows if row[1][5:7] == "03"),
        "What was the revenue of order 2345?": rows[1345][5],
        "What is the revenue of the South?": sum(row[5] for row in rows if row[2] == "South"),
    }
    untuned = {
        "How many valves were sold in the West?": sum(row[4] for row in rows if row[2:4] == ("West", "Valve")),
        "How much did bolts bring in?": sum(row[5] for row in rows if row[3] == "Bolt"),
        "How many orders were worth more than 450?": sum(row[5] > 450 for row in rows),
        "What was the revenue of the North in December?": sum(
            r[5] for r in rows if r[2] == "North" and r[1] > "2026-12"
        ),
        "Which product sold the most units?": max(products, key=lambda it: sum(r[4] for r in rows if r[3] == it)),
        "What is the total number of units?": sum(row[4] for row in rows),
    }
    expected, right = expected if "tune" in options else untuned, 0
    async with await open_session(options) as session:
        attachments, _ = await attach(Target("file", "sales.csv", Path("sales.csv").absolute()), session, print)
        for question, answer in expected.items():
            result = await result_of(session, joined(attachments, question))
            right += (is_right := str(answer) in result.text.replace(",", ""))
            print("✓" if is_right else "✕", question, answer, repr(result.text), repr(result.sources[0].passage.text))
            await branches.clear(session.history, lambda _: None)
    report("right", f"{right} of {len(expected)}")


def main(data="", name="", *options):
    folder = Path(data).absolute()
    if not (folder / "scifact-queries.jsonl").exists():
        sys.exit(f"Skipped: {folder} does not hold the data.\n{__doc__}")
    kept = recall_model()
    with temporary_home() as home, tempfile.TemporaryDirectory() as work:
        os.environ.update(sealed_off(), TUFFY_HOME=str(home))
        os.chdir(work)
        install_recall_model(kept)
        benchmark = {each.__name__: each for each in (scifact, scale, xquad, answers, table)}[name]
        asyncio.run(benchmark(folder, options))


if __name__ == "__main__":
    main(*sys.argv[1:])
