"""What the body of a request means, and what is refused."""

import json

import pytest
from openai.types import EmbeddingCreateParams
from openai.types.chat.completion_create_params import CompletionCreateParamsStreaming

from tests.support.remote import PIXEL
from tests.support.serving import WEATHER, said
from tuffy_tui.core.messages import Image, Message, Sampling
from tuffy_tui.server.chat_request import IGNORED, NEUTRAL, ChatFields, read_chat_request
from tuffy_tui.server.embeddings import EmbeddingFields
from tuffy_tui.server.errors import ApiError

NAMED = {"type": "function", "function": {"name": "weather"}}


def read(**fields):
    return read_chat_request(json.dumps({"messages": [said("Hi")]} | fields).encode()).request


def calling(*ids):
    return said(None, "assistant", tool_calls=[NAMED | {"id": id} for id in ids])


def picture(url):
    return {"type": "image_url", "image_url": {"url": url, "detail": "low"}}


def parts(*texts):
    return [{"type": "text", "text": text, "cache_control": {}} for text in texts]


def with_schema(schema):
    return {"response_format": {"type": "json_schema", "json_schema": {"name": "it", "schema": schema}}}


def test_each_of_the_sdks_fields_is_supported_ignored_or_known_to_be_refused():
    rest = set(CompletionCreateParamsStreaming.__annotations__) - {*ChatFields.__struct_fields__, *IGNORED, *NEUTRAL}
    assert rest == {"audio", "function_call", "moderation", "web_search_options"}
    assert set(EmbeddingCreateParams.__annotations__) - set(EmbeddingFields.__struct_fields__) == {"user"}


def test_nulls_neutral_values_and_harmless_fields_change_nothing():
    nulls = dict.fromkeys(set(CompletionCreateParamsStreaming.__annotations__) - {"messages"})
    assert read(**nulls) == read(**NEUTRAL) == read(**dict.fromkeys(IGNORED, "x"), tools=[], stop=[""]) == read()
    assert read().messages == (Message("user", "Hi"),)


def test_roles_and_parts_take_the_form_that_templates_accept():
    sent = [
        said("One.", "system"),
        said(parts("Two.", "Three."), "developer"),
        said([*parts("Look."), picture(f"data:image/png;base64,{PIXEL.data[:8]}\n{PIXEL.data[8:]}")], name="Sam"),
        said("Seen.", "assistant", reasoning_content="Hm.", annotations=[]),
        said([{"type": "refusal", "refusal": "No."}], "assistant"),
        said("Be brief.", "system"),
        said("Why?"),
    ]
    assert read(messages=sent).messages == (
        Message("system", "One.\n\nTwo.\nThree."),
        Message("user", "Look.", images=(Image(data=PIXEL.data),)),
        Message("assistant", "Seen.\n\nNo.", "Hm."),
        Message("user", "Be brief.\n\nWhy?"),
    )
    assert read(messages=sent[:1]).messages == (Message("user", "One."),)


def test_results_follow_the_order_of_their_calls_whatever_the_ids():
    ids = ("call_1", "abcdefghi", "call_1")
    results = [said(text, "tool", tool_call_id=ids[at]) for text, at in (("second", 1), ("first", 0), ("third", 2))]
    _, step, answers = read(messages=[said("Hi"), calling(*ids), *results]).messages
    assert [result.text for result in answers.results] == ["first", "second", "third"]
    assert [result.call_id for result in answers.results] == [call.id for call in step.calls]
    assert (step.calls[1].id, len(step.calls[0].id), step.calls[0].arguments) == ("abcdefghi", 9, "{}")


def test_sampling_reasoning_and_the_choice_of_tools():
    request = read(temperature=1, top_k=5, seed=-(2**63), max_tokens=9, max_completion_tokens=7, frequency_penalty=0.5)
    assert request.sampling == Sampling(1, top_k=5, seed=2**31 - 1, max_tokens=7, frequency_penalty=0.5)
    assert (read(seed=-1).sampling.seed, read(seed=0).sampling.seed, read(stop="\n").stop) == (None, 0, ("\n",))
    efforts = (read(reasoning_effort=effort) for effort in ("high", "none", None))
    assert [(each.think, each.effort) for each in efforts] == [(True, "high"), (False, None), (None, None)]
    assert read(chat_template_kwargs={"enable_thinking": False}).think is False
    allowed = {"type": "allowed_tools", "allowed_tools": {"mode": "auto", "tools": [NAMED]}}
    for choice, wanted in (
        ("auto", (True, False, False, ())),
        ("none", (False, False, False, ())),
        ("required", (True, True, False, ())),
        (NAMED, (True, True, True, ("weather",))),
        (allowed, (True, False, False, ("weather",))),
    ):
        it = read(tools=[WEATHER], tool_choice=choice)
        assert (it.may_call, it.must_call, it.calls_once, it.callable_tools) == wanted
        assert (len(it.tools), it.likely_tools) == (1, None)
    assert read(tools=[WEATHER], parallel_tool_calls=False).calls_once


def test_a_byte_order_mark_and_half_an_emoji_are_taken():
    body = b'\xef\xbb\xbf{"messages": [{"role": "user", "content": "Cut \\ud83d, whole \\ud83d\\ude00"}]}'
    assert read_chat_request(body).request.messages[0].text == "Cut ?, whole 😀"


@pytest.mark.parametrize(
    ("fields", "param", "words"),
    [
        ({"n": 2}, "n", "not supported"),
        ({"logprobs": True}, "logprobs", "not supported"),
        ({"logit_bias": {"1": 5}}, "logit_bias", "not supported"),
        ({"functions": [{"name": "old"}]}, "functions", "not supported"),
        ({"temprature": 0}, "temprature", "not supported"),
        ({"temperature": "hot"}, "temperature", "got `str`"),
        ({"top_p": 2}, "top_p", "from 0 to 1"),
        ({"max_completion_tokens": 0}, "max_completion_tokens", "from 1"),
        ({"reasoning_effort": "huge"}, "reasoning_effort", "none, minimal"),
        ({"chat_template_kwargs": {"other": 1}}, "chat_template_kwargs", "other"),
        ({"stop": ["a" * 1001]}, "stop", "1,000 characters"),
        ({"messages": None}, None, "messages"),
        ({"messages": []}, "messages", "empty"),
        ({"messages": [said("Hi", "function")]}, "messages[0].role", "function"),
        ({"messages": [said([{"type": "input_audio"}])]}, "messages[0].content[0].type", "input_audio"),
        ({"messages": [said("", "assistant", function_call={})]}, "messages[0].function_call", "not supported"),
        ({"messages": [said([picture("photo.png")])]}, "messages[0].content[0].image_url", "data URL"),
        ({"messages": [said([picture("data:image/png;base64,é")])]}, "messages[0].content[0].image_url", "base64"),
        ({"messages": [said("42", "tool", tool_call_id="a")]}, "messages[0].tool_call_id", "no open call"),
        ({"messages": [said("Hi"), calling("a"), said("And?")]}, "messages", "needs a tool message"),
        ({"tools": [{"type": "custom", "custom": {}}]}, "tools[0].type", "custom"),
        ({"tools": [WEATHER, WEATHER]}, "tools[1].function.name", "unique"),
        ({"tools": [{"function": {"name": "a", "strict": True, "parameters": {"type": 1}}}]}, "tools", "invalid"),
        ({"tool_choice": "required"}, "tool_choice", "not among"),
        ({"tools": [WEATHER], "tool_choice": {"type": "function", "function": {"name": "b"}}}, "tool_choice", "among"),
        ({"response_format": {"type": "json_schema"}}, "response_format", "no json_schema.schema"),
        (with_schema({"type": "text"}), "response_format", "invalid at $.type"),
        (with_schema({"items": {"$ref": "#/$defs/gone"}}), "response_format", "/$defs/gone"),
        (with_schema({"$ref": "other.json"}), "response_format", "No other document"),
    ],
)
def test_a_refusal_names_its_field(fields, param, words):
    with pytest.raises(ApiError) as refused:
        read(**fields)
    assert (refused.value.status, refused.value.param) == (400, param)
    assert words in refused.value.message


@pytest.mark.parametrize("body", [b"", b"{", b"[]", b"\xff\xfe\xfd", b'{"seed": NaN}', b"[" * 200 + b"]" * 200])
def test_a_body_that_is_no_json_object_is_refused(body):
    with pytest.raises(ApiError, match="The body"):
        read_chat_request(body)
