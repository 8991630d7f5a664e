"""Titles, saving and profiles across the chats of one launch, with no terminal."""

import re
import shlex
from pathlib import Path

import pytest

from tests.support.filler import varied
from tests.support.headless import headless
from tests.support.models import STARTER, real_model
from tests.support.sessions import engines, only, saved, until
from tests.support.terminal import tuffy
from tuffy_tui.app.titles import make_title, title_in
from tuffy_tui.core.entries import Reply
from tuffy_tui.core.messages import Sampling


def test_an_answer_that_is_no_title_is_dropped():
    assert title_in("**Title:** Rivers of France\nBecause you asked.") == "Rivers of France"
    assert title_in("Sure! I would be very happy to help you with a title for this chat of ours today.") == ""


@pytest.mark.slow
async def test_a_title_keeps_a_long_word_whole(monkeypatch):
    monkeypatch.setattr("tuffy_tui.app.titles.SECONDS_OF_REST", 0)
    async with headless(model=str(real_model(STARTER)), no_tools=True, sampling=Sampling(0, max_tokens=30)) as app:
        await app.do("Wie funktioniert die Arbeitsunfähigkeitsbescheinigung in Deutschland?")
        await make_title(app.chat.agent)  # A reply that is cut short starts none.
        assert app.chat.history.info.titled_by == "model"
        assert "Arbeitsunfähigkeitsbescheinigung" in app.chat.history.info.title


@pytest.mark.slow
async def test_a_real_model_titles_its_chat_and_a_new_chat_loads_nothing(small_model, monkeypatch):
    monkeypatch.setattr("tuffy_tui.app.titles.SECONDS_OF_REST", 0)
    async with headless(model=str(small_model), context=1024, sampling=Sampling(0, max_tokens=60)) as app:
        await app.do("What is the capital of France?")
        await until(lambda: app.chat.history.info.titled_by == "model")
        assert re.search("France|Paris", app.chat.history.info.title)
        engine = engines()
        await app.do("And of Italy?")
        first, second = only(Reply, saved())
        assert second.usage.cached_tokens >= first.usage.input_tokens + first.usage.output_tokens - 1
        await app.do("/new")
        await app.do("What is the capital of Spain?")
        assert engines() == engine


def limit_disk(app, pages):
    return app.chat.services.store(
        lambda store: store.read(lambda db: db.execute(f"PRAGMA max_page_count = {pages}").fetchall())
    )


async def test_a_chat_that_was_left_unsaved_catches_up_by_itself(server, monkeypatch):
    monkeypatch.setattr("tuffy_tui.agent.history.history.SECONDS_BETWEEN_TRIES", 0.05)
    server.will("A1", varied("word " * 3000))
    async with headless() as app:
        await app.do("One")
        first = app.chat.history
        await limit_disk(app, 1)
        await app.do("Two")
        assert first.is_behind
        await app.do("/new")
        await limit_disk(app, 10**6)
        await until(lambda: len(only(Reply, saved(first.info.id))) == 2)


async def test_a_chat_that_is_unsaved_at_the_end_goes_into_a_file_that_imports(server):
    server.will("A1", varied("word " * 3000))
    async with headless() as app:
        await app.do("One")
        await limit_disk(app, 1)
        await app.do("Two")
    (message,) = app.chat.services.exit_messages
    assert tuffy(*shlex.split(message.partition(": tuffy ")[2]))[0] == 0
    assert [each.text for each in only(Reply, saved())] == ["A1", varied("word " * 3000)]


async def test_a_profile_from_the_command_line_is_every_new_chats(server):
    (folder := Path.home() / ".agents/agents").mkdir(parents=True)
    (folder / "rev.md").write_text("---\nname: rev\ndescription: r\ntools: read_file\n---\nYou review.")
    async with headless(profile="rev") as app:
        for line in ("One", "/new", "Two"):
            await app.do(line)
        assert ("You review." in server.sent()[0], len(server.requests[-1]["tools"])) == (True, 1)
