"""A real model that reasons and has a call syntax of its own."""

from itertools import pairwise
from pathlib import Path

import pytest

from tests.support.sessions import only, result_of, saved
from tuffy_tui import AgentSession
from tuffy_tui.agent.model.reasoning import set_thinking
from tuffy_tui.core.entries import Reply

pytestmark = [pytest.mark.slow, pytest.mark.timeout(600)]  # Another test's model may share the cores.


@pytest.fixture
def opened(smollm3, configure):
    def opened(*sampling):
        configure("[memory]\nenabled = false", "[sampling]\ntemperature = 0\nmax_tokens = 300", *sampling)
        return AgentSession.open(str(smollm3), permissions="allow-all")

    return opened


async def test_it_calls_a_tool_reads_only_the_result_and_goes_on_after_a_compaction(opened):
    Path("code.sh").write_text("echo $((4700 + 11))")
    async with await opened() as session:
        result = await result_of(session, "Run `sh ./code*` and tell me the number that it prints.")
        assert (len(result.commands), "4711" in result.text, only(Reply, saved())[0].reasoning) == (1, True, "")
        for last, this in pairwise(reply.usage for reply in only(Reply, saved())):
            assert this.cached_tokens == last.input_tokens + last.output_tokens
        for animals in ("otters", "beavers", "herons"):  # More than the longest summary.
            await result_of(session, f"Describe {animals} in 150 words.")
        await result_of(session, "Thanks!")
        assert await session.compact()
        answer = (await result_of(session, "What is the capital of Peru?")).text
    assert ("Lima" in answer, "summar" in answer.lower()) == (True, False)


async def test_it_reasons_when_that_is_on_and_answers_at_its_budget(opened):
    async with await opened("reasoning_budget = 80") as session:
        await set_thinking(session.history, session.model.provider, "on", lambda _: None)
        result = await result_of(session, "What is 12 times 12?")
    assert (bool(only(Reply, saved())[0].reasoning), "144" in result.text, "think>" in result.text) == (
        True,
        True,
        False,
    )


async def test_its_tools_do_not_keep_it_from_answering_what_it_knows(opened):
    async with await opened() as session:
        result = await result_of(session, "Who wrote Hamlet?")
    assert ("Shakespeare" in result.text, result.requests) == (True, 1)
