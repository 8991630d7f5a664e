"""The makers' SDK types as judges of request bodies. The SDKs are slow to import, so each loads on first use."""

import json
from collections.abc import Iterable, Mapping
from functools import cache
from importlib import import_module

PARAMS = {
    "openai-chat": ("openai.types.chat.completion_create_params", "CompletionCreateParamsStreaming"),
    "openai-responses": ("openai.types.responses.response_create_params", "ResponseCreateParamsStreaming"),
    "anthropic": ("anthropic.types.message_create_params", "MessageCreateParamsStreaming"),
}


def sdk_accepts(provider, body):
    """Raises AssertionError unless the SDK's types take `body` without dropping or changing anything."""
    try:
        if provider in PARAMS:
            _same(body, _plain(_adapter(provider).validate_python(body)))
        else:
            {"gemini": _gemini, "ollama": _ollama}[provider](body)
    except ValueError as error:
        raise AssertionError(f"The {provider} SDK refuses this body: {error}") from error


@cache
def _adapter(provider):
    from pydantic import TypeAdapter

    module, name = PARAMS[provider]
    return TypeAdapter(getattr(import_module(module), name))


def _plain(value):
    """Walks the whole value, since pydantic validates an Iterable field only as it is consumed."""
    if isinstance(value, Mapping):
        return {key: _plain(each) for key, each in value.items()}
    if isinstance(value, Iterable) and not isinstance(value, str):
        return [_plain(each) for each in value]
    return value


def _same(sent, kept):
    assert sent == kept, f"The SDK dropped or changed something.\nSent: {sent}\nKept: {kept}"


def _without(mapping, *keys):
    return {key: value for key, value in mapping.items() if key not in keys}


def _gemini(body):
    from google.genai import types

    kinds = {
        "contents": types.Content,
        "systemInstruction": types.Content,
        "tools": types.Tool,
        "toolConfig": types.ToolConfig,
        "generationConfig": types.GenerationConfig,
        "safetySettings": types.SafetySetting,
    }
    assert "contents" in body and body.keys() <= kinds.keys(), f"Unexpected fields: {list(body)}"
    assert all(content.get("role") in ("user", "model") for content in body["contents"]), "The types take any role."
    for key, value in body.items():
        for each in value if isinstance(value, list) else [value]:
            # These types refuse unknown keys, and only their JSON mode decodes base64.
            kinds[key].model_validate_json(json.dumps(each))


def _ollama(body):
    import ollama
    from ollama._types import ChatRequest

    def check(kind, value):
        _same(value, kind.model_validate(value).model_dump(exclude_unset=True, by_alias=True))

    # The server documents `truncate`, `shift`, call ids and call indexes, but the SDK's types lack them.
    check(ChatRequest, _without(body, "messages", "tools", "options", "truncate", "shift"))
    check(ollama.Options, body.get("options", {}))
    for message in body["messages"]:
        images = [ollama.Image(value=image).model_dump() for image in message.get("images", ())]
        _same(message.get("images", []), images)
        check(ollama.Message, _without(message, "images", "tool_calls", "tool_call_id"))
        for call in message.get("tool_calls", ()):
            check(ollama.Message.ToolCall, _without(call, "id") | {"function": _without(call["function"], "index")})
    for tool in body.get("tools", ()):
        # The SDK keeps less of a schema than the server does, so there only the types are checked.
        ollama.Tool.model_validate(tool)
        check(ollama.Tool, tool | {"function": _without(tool["function"], "parameters")})
