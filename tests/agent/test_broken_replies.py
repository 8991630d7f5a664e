"""A reply that broke off and is being asked for again: no text that was on the screen is lost."""

import json
import sqlite3
from contextlib import closing

import pytest

from tests.support.headless import headless
from tests.support.server import Say, preset
from tests.support.sessions import open_store, saved, until
from tuffy_tui.core.entries import Reply
from tuffy_tui.core.events import TextDelta
from tuffy_tui.core.paths import Paths

LONG = "A long first attempt, which breaks off."


@pytest.fixture(autouse=True)
def retrying(server, configure, monkeypatch):
    monkeypatch.setattr("tuffy_tui.agent.model.retries.backoff", lambda _: 0)
    configure(preset("alpha", server, max_retries=2))


def alternatives():
    with open_store() as store:
        return [entry.body.text for entry in store.load(store.sessions()[0].id).others]


def pending():
    with closing(sqlite3.connect(Paths.for_user().store)) as db:
        return [json.loads(body).get("text") for (body,) in db.execute("SELECT body FROM pending")]


async def start_second_attempt(app, server, text):
    server.will(Say([LONG], finish=None), Say([text], hold=True))
    await app.enter("Hi")
    await until(lambda: len(app.got(TextDelta)) == 2)


async def test_a_quit_keeps_the_attempt_on_the_screen_and_a_longer_one_beside_it(server):
    async with headless() as app:
        await start_second_attempt(app, server, "Short")
    assert (saved()[-1].text, saved()[-1].outcome, alternatives()) == ("Short", "interrupted", [LONG])


async def test_a_crash_would_keep_the_attempt_on_the_screen(server):
    async with headless() as app:
        await start_second_attempt(app, server, "Short")
        await until(lambda: pending() == ["Short"], pending, seconds=10)


async def test_after_a_stop_the_longer_attempt_is_one_step_back_and_counts_as_no_turn(server):
    async with headless() as app:
        await start_second_attempt(app, server, "Short")
        app.chat.stop()
        await app.rests()
        assert app.messages == ["Hi", "Short"]
        await app.do("/previous")
        assert app.messages == ["Hi", LONG]
    async with headless(resume_latest=True) as app:
        assert (app.messages, app.chat.agent.status().turns) == (["Hi", LONG], 1)


async def test_an_attempt_that_only_repeats_the_start_of_a_longer_one_is_not_kept_twice(server):
    async with headless() as app:
        await start_second_attempt(app, server, LONG[:6])
    assert (saved()[-1].text, alternatives()) == (LONG, [])


async def test_a_refusal_of_the_tools_after_a_broken_attempt_keeps_its_text(server):
    refusal = Say(status=400, raw=b'{"error": {"message": "This model does not support tools."}}')
    server.will(Say([LONG], finish=None), refusal, Say(hold=True, text=[]))
    async with headless() as app:
        await app.enter("Hi")
        await until(lambda: len(server.requests) == 3 or app.chat.last_result)
    assert [body.text for body in saved() if isinstance(body, Reply)] == [LONG]
