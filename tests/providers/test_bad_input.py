"""Servers that answer oddly, and settings that cannot work."""

import json
import socket
from types import SimpleNamespace

import pytest

from tests.support.remote import Weather, chatting
from tests.support.server import Say, preset
from tests.support.sessions import events_of, only, result_of
from tuffy_tui import AgentSession, Notice, ReasoningDelta, Retry, TuffyError
from tuffy_tui.core.entries import Think
from tuffy_tui.core.messages import Message, Request
from tuffy_tui.providers.remote.estimate import Estimator
from tuffy_tui.providers.remote.frames import event_data


async def test_events_are_read_whole_at_any_chunking():
    stream = ": ping\r\n\r\ndata: 北\u2028京\r\ndata:two\r\n\r\nevent: x\rdata: b\r\rdata: c\n\ndata: last\n".encode()

    async def chunks(size):
        for start in range(0, len(stream), size):
            yield stream[start : start + size]

    for size in range(1, 12):
        assert [data async for data in event_data(chunks(size))] == ["北\u2028京\ntwo", "b", "c", "last"]


@pytest.mark.parametrize("say", [Say("Four.", reasoning="Hm."), Say("<think>Hm.</think>Four.")])
async def test_reasoning_comes_apart_from_the_answer(server, say):
    server.will(say)
    async with await AgentSession.open() as session:
        events = await events_of(session, "2+2?")
    assert ("".join(delta.text for delta in only(ReasoningDelta, events)), events[-1].text) == ("Hm.", "Four.")


async def test_only_chosen_settings_are_sent_and_no_key_unasked(server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-meant-for-openai")
    async with await AgentSession.open(max_tokens=7, tools=False) as session:
        await result_of(session, "Hi")
    assert set(server.requests[0]) == {"model", "messages", "stream", "stream_options", "max_tokens"}
    assert "Authorization" not in server.headers[0]


async def test_counts_are_marked_as_estimates_and_follow_the_servers(server):
    server.will(Say(usage=False))
    async with await AgentSession.open(tools=False) as session:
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
        (Say(status=308, raw=b""), "", "It points to"),
        (Say(raw=b'{"error": "No stream at all"}'), "", "reported an error: No stream at all."),
        (Say(raw=b""), "", "before the reply was complete"),
        (Say(raw=b'data: {"error": {"message": "Overloaded"}}\n\n'), "", "reported an error: Overloaded."),
        (Say(raw=b"<html>Welcome</html>"), "", "answered with a web page"),
        (Say(raw=b"data: {oops\n\n"), "", "damaged or unfinished event"),
        (Say(raw=b'data: {"choices": null}\n\ndata: [1]\n\ndata: [DONE]\n\n'), "", "empty answer"),
    ],
)
async def test_a_failure_is_told_in_plain_words_and_keeps_what_came(server, say, text, words):
    server.will(say, say)  # An overflow, or a missing path, is tried once more.
    async with await AgentSession.open() as session:
        result = await result_of(session, "Hi")
    assert (result.outcome, result.text) == ("failed", text)
    assert words in f"{result.error} {result.remedy}"


@pytest.mark.parametrize(
    ("pages", "window"),
    [
        ({"/v1/models": {"data": [{"id": "other", "max_model_len": 9}, {"id": "m", "max_model_len": 3000}]}}, 3000),
        ({"/props": {"default_generation_settings": {"n_ctx": 2048}}}, 2048),
        ({}, 32768),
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
        keyless, odd = preset("keyless", server, api_key_env="NO_KEY"), preset("odd", server, base_url="http://a b:x")
        configure(preset("alpha", server), preset("down", down, None), keyless, odd)
        async with await AgentSession.open("alpha") as session:
            for model, words in (
                ("down", "cannot be reached"),
                ("keyless", "NO_KEY is not set"),
                ("odd", "not the address"),
            ):
                with pytest.raises(TuffyError, match=words):
                    await session.switch_model(model)
            assert (await result_of(session, "Hi")).model == "alpha"


def stream_of(*deltas):
    events = [*({"delta": delta} for delta in deltas), {"finish_reason": "stop"}]
    return Say(raw="".join(f"data: {json.dumps({'choices': [event]})}\n\n" for event in events).encode())


@pytest.mark.parametrize(
    "say",
    [
        stream_of({"content": "A \ud83d"}, {"content": "\ude42"}),
        stream_of(
            {"content": None, "tool_calls": None, "reasoning": 5}, {"content": [{"type": "text", "text": "A 🙂"}]}
        ),
        Say(
            raw=json.dumps({"choices": [{"message": {"content": "A 🙂"}, "finish_reason": "stop"}]}, indent=2).encode()
        ),
    ],
)
async def test_an_oddly_sent_reply_arrives_whole(server, say):
    server.will(say)
    async with await AgentSession.open() as session:
        assert (await result_of(session, "Hi")).text == "A 🙂"


@pytest.mark.parametrize("index", [{}, {"index": 0}])
@pytest.mark.parametrize("ids", [("a", "b"), ("", ""), ("a", "a")])
async def test_calls_are_told_apart_without_indexes_or_ids(server, index, ids):
    fragments = [
        fragment | index
        for id, city in zip(ids, ("Oslo", "Rome"), strict=True)
        for fragment in (
            {"id": id, "function": {"name": "weather", "arguments": '{"city"'}},
            {"function": {"arguments": f': "{city}"}}'}},
        )
    ]
    server.will(stream_of(*({"tool_calls": [fragment]} for fragment in fragments)))
    async with chatting(weather=(weather := Weather())) as session:
        await result_of(session, "Hi")
    assert weather.asked == ["Oslo", "Rome"]
    assert len({message["tool_call_id"] for message in server.requests[-1]["messages"][-2:]}) == 2


async def test_the_wait_for_a_first_token_has_a_limit_of_its_own(server, configure):
    configure(preset("patient", server, idle_timeout=0.5), preset("hasty", server, first_token_timeout=0.1))
    server.will(Say(["", "Late."], per_second=1), Say("", hold=True))
    async with await AgentSession.open("patient") as session:
        assert only(Retry, await events_of(session, "Hi")) == []
        await session.switch_model("hasty")
        assert "first_token_timeout" in only(Retry, await events_of(session, "Hi"))[0].reason


async def test_a_server_that_counts_far_too_few_tokens_is_suspected_once(server):
    cut = Say(raw=stream_of({"content": "Hm."}).raw + b'data: {"usage": {"prompt_tokens": 500}}\n\n')
    server.will(cut, cut)
    async with await AgentSession.open() as session:
        events = [*await events_of(session, "Some plain words. " * 400), *await events_of(session, "More")]
        assert session.status().context.used > 1500
    assert ["may have cut the prompt" in notice.text for notice in only(Notice, events)] == [True]


async def test_a_server_that_is_down_at_launch_is_retried_like_any_other_failure(configure):
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        configure(preset("down", SimpleNamespace(url=f"http://127.0.0.1:{unheard.getsockname()[1]}"), max_retries=1))
        async with await AgentSession.open() as session:
            events = await events_of(session, "Hi")
    assert (len(only(Retry, events)), "nothing is listening there" in events[-1].error) == (1, True)


@pytest.mark.parametrize("is_billed", [True, False])
def test_reasoning_that_is_sent_back_counts_only_if_the_server_reads_it_and_only_where_it_is(is_billed):
    question, estimator = Message("user", "word " * 72), Estimator()
    chat = Request((question, Message("assistant", "", "think " * 9000), question), "")
    estimator.learn(chat, reported := 212 + 15_000 * is_billed, 16_000)
    assert (estimator.count(chat), estimator.count(Request((question,), ""))) == pytest.approx((reported, 104), abs=2)


async def test_an_overflow_that_is_the_output_caps_fault_is_retried_with_a_smaller_one(server, configure):
    configure(preset("alpha", server, 32768, max_tokens=16_000))
    server.will(Say(status=400, raw=b'{"error": "maximum context length is 8192 tokens"}'))
    async with await AgentSession.open() as session:
        assert (await result_of(session, "Hi")).outcome == "completed"
        assert (session.status().context.window, server.requests[-1]["max_tokens"] < 8192) == (8192, True)
        await session.switch_model("alpha")
        assert session.status().context.window == 32768


async def test_a_retry_that_brings_nothing_leaves_the_old_answer_in_the_context(server):
    server.will("A good answer.", *[Say(status=403, raw=b"No")] * 2)
    async with await AgentSession.open() as session:
        await result_of(session, "Hi")
        for _ in range(2):
            assert [event async for event in session.retry()][-1].outcome == "failed"
            assert server.sent()[1:] == ["Hi"]
        await result_of(session, "Explain that")
    assert server.sent()[1:] == ["Hi", "A good answer.", "Explain that"]


async def test_each_setting_for_reasoning_is_refused_on_its_own(server):
    server.will(Say(status=400, raw=b'{"error": "reasoning_effort does not support none"}'))
    async with await AgentSession.open() as session:
        for setting in ("off", "high"):
            await session.history.add(Think(setting), emit=lambda _: None)
            await result_of(session, "Hi")
    assert [body.get("reasoning_effort") for body in server.requests] == ["none", None, "high"]
