"""What has been closed does not stay in memory."""

import gc
from weakref import WeakSet

import pytest

from tests.support.sessions import open_store, until
from tests.support.user import running
from tuffy_tui import AgentSession
from tuffy_tui.core.entries import Entry, Prompt, Reply, Setup
from tuffy_tui.core.session_info import SessionInfo


@pytest.fixture(params=["remote", "local"])
def either_model(request):
    if request.param == "remote":
        request.getfixturevalue("server")
        return
    tiny, configure = map(request.getfixturevalue, ("tiny", "configure"))
    preset = ("[models.tiny]", f"model = '{tiny}'", "threads = 1", "context = 2048", "max_tokens = 4")
    configure('default_model = "tiny"', *preset)


async def until_freed(objects, but_for=0):
    def is_freed():
        gc.collect()
        return len(objects) <= but_for

    await until(is_freed, lambda: f"{len(objects)} are left", 10)


async def test_a_closed_chat_is_freed(either_model):
    histories = WeakSet()
    async with running(no_tools=True) as user:
        for number in range(6):
            await user.ask("Hello")
            if number > 0:  # The first was made at launch, which the collector does not look at.
                histories.add(user.chat.history)
            await user.press("ctrl+n")
            await user.rests()
        await until_freed(histories)


async def test_a_long_chat_is_freed_each_time_that_it_is_closed(server):
    bodies = [Setup("s", "2026-01-01"), *(b for n in range(5000) for b in (Prompt(f"Q{n}?"), Reply(f"A{n}.")))]
    with open_store() as store:
        entries = [Entry(body, str(n - 1) if n else None, str(n)) for n, body in enumerate(bodies)]
        store.append(SessionInfo("long", "Long", "", "alpha", 0, 0), entries)
    histories = WeakSet()
    async with running() as user:
        for _ in range(3):
            await user.send("/resume long")
            await user.sees("A4999.")
            histories.add(user.chat.history)
            await user.press("ctrl+n")
            await user.sees("lists the commands")
        await until_freed(histories, but_for=1)  # The collector skips a long chat until the next one is closed.


async def test_a_closed_session_is_freed(either_model):
    locks = WeakSet()
    for _ in range(4):
        async with await AgentSession.open() as session:
            async for _ in session.send("Hello"):
                pass
            locks.add(session.services.lock)
    del session
    await until_freed(locks)
