import socket
from types import SimpleNamespace

import pytest

from tests.support.server import Say, preset
from tests.support.sessions import events_of, only, result_of
from tuffy_tui import AgentSession, ReasoningDelta, TuffyError
from tuffy_tui.providers.sse import event_data


async def test_events_are_read_whole_at_any_chunking():
    stream = ": ping\r\n\r\ndata: 北\u2028京\r\ndata:two\r\n\r\nevent: x\rdata: b\r\rdata: c\n\ndata: last\n".encode()

    async def chunks(size):
        for start in range(0, len(stream), size):
            yield stream[start : start + size]

    for size in range(1, 12):
        assert [data async for data in event_data(chunks(size))] == ["北\u2028京\ntwo", "b", "c", "last"]


@pytest.mark.parametrize("say", [Say("Four.", reasoning="Hm."), Say("<think>Hm.</think>Four.")])
async def test_reasoning_comes_apart_from_the_answer_and_is_not_sent_back(server, say):
    server.will(say)
    async with await AgentSession.open() as session:
        events = await events_of(session, "2+2?")
        await result_of(session, "Sure?")
    assert ("".join(delta.text for delta in only(ReasoningDelta, events)), events[-1].text) == ("Hm.", "Four.")
    assert "Hm." not in str(server.requests[-1])


async def test_only_chosen_settings_are_sent_and_no_key_unasked(server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-meant-for-openai")
    async with await AgentSession.open(max_tokens=7) as session:
        await result_of(session, "Hi")
    assert set(server.requests[0]) == {"model", "messages", "stream", "stream_options", "max_tokens"}
    assert "Authorization" not in server.headers[0]


async def test_counts_are_marked_as_estimates_and_follow_the_servers(server):
    server.will(Say(usage=False))
    async with await AgentSession.open() as session:
        assert (await result_of(session, "Hi")).usage.estimated
        await result_of(session, "word " * 500)
        guess = (await session.measure("more " * 100)).context
        result = await result_of(session, "more " * 100)
    assert (guess.exact, result.usage.estimated, result.cost_usd) == (False, False, None)
    assert guess.used == pytest.approx(result.usage.input_tokens, rel=0.02)


@pytest.mark.parametrize(
    ("say", "text", "words"),
    [
        (Say("Half", finish=None), "Half", "before the reply was complete"),
        (Say(status=502, raw=b"<html><title>Bad Gateway</title></html>"), "", "HTTP 502: Bad Gateway."),
        (Say(status=404, raw=b'{"detail": [{"msg": "No such model"}]}'), "", "No such model. Check the model's name"),
        (Say(status=400, raw=b'{"error": {"message": "maximum context length is 9"}}'), "", "/compact"),
        (Say(raw=b'data: {"error": {"message": "Overloaded"}}\n\n'), "", "reported an error: Overloaded."),
        (Say(raw=b"<html>Welcome</html>"), "", "base_url"),
        (Say(raw=b"data: {oops\n\n"), "", "not JSON"),
        (Say(raw=b'data: {"choices": null}\n\ndata: [1]\n\ndata: [DONE]\n\n'), "", "empty answer"),
    ],
)
async def test_a_failure_is_told_in_plain_words_and_keeps_what_came(server, say, text, words):
    server.will(say)
    async with await AgentSession.open() as session:
        result = await result_of(session, "Hi")
    assert (result.outcome, result.text) == ("failed", text)
    assert words in f"{result.error} {result.remedy}"


@pytest.mark.parametrize(
    ("pages", "window"),
    [
        ({"/v1/models": {"data": [{"id": "other", "max_model_len": 9}, {"id": "m", "max_model_len": 3000}]}}, 3000),
        ({"/props": {"default_generation_settings": {"n_ctx": 2048}}}, 2048),
        ({}, 8192),
    ],
)
async def test_the_window_is_asked_of_the_server(server, monkeypatch, pages, window):
    server.pages = pages
    monkeypatch.setenv("OPENAI_BASE_URL", server.url + "/")
    async with await AgentSession.open("openai-chat:m") as session:
        assert session.status().context.window == window


async def test_a_preset_that_cannot_work_fails_the_switch(server, configure):
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        down = SimpleNamespace(url=f"http://127.0.0.1:{unheard.getsockname()[1]}/v1")
        keyless, later = preset("keyless", server, api_key_env="NO_KEY"), preset("later", server, provider="gemini")
        configure(preset("alpha", server), preset("down", down, None), keyless, later)
        async with await AgentSession.open("alpha") as session:
            for model, words in (("down", "cannot be reached"), ("keyless", "NO_KEY is not set"), ("later", "gemini")):
                with pytest.raises(TuffyError, match=words):
                    await session.switch_model(model)
            assert (await result_of(session, "Hi")).model == "alpha"
