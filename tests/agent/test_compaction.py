import pytest

from tests.support.server import Say, preset
from tests.support.sessions import events_of, only, result_of, saved
from tuffy_tui import AgentSession, Compacted, Notice, Progress
from tuffy_tui.core.entries import Compaction, Prompt

FILLER = "Some words to fill the window. "


def is_summary_request(request):
    return "Write only the summary" in request["messages"][-1]["content"]


async def fill(server, session):
    """Up to just under the threshold of `cramped`, so that one more message crosses it."""
    server.will(*[FILLER * 22] * 4)
    for number in range(4):
        assert not only(Compacted, await events_of(session, f"Question {number}"))


@pytest.fixture
async def session(server):
    async with await AgentSession.open("cramped") as session:
        await fill(server, session)
        yield session


async def test_older_turns_are_summarised_while_the_live_request_and_the_last_turn_stay(server, session):
    (compacted,) = only(Compacted, await events_of(session, live := FILLER * 8))
    assert compacted.tokens_before > 819 > 600 > compacted.tokens_after
    assert server.sent(-2)[:-1] == [*server.sent(-3), FILLER * 22]  # So the model has it all in its cache.
    assert "need no answer:]\n- They talked.\n\n[End of the notes.]" in server.sent()[1]
    assert not any("They talked" in each["content"] for each in server.requests[-1]["messages"][2:])
    assert server.sent()[-1].endswith(live)
    assert not any("Question 0" in text for text in server.sent())
    assert session.status().context.summary > 0
    assert len(only(Prompt, saved())) == 5
    assert not only(Compacted, await events_of(session, "And then?"))


async def test_a_task_under_way_stays_word_for_word_and_the_summary_is_asked_what_is_done(server, session):
    await events_of(session, task := f"Now rename the files. {FILLER * 8}")
    (asked,) = filter(is_summary_request, server.requests)
    for wanted in ("any wish of mine that still holds", "what is done", "what is still under way"):
        assert wanted in asked["messages"][-1]["content"]
    assert server.sent()[0] == server.sent(0)[0]  # The system prompt, where standing instructions are.
    assert server.sent()[-1].endswith(task)


@pytest.mark.parametrize("failure", [Say(status=500, raw=b"Down"), Say(""), Say("Half", finish=None)])
async def test_a_failed_summary_changes_nothing_and_the_turn_goes_on(server, session, failure):
    server.summaries.append(failure)
    events = await events_of(session, FILLER * 8)
    assert "Summarising failed" in only(Notice, events)[0].text
    assert (events[-1].outcome, only(Compaction, saved()), server.sent()[1]) == ("completed", [], "Question 0")
    assert sum(map(is_summary_request, server.requests)) == 1


async def test_a_full_chat_whose_summary_fails_drops_its_oldest_turns(server, session):
    server.summaries.append(Say(status=500, raw=b"Down"))
    events = await events_of(session, FILLER * 30)
    (dropped,) = only(Compacted, events)
    assert (dropped.tier, dropped.messages % 2, events[-1].outcome) == ("fallback", 0, "completed")
    assert ("dropped without a summary" in server.sent()[1], sum(map(is_summary_request, server.requests))) == (True, 1)


async def test_a_cancelled_summary_changes_nothing(server, session):
    server.summaries.append(Say("- Half", hold=True))
    result = await result_of(
        session, FILLER * 8, lambda event: isinstance(event, Progress) and event.stage == "summarising"
    )
    assert (result.outcome, only(Compaction, saved())) == ("interrupted", [])


async def test_a_summary_that_runs_on_is_cut_at_a_sentence(server, session):
    server.summaries.append(Say(FILLER * 500))
    compacted = await session.compact()
    assert compacted.summary.endswith("window.")
    assert len(compacted.summary) < 128 * 4
    assert await session.compact() is None


async def test_with_nothing_to_gain_nothing_is_recorded(server):
    async with await AgentSession.open() as session:
        assert await session.compact() is None
        await result_of(session, "Hi")
        assert await session.compact() is None
    assert only(Compaction, saved()) == []


async def test_an_early_compaction_takes_at_least_half_of_the_chat(server):
    server.will("Short.", FILLER * 9, "Short.")
    async with await AgentSession.open() as session:
        for text in "abc":
            await result_of(session, text)
        assert (await session.compact()).messages == 4


async def test_compaction_can_be_switched_off(server, configure):
    configure("[compaction]\nsummarise_at = false\nevict_at = false", preset("cramped", server, 1024))
    async with await AgentSession.open() as session:
        await fill(server, session)
        result = await result_of(session, FILLER * 40)
    assert "/compact" in result.remedy
    assert not any(map(is_summary_request, server.requests))
