"""How soon a real engine that is at background work has started on the user's request instead."""

import asyncio
import random
import tempfile
import time
from contextlib import aclosing, suppress
from dataclasses import replace
from pathlib import Path
from statistics import median

from benchmarks.common import report
from benchmarks.timed_app import DATA, WINDOW, parser_for, record
from tuffy_tui.core.messages import Message, Request, Sampling
from tuffy_tui.engine.client import Engine, PreemptedError
from tuffy_tui.engine.lock import ModelLock
from tuffy_tui.engine.options import LoadOptions
from tuffy_tui.engine.protocol import SnapshotSettings
from tuffy_tui.models.machine import this_machine

TRIES = 8
CHAT = Request(
    (Message("user", "Hello."), Message("assistant", "Hello!")), "2026-01-05", Sampling(seed=1), session="chat"
)


def asking(text, **options):
    return replace(CHAT, messages=(*CHAT.messages, Message("user", text)), **options)


def following(request):
    return replace(request, messages=(*request.messages, Message("assistant", "Yes."), Message("user", "Never mind.")))


async def seconds_to_take_over(engine, work, sign, delay, message):
    """The `work` is under way once a report has the key `sign`. `None` if it ended before it had to give way."""
    under_way = asyncio.Event()

    async def at_work():
        try:
            with suppress(PreemptedError):
                async for event in work:
                    if sign in event:
                        under_way.set()
        finally:
            under_way.set()

    background = asyncio.create_task(at_work())
    await under_way.wait()
    await asyncio.sleep(delay)
    started, is_at_work = time.monotonic(), not background.done()
    async with aclosing(engine.generate(message)) as reports:
        await anext(reports)
        seconds = time.monotonic() - started
    await background
    return seconds if is_at_work else None


async def saving(engine, draft, folder):
    """The chat is in the cache, and none of it on disk."""
    async for _ in engine.generate(replace(draft, sampling=Sampling(max_tokens=1))):
        pass
    await asyncio.sleep(1)  # Idle work waits for a calm.
    for file in folder.glob("snapshots/*/*"):
        file.unlink()
    yield {"saving": True}
    await engine.save(None, is_idle=True)


async def measure(arguments, folder):
    engine, delays, results = await Engine.start(ModelLock(), folder), random.Random(0), {}
    draft = asking("".join((DATA / name).read_text() for name in ("minutes.txt", "survey.txt")))
    aside = asking("Tell me a long story about a lighthouse.", is_background=True, is_aside=True)
    try:
        options = LoadOptions(str(arguments.model), WINDOW, this_machine().cores)
        async for _ in engine.load(options, SnapshotSettings(str(folder / "snapshots"), 10**9)):
            pass
        for doing, sign, work, latest in (
            ("reading a draft", "read", lambda: engine.read_ahead(draft, None, is_idle=False), 1),
            ("writing aside", "text", lambda: engine.generate(aside), 1),
            ("saving a snapshot", "saving", lambda: saving(engine, draft, folder), 0.05),
        ):
            message = following(draft) if sign == "saving" else asking("Never mind.")
            waits = (latest * delays.uniform(0.1, 1) for _ in range(TRIES))
            tries = [await seconds_to_take_over(engine, work(), sign, wait, message) for wait in waits]
            results[doing] = tries = [1000 * seconds for seconds in tries if seconds is not None]
            record(arguments.folder, "preemption", results)
            figure = f"{max(tries):.0f} ms, median {median(tries):.0f} ms"
            report(f"yielding while {doing}, worst of {len(tries)}", figure, "200 ms")
    finally:
        await engine.stop()


def main():
    arguments = parser_for(__doc__).parse_args()
    with tempfile.TemporaryDirectory() as folder:
        asyncio.run(measure(arguments, Path(folder)))


if __name__ == "__main__":
    main()
