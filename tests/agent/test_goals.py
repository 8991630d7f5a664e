import json

import pytest

from tests.support.agents import calling, shell
from tests.support.remote import kinds
from tests.support.server import preset
from tests.support.services import Answer, Fail, fake
from tests.support.sessions import events_of, only, result_of
from tests.support.terminal import tuffy
from tuffy_tui import AgentSession, GoalJudged
from tuffy_tui.agent.turn.goals import read_verdict


async def pursued(session, goal="The tests pass"):
    events = [event async for event in session.send("Fix it", goal=goal)]
    return events[-1], [(each.verdict, each.reason) for each in only(GoalJudged, events)]


async def test_work_goes_on_until_the_evaluator_says_yes(model):
    model.will(
        calling(shell("echo 1")),
        Answer(""),
        "No. Nothing shows it.",
        calling(shell("echo 2")),
        "All pass.",
        "Yes: it says so.",
    )
    async with await AgentSession.open() as session:
        result, verdicts = await pursued(session)
        assert only(GoalJudged, await events_of(session, "Thanks")) == []
    assert verdicts == [("unmet", "Nothing shows it."), ("met", "it says so.")]
    assert (result.outcome, result.text, result.requests, result.commands) == (
        "completed",
        "All pass.",
        4,
        ("echo 1", "echo 2"),
    )
    (first,), (second,) = (kinds(model.heard(number), "user") for number in (2, 5))
    assert ("The tests pass" in first, "only ran tools" in first, "Fix it" in first, "All pass." in second) == (
        True,
        True,
        False,
        True,
    )
    assert ("tools" in model.requests[2], "Nothing shows it." in model.heard(3)[-1][1]) == (False, True)


@pytest.mark.parametrize(
    ("script", "words"),
    [
        (["Done.", "Perhaps."], "no clear verdict"),
        (["Done.", Fail("quota")], "evaluator failed"),
        (["I will.", "No."] * 3, "no work with its tools for 3 turns"),
    ],
)
async def test_a_goal_pauses_and_the_next_message_resumes_it_after_a_resume_too(model, script, words):
    model.will(*script)
    async with await AgentSession.open() as session:
        result, verdicts = await pursued(session)
    assert (result.outcome, result.stop_reason, words in result.error) == ("limit", "goal_paused", True)
    assert [verdict for verdict, _ in verdicts].count("paused") == 1
    model.will("Now it is.", "YES")
    async with await AgentSession.open(resume=session.id) as session:
        assert [each.verdict for each in only(GoalJudged, await events_of(session, "Go on"))] == ["met"]


@pytest.mark.parametrize(("verdict", "status", "reason"), [("Yes.", 0, "end"), ("No.", 3, "max_turns")])
def test_completion_comes_before_the_turn_limit(model, verdict, status, reason):
    model.will("Done.", verdict)
    code, out, _ = tuffy("-p", "Fix it", "--goal", "It works", "--max-turns", 1, "--json")
    events = list(map(json.loads, out.splitlines()))
    assert (code, events[-1]["stop_reason"], "goal" in [event["type"] for event in events]) == (status, reason, True)


async def test_the_evaluator_can_be_a_model_of_its_own_and_its_tokens_count(model):
    with fake("vllm") as evaluator:
        model.set('default_model = "agent"', 'goal_model = "judge"', preset("judge", evaluator, model="plain"))
        evaluator.will("Yes.")
        async with await AgentSession.open() as session:
            result, _ = await pursued(session)
            assert (await result_of(session, "Hi")).model == "agent"
    assert (result.outcome, len(evaluator.requests)) == ("completed", 1)
    assert result.usage.output_tokens == evaluator.last_usage.output + model.last_usage.output


@pytest.mark.parametrize(
    ("text", "verdict"),
    [
        ("**Yes**, all pass.", "met"),
        ('```json\n{"met": false, "reason": "Two fail."}\n```', "unmet"),
        ("Verdict: NOT MET\nTwo fail.", "unmet"),
        ("Nothing is certain. Yes and no.", "paused"),
        ("Met? No. The tests still fail.", "unmet"),
        ("Yes/No: No", "unmet"),
        ("Goal met: yes", "met"),
        ("True completion has not been shown.", "paused"),
        ("Yes. No, they fail.", "paused"),
        ("", "paused"),
    ],
)
def test_a_verdict_is_read_in_the_forms_that_models_write(text, verdict):
    assert read_verdict(text).verdict == verdict
