"""Chat completions from real engines, with OpenAI's SDK as the client."""

import asyncio
import json
from pathlib import Path
from typing import Literal

import openai
import pytest
from pydantic import BaseModel, Field

from tests.engine.families import FAMILIES
from tests.support.models import REWRITING, tiny_model
from tests.support.remote import chatting
from tests.support.server import preset
from tests.support.serving import WEATHER, local, said, serving, until
from tests.support.sessions import result_of
from tests.support.sight import drawn, tiny_projector
from tuffy_tui.core.paths import Paths
from tuffy_tui.providers.local import LocalProvider

CAPITAL = [said("What is the capital of France? Answer in one sentence.")]
SWITCH = {"type": "object", "properties": {"on": {"type": "boolean"}}, "required": ["on"]}
LAMP = {"type": "function", "function": {"name": "lamp", "parameters": SWITCH}}


class City(BaseModel):
    name: str = Field(max_length=20)
    continent: Literal["Europe", "Asia"]
    beauty: int = Field(ge=1, le=5)


def asking(served, model, **usual):
    return lambda messages, **more: served.sdk.chat.completions.create(
        model=model, messages=messages, **{"temperature": 0} | usual | more
    )


def shown(image, question):
    url = f"data:{image.media_type};base64,{image.data}"
    return said([{"type": "text", "text": question}, {"type": "image_url", "image_url": {"url": url}}])


def unread(completion):
    return completion.usage.prompt_tokens - completion.usage.prompt_tokens_details.cached_tokens


def after(completion, result):
    """A step and its result, as the SDK's users send them back."""
    step = completion.choices[0].message
    return [step, *(said(result, "tool", tool_call_id=call.id) for call in step.tool_calls)]


async def test_a_real_model_answers_streams_stops_and_reuses_its_cache(small_model, configure):
    configure(local("small", small_model))
    async with serving() as served:
        ask = asking(served, "small", max_tokens=60)
        whole = await ask(CAPITAL)
        text = whole.choices[0].message.content
        assert ("Paris" in text, whole.choices[0].finish_reason, whole.model) == (True, "stop", "small")

        *chunks, last = [each async for each in await ask(CAPITAL, stream=True, stream_options={"include_usage": True})]
        assert "".join(chunk.choices[0].delta.content or "" for chunk in chunks) == text
        assert (chunks[0].choices[0].delta.role, chunks[-1].choices[0].finish_reason) == ("assistant", "stop")
        assert (last.choices, last.usage.total_tokens, unread(last)) == ([], whole.usage.total_tokens, 1)
        assert len({chunk.id for chunk in chunks}) == 1 < len(chunks) - 2

        stopped = (await ask(CAPITAL, stop=["ris"])).choices[0]
        assert (stopped.message.content, stopped.finish_reason) == (text[: text.index("ris")], "stop")
        cut = await ask(CAPITAL, max_completion_tokens=2)
        assert (cut.choices[0].finish_reason, cut.usage.completion_tokens) == ("length", 2)

        later = await ask([*CAPITAL, whole.choices[0].message, said("And of Italy?")], max_tokens=1)
        assert later.usage.prompt_tokens_details.cached_tokens >= whole.usage.prompt_tokens
    assert "France" not in "".join(served.log)


async def test_a_real_model_writes_json_and_calls_a_tool(small_model, configure):
    configure(local("small", small_model))
    async with serving() as served:
        completions, ask = served.sdk.chat.completions, asking(served, "small", max_tokens=80)
        messages = [said("Describe the capital of France as JSON.")]
        parsed = await completions.parse(model="small", messages=messages, response_format=City, temperature=0)
        assert isinstance(parsed.choices[0].message.parsed, City)
        anything = await ask([said('Reply with {"ok": true}')], response_format={"type": "json_object"})
        assert isinstance(json.loads(anything.choices[0].message.content), dict)

        named = {"type": "function", "function": {"name": "weather"}}
        question = {"messages": [said("What is the weather in Oslo?")], "tools": [LAMP, WEATHER], "temperature": 0}
        strict = [{**tool, "function": tool["function"] | {"strict": True}} for tool in question["tools"]]
        async with completions.stream(model="small", **question | {"tools": strict}, tool_choice=named) as stream:
            choice = (await stream.get_final_completion()).choices[0]
        (call,) = choice.message.tool_calls
        assert (choice.finish_reason, call.function.name) == ("tool_calls", "weather")
        assert "Oslo" in call.function.parsed_arguments["city"]
        assert (await ask(**question, tool_choice="none", max_tokens=8)).choices[0].message.tool_calls is None


async def test_the_model_gets_the_clients_words_and_no_others(tiny, configure, monkeypatch, home):
    configure('system_prompt = "Be a pirate."', local("tiny", tiny))
    Path("AGENTS.md").write_text("Use tabs.")
    prompts, stream = [], LocalProvider.stream

    async def previewing(self, request):
        prompts.append(await self.preview(request))
        async for chunk in stream(self, request):
            yield chunk

    monkeypatch.setattr(LocalProvider, "stream", previewing)
    async with serving() as served:
        ask = asking(served, "TINY", max_tokens=12, temperature=1)
        replies = [await ask([said("A", "developer"), said("Run@AGENTS.md")], seed=seed) for seed in (1, 1, 2)]
    wanted = "<s><|im_start|>system\nA<|im_end|>\n<|im_start|>user\nRun@AGENTS.md<|im_end|>\n<|im_start|>assistant\n"
    assert prompts[0].replace(" ", "") == wanted
    first, again, other = (reply.choices[0].message.content for reply in replies)
    assert (first == again != other, replies[0].model) == (True, "tiny")
    assert not Paths.for_user().store.exists()


async def test_a_tool_loop_on_a_hybrid_model_reads_only_the_results(tmp_path, configure):
    configure(local("hybrid", tiny_model(tmp_path / "m.gguf", "lfm2", FAMILIES["hermes"].template)))
    async with serving() as served:
        ask = asking(served, "hybrid", tools=[LAMP], tool_choice="required", parallel_tool_calls=False, temperature=1)
        messages, held = [said("Light!")], 0
        for seed in range(3):
            step = await ask(messages, seed=seed)
            assert (step.usage.prompt_tokens_details.cached_tokens, step.choices[0].message.content) == (held, None)
            assert list(json.loads(step.choices[0].message.tool_calls[0].function.arguments)) == ["on"]
            messages, held = messages + after(step, "Done."), step.usage.total_tokens
        cut = (await ask(messages, max_tokens=15)).choices[0]
        assert (cut.finish_reason, cut.message.tool_calls) == ("length", None)


async def test_reasoning_comes_apart_from_the_answer_and_can_be_turned_off(tmp_path, configure):
    configure(local("thinker", tiny_model(tmp_path / "m.gguf", template=REWRITING)))
    async with serving() as served:
        ask = asking(served, "thinker", max_tokens=60, extra_body={"reasoning_budget": 20})
        whole = await ask(CAPITAL)
        deltas = [chunk.choices[0].delta.model_dump() async for chunk in await ask(CAPITAL, stream=True)]
        message = whole.choices[0].message
        for field in ("reasoning_content", "content"):
            assert "".join(delta.get(field) or "" for delta in deltas) == getattr(message, field) != ""
        assert 10 < whole.usage.completion_tokens_details.reasoning_tokens < 25
        assert "reasoning_content" not in (await ask(CAPITAL, reasoning_effort="none")).choices[0].message.model_dump()


async def test_pictures_reach_a_model_that_sees_and_no_other(tmp_path, tiny, configure):
    (folder := tmp_path / "seer").mkdir()
    tiny_projector(folder / "mmproj-F16.gguf", "gemma3")
    configure(local("seer", tiny_model(folder / "Seer.gguf", "gemma3")), local("blind", tiny))
    question = [shown(drawn(), "What is it?")]
    async with serving() as served:
        listed = (await served.sdk.models.list()).data
        assert [(each.id, each.capabilities["vision"]) for each in listed] == [("seer", True), ("blind", False)]
        ask = asking(served, "seer", max_tokens=2)
        without, first = await ask([said("What is it?")]), await ask(question)
        assert first.usage.prompt_tokens >= without.usage.prompt_tokens + 64
        assert unread(await ask(question)) < 20
        broken = said([{"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}])
        with pytest.raises(openai.BadRequestError, match="Picture 1 is not a picture"):
            await ask([broken])
        with pytest.raises(openai.BadRequestError, match="blind does not support images"):
            await asking(served, "blind")(question)


async def test_failures_have_a_status_and_the_server_goes_on(tiny, tmp_path, configure):
    (damaged := tmp_path / "damaged.gguf").write_bytes(b"GGUF but no more")
    configure(local("tiny", tiny, 256), local("damaged", damaged))
    async with serving() as served:
        ask = asking(served, "tiny")
        for text, is_streamed, size in (
            ("x" * 300, False, r"\d+"),
            ("y" * 300, True, r"\d+"),
            ("z" * 10**5, True, "far"),
        ):
            with pytest.raises(openai.BadRequestError, match=f"length is 256 tokens.* resulted in {size}") as refused:
                await ask([said(" ".join(text))], stream=is_streamed)
            assert refused.value.code == "context_length_exceeded"
        with pytest.raises(openai.InternalServerError, match=r"damaged\.gguf") as refused:
            await asking(served, "damaged")(CAPITAL)
        assert refused.value.response.headers["x-should-retry"] == "false"

        twins = {"type": "array", "items": {"const": 1}, "minItems": 2, "maxItems": 2, "uniqueItems": True}
        impossible = {"response_format": {"type": "json_schema", "json_schema": {"name": "it", "schema": twins}}}
        with pytest.raises(openai.UnprocessableEntityError, match="non-unique"):
            await ask([said("Hi")], **impossible)
        with pytest.raises(openai.APIError, match="non-unique"):
            [chunk async for chunk in await ask([said("Hi")], stream=True, **impossible)]
        full = await ask(CAPITAL)
        assert (full.choices[0].finish_reason, full.usage.total_tokens) == ("length", 256)


async def test_a_dropped_connection_cancels_and_the_queue_is_bounded(tiny, configure, monkeypatch):
    configure(local("tiny", tiny))
    monkeypatch.setattr("tuffy_tui.server.middleware.MOST_REQUESTS", 2)
    monkeypatch.setattr("tuffy_tui.server.chat_response.SECONDS_OF_SILENCE", 0.05)
    asked, closed, stream = [], [], LocalProvider.stream

    async def hanging(self, request):
        asked.append(text := request.messages[0].text)
        try:
            async for chunk in stream(self, request):
                yield chunk
                await (asyncio.Future() if text == "Hang" else asyncio.sleep(0))
        finally:
            closed.append(text)

    monkeypatch.setattr(LocalProvider, "stream", hanging)
    async with serving() as served:
        ask = asking(served, "tiny", max_tokens=3)
        running = asyncio.create_task(ask([said("Hang")]))
        await until(lambda: asked)
        body = {"messages": [said("Wait")], "stream": True}
        async with served.http.stream("POST", "/chat/completions", json=body) as waiting:
            lines = waiting.aiter_lines()
            assert await anext(lines) == ": working"
            with pytest.raises(openai.RateLimitError, match="2 requests in its queue"):
                await ask(CAPITAL)
            assert (await served.sdk.models.retrieve("tiny")).context_length == 2048
        await until(lambda: "cancelled" in served.log[-1])
        running.cancel()
        await until(lambda: closed)
        assert len(await asyncio.gather(ask([said("One")]), ask([said("Two")]))) == 2
    assert sorted(asked) == sorted(closed) == ["Hang", "One", "Two"]


async def test_an_idle_model_is_unloaded_and_comes_back_with_its_cache(tiny, configure, monkeypatch):
    configure(local("tiny", tiny), "[speed]\nunload_after_minutes = 0.001")
    unloaded, unload = [], LocalProvider.unload

    async def noting(self, **options):
        await unload(self, **options)
        unloaded.append(self)

    monkeypatch.setattr(LocalProvider, "unload", noting)
    async with serving() as served:
        ask = asking(served, "tiny", max_tokens=3)
        await ask(CAPITAL)
        await until(lambda: unloaded)
        assert unread(await ask(CAPITAL)) == 1


async def test_tuffy_itself_is_a_client_and_its_discovery_passes_the_server_by(small_model, configure, monkeypatch):
    configure(local("small", small_model, 1024))
    async with serving() as served:
        configure(local("small", small_model, 1024), preset("through", served, None, model="small"))
        monkeypatch.setenv("TUFFY_PROBE", "1")
        for variable in ("OLLAMA_HOST", "LMSTUDIO_BASE_URL", "LLAMA_SERVER_BASE_URL"):
            monkeypatch.setenv(variable, served.url.removesuffix("/v1"))
        async with chatting("through", temperature=0, max_tokens=20) as session:
            first, second = await result_of(session, CAPITAL[0]["content"]), await result_of(session, "Thanks")
            assert session.status().context.window == 1024
            await session.services.remote_models.probe()
            assert [source.id for source in session.services.remote_models.sources] == ["through"]
    assert ("Paris" in first.text, first.usage.estimated) == (True, False)
    assert second.usage.cached_tokens >= first.usage.input_tokens


@pytest.mark.slow
async def test_smollm3_chooses_a_call_uses_its_result_and_reasons_before_json(smollm3, configure):
    configure(local("smol", smollm3))
    async with serving() as served:
        ask = asking(served, "smol", max_tokens=120, reasoning_effort="none")
        question = [said("What is the weather in Oslo?")]
        step = await ask(question, tools=[WEATHER])
        assert json.loads(step.choices[0].message.tool_calls[0].function.arguments) == {"city": "Oslo"}
        answer = await ask(
            question + after(step, '{"city": "Oslo", "weather": "snow", "celsius": -7}'), tools=[WEATHER], max_tokens=30
        )
        assert "7" in answer.choices[0].message.content
        assert answer.usage.prompt_tokens_details.cached_tokens == step.usage.total_tokens
        # Given this result, it writes the call again, without its marker.
        again = await ask(question + after(step, "Snow, -7 °C."), tools=[WEATHER], max_tokens=30)
        assert '"arguments"' not in (again.choices[0].message.content or "")

        schema = {"type": "object", "properties": {"product": {"type": "integer"}}, "required": ["product"]}
        reasoned = await ask(
            [said("Be brief.", "system"), said('What is 12 times 12? Answer as {"product": N}.')],
            reasoning_effort="low",
            response_format={"type": "json_schema", "json_schema": {"name": "it", "schema": schema}},
            extra_body={"reasoning_budget": 30},
        )
        message = reasoned.choices[0].message
        assert (json.loads(message.content), bool(message.reasoning_content)) == ({"product": 144}, True)


@pytest.mark.slow
async def test_smolvlm_tells_two_pictures_apart(smolvlm, configure):
    configure(local("vlm", smolvlm))
    async with serving() as served:
        for shape in ("circle", "square"):
            question = [shown(drawn(shape), "Name the geometric shape in the image.")]
            answer = (await asking(served, "vlm", max_tokens=20)(question)).choices[0].message.content.lower()
            assert [each for each in ("circle", "square") if each in answer] == [shape]
