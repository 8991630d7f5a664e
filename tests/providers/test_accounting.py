import subprocess
import sys
from datetime import UTC, datetime

import pytest

from tests.support.filler import varied
from tests.support.remote import Weather, chatting
from tests.support.server import preset
from tests.support.services import Answer, Model
from tests.support.sessions import events_of, only, result_of
from tuffy_tui import Notice, Usage
from tuffy_tui.core.paths import Paths
from tuffy_tui.providers.remote import prices
from tuffy_tui.text.formatting import dollars


def priced(usage):
    tokens, cached, written, output = usage
    return ((tokens - cached - written) * 3 + cached * 0.3 + written * 3.75 + output * 15) / 1e6


async def test_every_request_is_counted_and_the_totals_survive_a_resume(serve):
    service = serve("anthropic", input_price=3, output_price=15, cached_price=0.3, cache_write_price=3.75)
    service.will(varied("Word. " * 400))
    reported = []
    async with chatting() as session:
        results = []
        for text in ("One", "Two"):
            results.append(await result_of(session, text))
            reported.append(service.last_usage)
        await session.compact()
        reported.append(service.last_usage)
        before = session.status()
    async with chatting(resume=session.id) as session:
        after = session.status()
    assert [result.cost_usd for result in results] == pytest.approx([priced(each) for each in reported[:2]])
    for status in (before, after):
        tokens, cached, written, output = map(sum, zip(*reported, strict=True))
        assert (status.usage, status.turns, cached > 0) == (Usage(tokens, cached, output, written), 2, True)
        assert status.cost_usd == pytest.approx(sum(map(priced, reported)))
        assert status.mean_turn_seconds == pytest.approx(sum(result.seconds for result in results) / 2)
        assert status.longest_turn_seconds == max(result.seconds for result in results)
    assert results[-1].totals.cost_usd == pytest.approx(sum(map(priced, reported[:2])))


async def test_an_attempt_that_broke_off_is_counted_as_an_estimate(serve):
    service = serve("groq")
    service.will(Answer("Word. " * 100, fault="cut"))
    async with chatting() as session:
        result = await result_of(session, "Hi")
    assert (result.usage.output_tokens > 100, result.usage.estimated) == (True, True)
    assert result.usage.input_tokens > 1.5 * service.last_usage.input


async def test_an_attempt_that_broke_before_any_text_is_counted_too(serve):
    service = serve("anthropic")
    service.will(Answer("", fault="cut"))
    async with chatting() as session:
        result = await result_of(session, "Hi")
    assert result.usage.input_tokens == 2 * service.last_usage.input


async def test_the_servers_own_cost_wins_and_an_unknown_one_is_not_zero(serve):
    serve("openrouter").will(Answer(cost=0.25))
    serve("deepseek", service=None, input_price=None, output_price=None)
    async with chatting() as session:
        known = await result_of(session, "One")
        await session.switch_model("deepseek")
        unknown = await result_of(session, "Two")
        status = session.status()
    assert (known.cost_usd, unknown.cost_usd, status.cost_usd, status.known_cost_usd) == (0.25, None, None, 0.25)


async def test_list_prices_and_the_window_come_from_genai_prices_in_another_process(serve, configure):
    service = serve("openai-responses", model="gpt-4o", context=None, input_price=None, output_price=None)
    service.models.append(Model("gpt-4o"))
    program = """
import asyncio, sys, tuffy_tui
async def main():
    async with await tuffy_tui.AgentSession.open() as session:
        result = [event async for event in session.send("Hi")][-1]
        heavy = {"genai_prices", "pydantic", "keyring"} & set(sys.modules)
        print(result.cost_usd, session.status().context.window, heavy)
asyncio.run(main())"""
    cost, window, loaded = subprocess.check_output([sys.executable, "-c", program], text=True).split(maxsplit=2)
    assert float(cost) == pytest.approx((service.last_usage.input * 2.5 + service.last_usage.output * 10) / 1e6)
    assert (window, loaded.strip()) == ("128000", "set()")


@pytest.mark.parametrize(
    ("provider", "model"),
    [("anthropic", "claude-sonnet-4-5"), ("google", "gemini-2.5-pro"), ("deepseek", "deepseek-chat")],
)
async def test_a_tariff_agrees_with_genai_prices_in_every_tier_and_at_every_hour(monkeypatch, provider, model):
    import genai_prices

    found = await prices.look_up(provider, model, Paths.for_user())
    monkeypatch.setattr("asyncio.create_subprocess_exec", None)
    assert await prices.look_up(provider, model, Paths.for_user()) == found
    for hour, tokens in ((0, 1000), (9, 200_000), (20, 200_001)):
        moment = datetime.now(UTC).replace(hour=hour, minute=10)
        monkeypatch.setattr(prices.time, "time", moment.timestamp)
        usage = genai_prices.Usage(input_tokens=tokens, cache_read_tokens=300, cache_write_tokens=200, output_tokens=50)
        expected = genai_prices.calc_price(usage, model, provider_id=provider, genai_request_timestamp=moment)
        assert found.cost(Usage(tokens, 300, 50, 200)) == pytest.approx(float(expected.total_price))


async def test_a_spending_cap_stops_a_reply_and_then_any_request_but_a_free_one(serve):
    service = serve("groq", input_price=10, output_price=1000, max_cost=0.1)
    serve("vllm")
    service.will(varied("Word. " * 1000))
    async with chatting() as session:
        stopped, refused = await result_of(session, "One"), await result_of(session, "Two")
    async with chatting("vllm", resume=session.id, max_cost=0.1) as session:
        free = await result_of(session, "Three")
    assert (stopped.outcome, stopped.stop_reason, 0 < len(stopped.text) < 500) == ("limit", "max_cost", True)
    assert stopped.cost_usd == pytest.approx(0.1, rel=0.05)
    assert (refused.stop_reason, refused.cost_usd, len(service.requests)) == ("max_cost", 0, 1)
    assert (free.outcome, free.totals.max_cost) == ("completed", 0.1)


async def test_a_spending_cap_stops_a_loop_of_calls(serve):
    service, weather = serve("openrouter"), Weather()
    service.will(*(Answer("", calls=[("weather", {"city": city})], cost=0.4) for city in "abcdef"))
    async with chatting(weather=weather, max_cost=1) as session:
        result = await result_of(session, "Weather?")
    assert (result.stop_reason, len(service.requests), result.cost_usd) == ("max_cost", 3, pytest.approx(1.2))


async def test_a_cap_that_cannot_be_kept_is_said_to_be_so(server, configure):
    configure(preset("alpha", server), preset("capped", server, max_cost=1))
    async with chatting("alpha") as session:
        await session.switch_model("capped", (events := []).append)
        events += await events_of(session, "Hi")
    assert (["price of capped is unknown" in each.text for each in only(Notice, events)], events[-1].text) == (
        [True],
        "Fine.",
    )


def test_a_small_cost_does_not_look_like_none():
    assert list(map(dollars, (0, 0.00001, 0.0123, 0.5, 1234.5))) == [
        "$0.00",
        "<$0.0001",
        "$0.0123",
        "$0.50",
        "$1,234.50",
    ]
