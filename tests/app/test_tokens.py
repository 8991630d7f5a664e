"""Seeing what a model considered, and editing its reply, with no terminal."""

import asyncio
from contextlib import closing

import pytest

from tests.support.headless import headless
from tests.support.sessions import only, saved, until
from tuffy_tui.context.prompts import CONTINUE
from tuffy_tui.context.token_places import edited_tokens
from tuffy_tui.context.tree import forks_of, last_message
from tuffy_tui.core.edits import edits_after, edits_line
from tuffy_tui.core.entries import Edit, Reply
from tuffy_tui.core.errors import ProviderError, UsageError
from tuffy_tui.core.events import Restarted, Scored
from tuffy_tui.engine.channel import Channel
from tuffy_tui.providers.local import LocalProvider
from tuffy_tui.store.store import Store
from tuffy_tui.store.transfer.markdown import as_markdown

QUESTION = "What is the capital of France?"


@pytest.fixture
def local(configure, small_model):
    configure("titles = false\n[memory]\nenabled = false\n[sampling]\ntemperature = 0\nmax_tokens = 12\n")
    return {"model": str(small_model), "no_tools": True}


def last(app):
    """The last reply's id, the reply, and its tokens."""
    entry = last_message(app.chat.history.entries)
    return entry.id, entry.body, app.chat.history.tokens.replies.get(entry.id)


def read_again(reply):
    return reply.usage.input_tokens - reply.usage.cached_tokens


async def rewrite(app, text, *, continues):
    await app.do("/rewrite")
    app.views[-1].finish(text, continues)
    await app.rests()


@pytest.mark.slow
async def test_a_real_model_goes_on_from_an_alternative_and_an_edit_without_reading_again(local, monkeypatch):
    sent, send = [], Channel.send

    def recorded(channel, op, args, *rest, **options):
        sent.append(args)
        return send(channel, op, args, *rest, **options)

    monkeypatch.setattr(Channel, "send", recorded)
    async with headless(**local) as app:
        await app.do(QUESTION)
        entry, first, tokens = last(app)
        assert (tokens, app.got(Scored), "wants_tokens" in str(sent), "'start'" in str(sent)) == (None, [], 0, 0)

        await app.do("/tokens")
        tokens = last(app)[2]
        assert ("".join(each.text for each in tokens), tokens[-1].part) == (first.text, "end")
        at = [each.text for each in tokens].index(" Paris")
        assert tokens[at].candidates[0].label == " Paris"
        assert 0.5 < tokens[at].probability < sum(each.probability for each in tokens[at].candidates) < 1.001

        other = tokens[at].candidates[1]
        await app.do(f"/alternatives {entry} {at} {other.id}")
        chosen, reply, varied = last(app)
        before = first.text[: first.text.index(" Paris")]
        assert reply.text.startswith(before + other.label)
        assert (reply.usage.input_tokens, read_again(reply)) == (first.usage.input_tokens + at + 1, 1)
        assert (varied[:at], varied[at].probability) == (tokens[:at], other.probability)
        assert (reply.edits, edited_tokens(reply, varied)) == ((Edit(other.label, len(before)),), {at})
        assert app.chat.history.tokens.is_scored(chosen)
        assert forks_of(app.chat.history.entries, app.chat.history.others)[chosen].starts == [entry, chosen]

        await app.do("/previous")
        await rewrite(app, f"{before} a large ", continues=True)
        _, reply, edited = last(app)
        assert reply.text.startswith(f"{before} a large ")
        assert read_again(reply) <= 2
        assert "".join(edited[at].text for at in sorted(edited_tokens(reply, edited))) == " a large"

        await app.do("Thanks")
        assert last(app)[1].usage.cached_tokens >= reply.usage.input_tokens + reply.usage.output_tokens
    assert "*Your words: “a large”*" in as_markdown(app.chat.history.whole())

    async with headless(resume_latest=True, **local) as app:
        earlier = next(each.id for each in app.chat.history.entries if isinstance(each.body, Reply))
        await app.do(f"/alternatives {earlier}")
        view = app.views[-1]
        assert "".join(each.text for each in view.tokens) == reply.text
        assert view.tokens[view.place].probability == min(each.probability for each in view.tokens)
        assert view.tokens[0].probability == pytest.approx(tokens[0].probability, abs=0.05)


async def test_an_edit_is_kept_if_the_model_fails_and_a_failed_choice_changes_nothing(configure, tiny, monkeypatch):
    configure("titles = false\n[memory]\nenabled = false\n[sampling]\nmax_tokens = 8\nseed = 1\n")
    async with headless(model=str(tiny), no_tools=True, incognito=True) as app:
        await app.do("/tokens", "Hi")
        entry, _, tokens = last(app)

        async def fail(*_):
            raise ProviderError("It broke.")
            yield

        monkeypatch.setattr(LocalProvider, "stream", fail)
        await app.do(f"/alternatives {entry} 0 {tokens[0].candidates[1].id}")
        assert last(app)[0] == entry
        await rewrite(app, "My own words", continues=True)
        assert (last(app)[1].text, last(app)[1].problem) == ("My own words", "It broke.")

        monkeypatch.setattr(type(app.chat.agent.model), "ready", lambda *_: anext(fail()))
        await rewrite(app, "My own words, and more", continues=True)
        assert (app.messages, bool(last(app)[1].edits)) == (["Hi", "My own words, and more"], True)


async def test_an_edit_outlasts_a_stop_before_it_starts_and_a_quit_before_the_model_has_it(
    configure, tiny, monkeypatch
):
    configure("titles = false\n[memory]\nenabled = false\n[sampling]\nmax_tokens = 8\nseed = 1\n")
    async with headless(model=str(tiny), no_tools=True) as app:
        await app.do("Hi", "/rewrite")
        app.views[-1].finish("Stopped at once", True)
        app.chat.stop()
        assert app.chat.draft.text == "Stopped at once"

        asked = asyncio.Event()

        async def hang(*_):
            asked.set()
            await asyncio.Event().wait()

        monkeypatch.setattr(type(app.chat.agent.model), "ready", hang)
        app.views[-1].finish("My own words", True)
        await asked.wait()
    with closing(Store(app.chat.services.paths.store)) as store:
        assert [hit.info.id for hit in store.search("own words")] == [app.chat.history.info.id]


async def test_a_server_has_no_probabilities_and_is_asked_for_the_rest_of_an_edit(server):
    server.will("The sky is green today.", " and clear.")
    async with headless() as app:
        with pytest.raises(UsageError, match="no reply yet"):
            await app.do("/rewrite")
        await app.do("Hi")
        for command in ("/tokens", "/alternatives"):
            with pytest.raises(UsageError, match="no token probabilities"):
                await app.do(command)
        await rewrite(app, "The sky is blue today.", continues=False)
        assert (app.messages, app.chat.history.totals.turns) == (["Hi", "The sky is blue today."], 1)
        with pytest.raises(UsageError, match="empty"):
            app.views[-1].finish(" ", True)
        await rewrite(app, "The sky is blue", continues=True)
        assert "asked for the rest" in app.views[-1].note
        assert server.sent()[1:] == ["Hi", "The sky is blue", CONTINUE]
    assert [each.edits for each in only(Reply, saved())] == [(Edit(" blue", 10),), ()]


@pytest.mark.parametrize(
    ("ahead", "messages", "draft"),
    [
        ("/status", ["Hi", "Mine", CONTINUE, "Fine.", "Later", "Fine."], ""),
        ("/clear", [], "Mine\n\nLater"),
        ("/compare beta", ["Hi", "Fine."], "Mine\n\nLater"),
    ],
)
async def test_an_edit_waits_for_other_work_and_is_the_draft_if_it_no_longer_applies(pair, ahead, messages, draft):
    async with headless() as app:
        await app.do("Hi", "/rewrite")
        editor, other_work = app.views[-1], asyncio.Event()
        app.chat.enqueue("/tokens", other_work.wait)
        await until(lambda: app.chat.running)
        await app.enter(ahead)
        editor.finish("Mine", True)
        await app.enter("Later")
        other_work.set()
        await app.rests()
        assert (app.messages, app.chat.draft.text) == (messages, draft)


async def test_continuing_an_edit_loads_a_model_whose_loading_was_stopped(server):
    async with headless() as app:
        await app.do("Hi")
        app.chat.agent.model.provider, app.chat.deferred_model = None, "alpha"
        await rewrite(app, "Mine", continues=True)
        assert server.sent()[1:] == ["Hi", "Mine", CONTINUE]


@pytest.mark.parametrize(
    ("versions", "line"),
    [
        (["One two three"], ""),
        (["One three"], "Edited by you"),
        (["One 2 three", "Zero One 2 three"], "Your words: “Zero” · “2”"),
        (["One 2 three", "One three"], "Edited by you"),
        (["One two three, 四"], "Your words: “, 四”"),
    ],
)
def test_the_users_words_are_followed_through_edits(versions, line):
    reply = Reply("One two three")
    for text in versions:
        reply = Reply(text, edits=edits_after(reply, text))
    assert edits_line(reply.edits) == line


@pytest.mark.slow
async def test_a_continued_reply_is_scored_and_edited_as_one(local):
    async with headless(**local) as app:
        await app.do("Tell me a long story.", "/continue", "/tokens")
        replies = app.chat.history.tokens.replies.values()
        whole = "".join(app.messages[1:])
        assert (len(replies), "".join(each.text for tokens in replies for each in tokens)) == (2, whole)
        await rewrite(app, f"{whole} Suddenly", continues=True)
        assert (app.views[-1].text, len(app.messages)) == (whole, 2)
        assert (last(app)[1].edits, read_again(last(app)[1]) <= 2) == ((Edit(" Suddenly", len(whole)),), True)
        assert app.got(Restarted)[0].edits == last(app)[1].edits


@pytest.mark.slow
async def test_a_reasoning_model_branches_within_its_reasoning_from_the_cache(configure, smollm3):
    configure("titles = false\n[memory]\nenabled = false\n[sampling]\nreasoning_budget = 12\nmax_tokens = 24\n")
    async with headless(model=str(smollm3), no_tools=True) as app:
        await app.do("/think on", "Name a colour.", "/tokens", "/think off")
        entry, first, tokens = last(app)
        assert "</think>" in "".join(each.text for each in tokens if each.is_forced)
        await app.do(f"/alternatives {entry} 5 {tokens[5].candidates[1].id}")
        reply = last(app)[1]
        assert reply.reasoning.startswith("".join(each.text for each in tokens[:5]).lstrip())
        assert (reply.usage.input_tokens, read_again(reply)) == (first.usage.input_tokens + 6, 1)
        assert reply.edits[0].is_in_reasoning
