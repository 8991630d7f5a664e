"""The contract again, against a mock that other people wrote."""

from types import SimpleNamespace

import httpx
import pytest

from tests.support.remote import Weather, chatting
from tests.support.server import preset
from tests.support.sessions import events_of, only
from tuffy_tui import Compacted, Retry

BASES = {
    "openai-chat": ("/v1", "openai-chat", "openai"),
    "openai-responses": ("/v1", "openai-responses", "openai"),
    "anthropic": ("/anthropic", "anthropic", "anthropic"),
    "gemini": ("/gemini", "gemini", "gemini"),
    "groq": ("/groq/openai/v1", "openai-chat", "groq"),
    "mistral": ("/mistral/v1", "openai-chat", "mistral"),
}
ANSWER = {"type": "reply", "text": "It is sunny in Oslo all week long."}


@pytest.fixture(scope="module")
def mock():
    from llmock.testing import LLMockServer

    with LLMockServer() as server, httpx.Client(base_url=server.url, trust_env=False) as control:
        yield SimpleNamespace(root=server.url, control=control)


@pytest.fixture(params=BASES)
async def turn(request, mock, configure):
    """Runs a turn against the given behaviours."""
    path, provider, service = BASES[request.param]
    settings = {"provider": provider, "service": service, "input_price": 1, "output_price": 1}
    configure(preset("mock", SimpleNamespace(url=mock.root + path), 8192, **settings))
    mock.control.post("/_llmock/reset").raise_for_status()

    async def turn(*behaviors, text="The weather?"):
        mock.control.post("/_llmock/scenario", json={"behaviors": behaviors}).raise_for_status()
        return await events_of(session, text)

    turn.weather = Weather()
    async with chatting(weather=turn.weather) as session:
        yield turn


async def test_a_call_and_an_answer(turn):
    result = (
        await turn({"type": "reply", "tool_calls": [{"name": "weather", "arguments": {"city": "Oslo"}}]}, ANSWER)
    )[-1]
    assert (result.outcome, result.text, turn.weather.asked) == ("completed", ANSWER["text"], ["Oslo"])
    assert result.usage.input_tokens > result.usage.output_tokens > 0


async def test_statuses_that_may_pass_are_retried(turn):
    for status in (408, 429, 500, 502, 503, 504, 529):
        events = await turn({"type": "fail", "status": status, "retry_after": 0.01}, ANSWER)
        assert (status, len(only(Retry, events)), events[-1].text) == (status, 1, ANSWER["text"])


async def test_other_statuses_are_not(turn):
    for status in (400, 401, 403, 404, 422):
        events = await turn({"type": "fail", "status": status})
        assert (status, only(Retry, events), events[-1].outcome) == (status, [], "failed")
        assert (f"HTTP {status}" in events[-1].error, "{" in events[-1].error) == (True, False)


@pytest.mark.parametrize("kind", ["disconnect", "truncate", "malformed"])
async def test_a_broken_stream_is_retried(turn, kind):
    events = await turn({"type": "stream_fault", "kind": kind, "after_chunks": 3}, ANSWER, ANSWER)
    assert (len(only(Retry, events)), events[-1].outcome, events[-1].text) == (1, "completed", ANSWER["text"])


async def test_an_overflow_is_compacted_away(turn):
    for number in range(4):
        await turn(ANSWER, text=f"Message {number}. " + "Some plain words. " * 200)
    refusal = {"type": "fail", "status": 413, "message": "Request too big"}
    events = await turn(refusal, *[ANSWER] * 4)
    assert (len(only(Compacted, events)), events[-1].outcome) == (1, "completed")
