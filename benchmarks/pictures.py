"""With SmolVLM-256M: what a picture costs the first time, on a follow-up and after a compaction, and Esc meanwhile."""

import asyncio
import tempfile
import time
from contextlib import aclosing
from pathlib import Path
from statistics import median

from benchmarks.common import report
from tests.support.sight import drawn, seeing_model
from tuffy_tui.core.messages import Message, Request, Sampling
from tuffy_tui.engine.client import Engine
from tuffy_tui.engine.lock import ModelLock
from tuffy_tui.engine.options import LoadOptions
from tuffy_tui.models.machine import memory_of, this_machine
from tuffy_tui.models.projectors import projector_beside

PICTURE = drawn(size=(1280, 960))
QUESTION = Message("user", "What shape is this?", images=(PICTURE,))


def request(*messages):
    return Request(messages, "2026-01-01", Sampling(0, max_tokens=20), session="seeing")


async def answer(engine, *messages):
    """Its text, the tokens read, the seconds to its first token, and the tiles encoded so far."""
    started, first, reports = time.perf_counter(), None, []
    async for each in engine.generate(request(*messages)):
        first = first or ("text" in each and time.perf_counter() - started)
        reports.append(each)
    text = "".join(each.get("text", "") for each in reports)
    return text, reports[0]["total"] - reports[0]["cached"], first, reports[-1]["encoded"]


async def milliseconds_to_count(engine, images):
    seconds = []
    for length in range(200):
        started = time.perf_counter()
        await engine.count(request(Message("user", "x" * length, images=images)))
        seconds.append(time.perf_counter() - started)
    return 1000 * median(seconds)


async def milliseconds_to_stop(engine, picture):
    """From a cancel in mid-encoding until the engine has done the next thing."""

    async def ask():
        async with aclosing(engine.generate(request(Message("user", "And this?", images=(picture,))))) as reports:
            async for _ in reports:
                pass

    asking = asyncio.create_task(ask())
    await asyncio.sleep(0.7)
    started = time.perf_counter()
    asking.cancel()
    await asyncio.wait([asking])
    await engine.save(None, is_idle=False)
    return 1000 * (time.perf_counter() - started)


async def main(model, logs):
    engine = await Engine.start(ModelLock(), logs)
    try:
        options = LoadOptions(str(model), 4096, this_machine().cores, projector=projector_beside(model))
        async for _ in engine.load(options):
            pass
        await answer(engine, Message("user", "Hello."))
        before = memory_of(engine.pid)[0]
        said, read, whole, encoded = await answer(engine, QUESTION)
        report("a question with a picture", f"{read} tokens, {encoded} tiles, {whole:.2f} s")
        report("memory for seeing", f"{(memory_of(engine.pid)[0] - before) / 1e6:.0f} MB")
        for name, messages in (
            ("a follow-up", (QUESTION, Message("assistant", said.strip()), Message("user", "What colour is it?"))),
            ("after a compaction", (Message("user", "Sum up."), Message("assistant", "We met."), QUESTION)),
        ):
            _, read, seconds, now = await answer(engine, *messages)
            report(name, f"{read} tokens, {now - encoded} tiles, {seconds / whole:.1%}", "0 tiles")
        plain, pictured = [await milliseconds_to_count(engine, images) for images in ((), (PICTURE,))]
        report("a count without and with a picture", f"{plain:.2f} ms, {pictured:.2f} ms")
        stops = [await milliseconds_to_stop(engine, drawn(colour=colour)) for colour in ("blue", "green", "black")]
        report("Esc while encoding, worst of 3", f"{max(stops):.0f} ms", "200 ms")
    finally:
        await engine.stop()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        asyncio.run(main(seeing_model(), Path(folder)))
