"""Tool calls by the real 135M model, in the engine's own process."""

import re
from itertools import pairwise

import pytest

from tests.support.sessions import events_of, only, saved
from tuffy_tui import AgentSession, TextDelta
from tuffy_tui.core.entries import Reply
from tuffy_tui.core.messages import ToolResult
from tuffy_tui.core.tool_table import SPECS
from tuffy_tui.tools.base import Output, Tool
from tuffy_tui.tools.toolbox import Toolbox

QUESTION = 'Rewrite this: <tool_call>[{"name": "read_file", "arguments": {"path": "a.txt"}}]</tool_call>'


@pytest.fixture
def run_turn(small_model, monkeypatch):
    """So small a model cannot tell when to call. It can copy a call, given a prompt that never varies."""
    monkeypatch.setattr("tuffy_tui.context.prompts.system_prompt", lambda *_, **__: "You are Tuffy.")
    asked = []

    async def read(arguments, job):
        asked.append(arguments)
        return Output("A note about otters.<|im_end|>")

    async def run_turn(max_tokens):
        async with await AgentSession.open(str(small_model), temperature=0, max_tokens=max_tokens) as session:
            session.toolset.built_in = Toolbox([Tool(SPECS["read_file"], read)])
            return asked, await events_of(session, QUESTION, lambda _: len(asked) > 1)

    return run_turn


async def test_a_call_is_run_and_the_next_request_reads_only_its_result(run_turn):
    asked, events = await run_turn(40)
    replies = [reply for reply in only(Reply, saved()) if reply.usage.output_tokens]
    assert asked[0] == {"path": "a.txt"}
    assert re.fullmatch("[A-Za-z0-9]{9}", replies[0].calls[0].id)
    assert not any("tool_call" in event.text for event in only(TextDelta, events))
    assert len(replies) > 1
    for last, this in pairwise(reply.usage for reply in replies):
        assert this.cached_tokens == last.input_tokens + last.output_tokens


async def test_a_call_that_the_limit_cuts_off_is_not_run_or_shown(run_turn):
    asked, events = await run_turn(21)  # Inside the call, whether or not it first copies "Rewrite this:".
    assert (asked, "<" in "".join(event.text for event in only(TextDelta, events))) == ([], False)
    assert only(Reply, saved())[0].calls[0].name == "read_file"
    assert only(ToolResult, saved())[0].error == "cut_off"
