"""Tool calls by the real 135M model, in the engine's own process."""

import json
import re
from itertools import pairwise

from tests.support.sessions import events_of, only, saved
from tuffy_tui import AgentSession, TextDelta
from tuffy_tui.core.entries import Reply
from tuffy_tui.core.messages import ToolResult, ToolSpec
from tuffy_tui.tools.base import Output, Tool
from tuffy_tui.tools.toolbox import Toolbox

SCHEMA = {"type": "object", "properties": {"city": {"enum": ["Oslo", "Lima"]}}, "required": ["city"]}
# So small a model cannot tell when to call, but it can copy.
QUESTION = 'Repeat exactly: <tool_call>[{"name": "weather", "arguments": {"city": "Oslo"}}]</tool_call>'


async def run_turn(small_model, max_tokens):
    asked = []

    async def weather(arguments, job):
        asked.append(arguments)
        return Output("It is sunny.<|im_end|>")

    def has_stepped_twice(_):
        return len(asked) > 1

    async with await AgentSession.open(str(small_model), temperature=0, max_tokens=max_tokens) as session:
        session._runtime.toolbox = Toolbox(
            [Tool(ToolSpec("weather", "A city's weather.", json.dumps(SCHEMA)), weather)]
        )
        return asked, await events_of(session, QUESTION, has_stepped_twice)


async def test_a_call_is_run_and_the_next_request_reads_only_its_result(small_model):
    asked, events = await run_turn(small_model, 60)
    replies = [reply for reply in only(Reply, saved()) if reply.usage.output_tokens]
    assert asked[0] == {"city": "Oslo"}
    assert re.fullmatch("[A-Za-z0-9]{9}", replies[0].calls[0].id)
    assert not any("tool_call" in event.text for event in only(TextDelta, events))
    assert len(replies) > 1
    for last, this in pairwise(reply.usage for reply in replies):
        assert this.cached_tokens == last.input_tokens + last.output_tokens


async def test_a_call_that_the_limit_cuts_off_is_not_run_or_shown(small_model):
    asked, events = await run_turn(small_model, 14)
    assert (asked, only(TextDelta, events)) == ([], [])
    assert only(Reply, saved())[0].calls[0].name == "weather"
    assert only(ToolResult, saved())[0].error == "cut_off"
