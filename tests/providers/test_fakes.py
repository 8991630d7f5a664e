"""The fake services and the oracle are only worth something if they match the makers' SDKs and say no."""

import json
from functools import cache

import httpx
import pytest

from tests.support.oracles import sdk_accepts
from tests.support.services import SERVICES, Answer, Fail, Model, fake

PROTOCOLS = ("openai-chat", "openai-responses", "anthropic", "gemini", "ollama")
HI = {"role": "user", "content": "Hi"}
SCHEMA = {"type": "object", "properties": {"city": {"type": "string"}}}
CALL = ("weather", {"city": "Köln"})
CLIENT = httpx.Client(trust_env=False, verify=False)


def body(provider, text="Hi"):
    said, function = [{"role": "user", "content": text}], {"name": "weather", "parameters": SCHEMA}
    chat = {"model": "thinker", "stream": True, "messages": said, "tools": [{"type": "function", "function": function}]}
    return {
        "openai-chat": chat,
        "ollama": {**chat, "truncate": False},
        "anthropic": {
            **chat,
            "max_tokens": 2048,
            "thinking": {"type": "adaptive", "display": "summarized"},
            "tools": [{"name": "weather", "input_schema": SCHEMA}],
        },
        "openai-responses": {
            "model": "thinker",
            "stream": True,
            "store": False,
            "input": said,
            "reasoning": {"summary": "auto"},
            "tools": [{"type": "function", **function, "strict": False}],
        },
        "gemini": {
            "contents": [{"role": "user", "parts": [{"text": text}]}],
            "generationConfig": {"thinkingConfig": {"includeThoughts": True}},
            "tools": [{"functionDeclarations": [{"name": "weather", "parametersJsonSchema": SCHEMA}]}],
        },
    }[provider]


def headers(key):
    return {"Authorization": f"Bearer {key}", "x-goog-api-key": str(key), "anthropic-version": "2026-10-21"}


def post(service, text="Hi", key="sk-test", **changes):
    path = {
        "openai-chat": "/chat/completions",
        "openai-responses": "/responses",
        "anthropic": "/v1/messages",
        "gemini": "/models/thinker:streamGenerateContent?alt=sse",
        "ollama": "/api/chat",
    }[service.provider]
    return CLIENT.post(service.url + path, json=body(service.provider, text) | changes, headers=headers(key))


def get(service, path, **query):
    return CLIENT.get(service.url + path, params=query, headers=headers(service.key)).json()


def events(response):
    assert response.status_code == 200, response.text
    lines = (line.removeprefix(b"data: ") for line in response.content.splitlines())
    return [json.loads(line) for line in lines if line.startswith(b"{")]


@cache
def event_type(provider):
    from anthropic.types import RawMessageStreamEvent
    from google.genai.types import GenerateContentResponse
    from ollama import ChatResponse
    from openai.types.chat import ChatCompletionChunk
    from openai.types.responses import ResponseStreamEvent
    from pydantic import TypeAdapter

    kinds = (ChatCompletionChunk, ResponseStreamEvent, RawMessageStreamEvent, GenerateContentResponse, ChatResponse)
    return TypeAdapter(kinds[PROTOCOLS.index(provider)])


@pytest.mark.parametrize("name", SERVICES)
def test_streams_fit_the_sdk_types(name):
    with fake(name) as service:
        # Mistral's reasoning makes `content` a list, which OpenAI's type does not allow.
        service.will(Answer("Let me\u2028look.", "Hm, weather." * (name != "mistral"), [CALL, ("now", {})]))
        asks = service.provider == "openai-chat" and name != "mistral"
        usage = {"stream_options": {"include_usage": True}} if asks else {}
        for event in events(post(service, **usage)):
            if event != {"type": "ping"}:
                event_type(service.provider).validate_json(json.dumps(event))
        assert service.heard() == [("user", "Hi")]
        assert service.last_usage[0] == 4


def test_lists_fit_the_sdk_types_and_are_paged():
    import anthropic
    import ollama
    import openai

    with fake("openai-chat") as chat, fake("anthropic") as claude, fake("gemini") as gemini, fake("ollama") as local:
        for service in (claude, gemini):
            service.models += [Model(f"model-{number}") for number in range(60)]
        assert [openai.types.Model.model_validate(each) for each in get(chat, "/models")["data"]]
        page = get(claude, "/v1/models")
        assert len([anthropic.types.ModelInfo.model_validate(each) for each in page["data"]]) == 20
        assert len(get(claude, "/v1/models", after_id=page["last_id"], limit=1000)["data"]) == 43
        assert len(get(gemini, "/models", pageToken=get(gemini, "/models")["nextPageToken"])["models"]) == 13
        ollama.ListResponse.model_validate(get(local, "/api/tags"))
        ollama.ShowResponse.model_validate(CLIENT.post(f"{local.url}/api/show", json={"model": "plain"}).json())


@pytest.mark.parametrize(
    ("name", "changes", "status", "wording"),
    [
        ("openai-chat", {"top_k": 5}, 400, "Unknown parameter"),
        ("openai-chat", {"max_tokens": 5}, 400, "Unsupported parameter"),
        ("openai-chat", {"messages": [HI, {"role": "tool", "tool_call_id": "a", "content": ""}]}, 400, "tool_calls"),
        ("mistral", {"stream_options": {}}, 422, "extra_forbidden"),
        ("groq", {"messages": [{**HI, "reasoning_content": "Hm"}]}, 400, "unsupported"),
        ("deepseek", {"messages": [HI, {**HI, "role": "assistant"}, HI]}, 400, "must be passed back"),
        ("openrouter", {"model": "plain"}, 404, "tool use"),
        ("openai-responses", {"previous_response_id": "resp_0"}, 400, "previous_response_not_found"),
        ("openai-responses", {"input": [{"type": "reasoning", "id": "rs_0", "summary": []}]}, 404, "not persisted"),
        ("anthropic", {"temperature": 1}, 400, "Extra inputs"),
        ("anthropic", {"model": "older"}, 400, "not supported"),
        ("anthropic", {"messages": [HI, {**HI, "role": "assistant"}]}, 400, "prefill"),
        ("gemini", {"key": "wrong"}, 400, "API_KEY_INVALID"),
        ("gemini", {"text": ""}, 400, "initialized field"),
        ("ollama", {"model": "plain", "think": True}, 400, "does not support thinking"),
    ],
)
def test_invalid_requests_are_refused(name, changes, status, wording):
    with fake(name) as service:
        response = post(service, **changes)
        assert (response.status_code, len(service.refusals)) == (status, 1)
        assert wording in response.text


def replay(provider, streamed, blob):
    """The request that answers the streamed call, with `blob` as the signature."""
    if provider == "openai-responses":
        thought, *rest = streamed[-1]["response"]["output"]
        result = {"type": "function_call_output", "call_id": rest[-1]["call_id"], "output": "Rain"}
        return {"input": [HI, thought | {"encrypted_content": blob}, *rest, result]}
    if provider == "gemini":
        part = streamed[-2]["candidates"][0]["content"]["parts"][0] | {"thoughtSignature": blob}
        result = {"id": part["functionCall"]["id"], "name": "weather", "response": {"output": "Rain"}}
        turns = [{"role": "model", "parts": [part]}, {"role": "user", "parts": [{"functionResponse": result}]}]
        return {"contents": body(provider)["contents"] + turns}
    call = {"type": "tool_use", "id": "a", "name": CALL[0], "input": CALL[1]}
    said = {"role": "assistant", "content": [{"type": "thinking", "thinking": "Hm.", "signature": blob}, call]}
    result = {"type": "tool_result", "tool_use_id": "a", "content": "Rain"}
    return {"messages": [HI, said, {"role": "user", "content": [result]}]}


@pytest.mark.parametrize("name", ["openai-responses", "anthropic", "gemini"])
def test_only_issued_signatures_pass(name):
    with fake(name) as service:
        service.will(Answer(reasoning="Hm.", calls=[CALL]))
        streamed = events(post(service))
        assert events(post(service, **replay(name, streamed, service.issued[0])))
        assert {"signature", "call", "result"} <= {item[0] for item in service.heard()}
        sdk_accepts(name, service.requests[-1])
        assert post(service, **replay(name, streamed, "AAAA")).status_code == 400


def test_anthropic_binds_and_caches_the_prefix():
    with fake("anthropic") as service:
        service.binds_prefix, mark = True, {"cache_control": {"type": "ephemeral"}}
        service.will(Answer(reasoning="Hm.", calls=[CALL]))
        post(service, **mark)
        assert service.last_usage[:3] == (4, 0, 4)
        again = replay("anthropic", None, service.issued[0])
        post(service, **again, **mark)
        assert service.last_usage[1:3] == (4, service.last_usage[0] - 4)
        assert "different conversation" in post(service, **again, system="New").text


@pytest.mark.parametrize("name", SERVICES)
def test_overflows_and_scripted_trouble_are_not_refusals(name):
    with fake(name, window=10_000) as service:
        post(service, "word" * 10_000)
        assert len(service.overflows) == 1
        for kind in ("rate_limit", "overloaded", "server", "quota", "too_large_per_minute", "html", "signature"):
            service.will(Fail(kind, retry_after=2))
            assert post(service).status_code >= 400
        for fault in ("cut", "half", "error", "garbage"):
            service.will(Answer(fault=fault))
            assert "Fine" in post(service).text
        assert service.refusals == []


def test_a_reset_is_not_a_clean_close():
    with fake("ollama") as service, pytest.raises(httpx.ReadError):
        service.will(Answer(fault="reset"))
        post(service)


@pytest.mark.parametrize("name", ["ollama", "openrouter"])
def test_silent_truncation_is_counted(name):
    with fake(name, window=8192) as service:
        assert events(post(service, "word" * 10_000, truncate=True))
        assert (service.truncations, service.overflows) == (1, [])


@pytest.mark.parametrize("provider", PROTOCOLS)
def test_the_oracle_notices_unknown_keys_at_any_depth(provider):
    good = body(provider)
    sdk_accepts(provider, good)
    history = next(key for key in ("messages", "input", "contents") if key in good)
    for change in ({"odd": 1}, {history: [good[history][0] | {"odd": 1}]}, {"tools": [7]}):
        with pytest.raises(AssertionError):
            sdk_accepts(provider, good | change)
