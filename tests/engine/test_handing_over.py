"""A batch that is being read ahead is finished for whoever needs it, and aborted for anyone else."""

import asyncio
import json
from contextlib import aclosing
from types import SimpleNamespace

import pytest

from tests.support.sessions import until
from tuffy_tui.core.messages import Message, Request
from tuffy_tui.engine.client import Engine
from tuffy_tui.engine.lock import ModelLock
from tuffy_tui.engine.process import ChildProcess


class SilentProcess:
    """It stays at its first request, as a real one does for the length of a batch."""

    def __init__(self):
        self.cancels = []
        self.stdin = SimpleNamespace(write=self.receive, is_closing=lambda: False, close=lambda: None)
        self.stdout = asyncio.StreamReader()

    def receive(self, line):
        if (message := json.loads(line))["op"] == "cancel":
            self.cancels.append("graceful" if message["graceful"] else "at once")

    async def wait(self):
        return 0


def draft(text, session="one"):
    return Request((Message("system", "Be brief."), Message("user", text)), "2026-01-01", session=session)


async def drain(reports):
    async with aclosing(reports):
        async for _ in reports:
            pass


async def how_it_is_stopped(typed, sent, *, is_whole=False, is_left=False):
    engine = Engine(ChildProcess(child := SilentProcess(), "The engine", None), lock := ModelLock())
    reports = engine.read_ahead(typed, None, is_idle=False, is_whole=is_whole)
    reading = asyncio.create_task(drain(reports))
    await until(lambda: lock.holder)
    if is_left:
        reading.cancel()
        await asyncio.wait([reading])
    turn = asyncio.create_task(drain(engine.generate(sent)))
    await until(lambda: lock.waiting)
    how = child.cancels[-1]
    for task in (turn, reading):
        task.cancel()
    child.stdout.feed_eof()
    return how


@pytest.mark.parametrize("is_left", [False, True])
@pytest.mark.parametrize(
    ("is_whole", "sent", "how"),
    [
        (False, draft("Why is the sky blue?"), "graceful"),
        (False, draft("Why is the sea blue?"), "graceful"),
        (False, draft("How is the sky?"), "at once"),
        (False, draft("Why is the sky", "another"), "at once"),
        (True, draft("Why is the sky"), "graceful"),
        (True, draft("Why is the sky blue?"), "at once"),
    ],
)
async def test_how_a_message_stops_the_reading_ahead(is_left, is_whole, sent, how):
    assert await how_it_is_stopped(draft("Why is the sky"), sent, is_whole=is_whole, is_left=is_left) == how


async def test_what_is_read_before_a_chat_has_begun_serves_its_first_message():
    assert await how_it_is_stopped(draft("Why is", session=""), draft("Why is the sky blue?")) == "graceful"
