"""What every adapter must do, against a strict fake of each service."""

import asyncio
import json

import pytest

from tests.support.filler import varied
from tests.support.oracles import sdk_accepts
from tests.support.remote import PIXEL, Weather, chatting, kinds, preset_for
from tests.support.services import Answer, Fail, Model
from tests.support.sessions import events_of, only, open_store, result_of
from tuffy_tui import Compacted, Notice, ReasoningDelta, Retry, TextDelta, TuffyError
from tuffy_tui.core.entries import Reply
from tuffy_tui.core.messages import Message, Request
from tuffy_tui.providers.base import Finish

TEXT = "Línea 北京\u2028two 🙂 [bold]"
OSLO, PARIS, ATLANTIS = (("weather", {"city": city}) for city in ("Oslo", "Paris", "Atlantis"))
MAKERS = ("openai-chat", "openai-responses", "anthropic", "gemini", "ollama")


def joined(kind, events):
    return "".join(event.text for event in only(kind, events))


async def test_it_streams_reasoning_and_text_and_reports_usage(service):
    service.will("First.", Answer(TEXT, "Let me think."))
    async with chatting() as session:
        await result_of(session, "Hello " * 50)
        events = await events_of(session, TEXT)
    result = events[-1]
    assert (result.outcome, result.stop_reason, result.text, joined(TextDelta, events)) == (
        "completed",
        "end",
        TEXT,
        TEXT,
    )
    assert joined(ReasoningDelta, events) == ("" if service.name == "openai-chat" else "Let me think.")
    usage = result.usage
    assert (
        usage.input_tokens,
        usage.cached_tokens,
        usage.cache_write_tokens,
        usage.output_tokens,
    ) == service.last_usage
    assert (kinds(service.heard(), "user")[-1], usage.estimated, only(Notice, events)) == (TEXT, False, [])
    assert service.heard()[0][0] == "system"


async def test_calls_run_and_their_results_errors_and_images_go_back(service):
    weather = Weather()
    service.will(Answer("Looking.", "Three cities.", [OSLO, ATLANTIS, PARIS]), Answer("", "One more.", [OSLO]), "Done.")
    async with chatting(weather=weather) as session:
        assert (await result_of(session, "Weather?")).text == "Done."
        assert (await result_of(session, "Thanks")).outcome == "completed"
        assert session.status().turns == 2
    heard = service.heard()
    assert weather.asked == ["Oslo", "Atlantis", "Paris", "Oslo"]
    assert kinds(heard, "call") == [OSLO, ATLANTIS, PARIS, OSLO]
    sunny, (failure, is_error), *_ = kinds(heard, "result")
    assert ("Sunny in Oslo." in sunny[0], is_error in (True, None)) == (True, True)
    assert '"type": "failed", "message": "No such city."' in failure
    assert [data for _, data in kinds(heard, "image")] == [PIXEL.data]
    if service.name in MAKERS:
        for body in service.requests:
            sdk_accepts(service.provider, body)


async def test_a_picture_goes_with_a_message(service):
    messages = Message("system", "Look."), Message("user", "What is it?", images=(PIXEL,))
    async with chatting() as session:
        chunks = [chunk async for chunk in session.model.provider.stream(Request(messages, ""))]
    assert (only(Finish, chunks)[0].stop, kinds(service.heard(), "image")[0][1]) == ("end", PIXEL.data)
    if service.name in MAKERS:
        sdk_accepts(service.provider, service.requests[-1])


async def test_signed_reasoning_returns_unchanged_after_a_resume_and_a_compaction(service):
    service.will(
        *[Answer(varied("Word. " * 400), "Old.")] * 2, Answer("", "Signed.", [OSLO]), Answer("Sunny.", "Also signed.")
    )
    async with chatting(weather=Weather()) as session:
        await result_of(session, "One")
        await result_of(session, "Two")
        older = len(service.issued)
        await result_of(session, "Weather?")
    kept = service.issued[older:]
    async with chatting(weather=Weather(), resume=session.id) as session:
        await result_of(session, "After the resume")
        assert set(kept) <= set(kinds(service.heard(), "signature"))
        assert await session.compact()
        await result_of(session, "After the compaction")
    assert set(kept) <= set(kinds(service.heard(), "signature"))
    assert "One" not in kinds(service.heard(), "user")
    assert kept or service.name not in ("anthropic", "gemini", "openai-responses", "openrouter")


async def test_each_request_starts_with_the_last(service):
    service.will(Answer("", "Hm.", [OSLO]), Answer("One.", "So."), "Two.")
    async with chatting(weather=Weather()) as session:
        await result_of(session, "First " * 100)
        result = await result_of(session, "Second")
    for number in (1, 2):
        assert service.heard(number)[: len(service.heard(number - 1))] == service.heard(number - 1)
    assert result.usage.cached_tokens > 100 or service.name in ("mistral", "vllm", "lmstudio", "ollama")


async def test_a_reply_that_is_cut_off_runs_no_call_and_the_chat_goes_on(service):
    weather = Weather()
    service.will(Answer("Half", calls=[OSLO], stop="length"))
    async with chatting(weather=weather) as session:
        cut = await result_of(session, "Weather?")
        assert (await result_of(session, "Go on")).outcome == "completed"
    assert (cut.outcome, cut.stop_reason, weather.asked) == ("limit", "max_tokens", [])


@pytest.mark.parametrize("fault", ["cut", "reset", "half", "garbage", "error", "stall"])
async def test_a_broken_stream_is_retried_and_no_call_runs_twice(service, fault):
    weather = Weather()
    service.will(Answer("", calls=[OSLO]), Answer("A false start", calls=[PARIS], fault=fault), "Sunny.")
    async with chatting(weather=weather) as session:
        events = await events_of(session, "Weather?")
    (retry,) = only(Retry, events)
    assert (events[-1].text, joined(TextDelta, events[events.index(retry) :])) == ("Sunny.", "Sunny.")
    assert (weather.asked, service.requests[1], "{" in retry.reason) == (["Oslo"], service.requests[2], False)


async def test_what_may_pass_is_retried_and_what_cannot_is_not(service):
    async with chatting() as session:
        for kind in ("rate_limit", "overloaded", "server", "html"):
            service.will(Fail(kind))
            events = await events_of(session, kind)
            assert (kind, events[-1].outcome, len(only(Retry, events)), only(Notice, events)) == (
                kind,
                "completed",
                1,
                [],
            )
        for kind, words in (("quota", "used up"), ("too_large_per_minute", "Waiting will not help")):
            service.will(Fail(kind))
            events = await events_of(session, kind)
            assert (kind, events[-1].outcome, only(Retry, events), only(Notice, events)) == (kind, "failed", [], [])
            assert (words in events[-1].remedy, "{" in events[-1].error, events[-1].cost_usd) == (True, False, 0)


async def test_a_wait_that_the_server_asks_for_is_obeyed_and_can_be_ended(service):
    service.will(Fail("rate_limit", retry_after=34))
    async with chatting() as session:
        events = await asyncio.wait_for(events_of(session, "Hi", lambda event: isinstance(event, Retry)), 20)
    assert (only(Retry, events)[0].seconds, events[-1].outcome, len(service.requests)) == (34, "interrupted", 1)


async def test_when_retries_run_out_the_longest_partial_reply_stays_and_can_be_tried_again(service):
    service.will(Answer("The longer start", fault="cut"), Answer("Short", fault="cut"), Fail("server"), "Whole.")
    async with chatting() as session:
        failed = await result_of(session, "Hi")
        again = [event async for event in session.retry()][-1]
        await result_of(session, "Next")
    assert (failed.outcome, failed.text, "3 times" in failed.error) == ("failed", "The longer start", True)
    assert (again.text, kinds(service.heard(), "assistant")) == ("Whole.", ["Whole."])
    with open_store() as store:
        others = store.load(again.session).others
    assert [each.body.text for each in others if type(each.body) is Reply] == ["Short", failed.text]


@pytest.mark.parametrize("refusal", ["its own", "a proxy's"])
async def test_an_overflow_teaches_the_limit_compacts_and_retries_once(service, refusal):
    async with chatting() as session:
        for number in range(6):
            await result_of(session, f"Message {number}. " + "Some plain words. " * 90)
        if refusal == "its own":
            service.window = 2048
        else:
            service.will(Fail("payload"))
        events = await events_of(session, "The live question")
        window = session.status().context.window
        assert only(Notice, await events_of(session, "And the next")) == []
    (notice,) = only(Notice, events)
    assert (events[-1].outcome, len(only(Compacted, events)), "too long" in notice.text) == ("completed", 1, True)
    assert (1024 <= window <= 2300, service.truncations, only(Retry, events)) == (True, 0, [])
    assert "The live question" in kinds(service.heard(), "user")


async def test_a_bad_key_is_named_and_never_retried(service, monkeypatch):
    service.key = "sk-another"
    try:
        async with chatting() as session:
            events = await events_of(session, "Hi")
        assert only(Retry, events) == []
        said = f"{events[-1].error} {events[-1].remedy}"
    except TuffyError as error:
        said = str(error)
    assert ("FAKE_KEY" in said or "needs a key" in said, "sk-test" in said) == (True, False)
    service.refusals.clear()


async def test_a_model_without_reasoning_or_tools_still_answers(service, serve):
    plain = serve(service.name, alias="plain", model="plain", think=True, temperature=0.5, top_k=5, max_tokens=99)
    async with chatting("plain", Weather()) as session:
        assert (await result_of(session, "Hi")).outcome == "completed"
        asked = len(plain.requests)
        assert (await result_of(session, "Again")).outcome == "completed"
    assert len(plain.requests) == asked + 1  # What it refused is remembered.
    assert "0.5" in json.dumps(plain.requests[-1])
    plain.refusals.clear()


@pytest.mark.parametrize("typed", ["{root}/", "{url}/", "{root}/v1"])
async def test_an_address_works_with_or_without_its_version(service, configure, typed):
    root = service.url.removesuffix("/v1beta").removesuffix("/v1")
    configure(preset_for("typed", service, base_url=typed.format(root=root, url=service.url)))
    async with chatting() as session:
        assert (await result_of(session, "Hi")).outcome == "completed"


async def test_long_lists_come_whole_without_models_that_cannot_chat(service):
    service.models += [Model(f"model-{number}") for number in range(1100)]
    async with chatting() as session:
        await session.services.remote_models.ask_all()
        names = [listing.name.removesuffix(":latest") for listing in session.services.remote_models.listings]
    assert names == [model.name for model in service.models if not model.embeds]
