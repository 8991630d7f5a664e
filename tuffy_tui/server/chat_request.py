"""Reads the body of `/v1/chat/completions`."""

import json
import re
from dataclasses import replace
from datetime import date
from typing import Any, Literal, NamedTuple

from msgspec import Struct

from tuffy_tui.config.presets import EFFORTS
from tuffy_tui.config.rules import one_of
from tuffy_tui.config.settings import SAMPLING_RULES
from tuffy_tui.core.json_schemas import ANY_OBJECT, checked_schema
from tuffy_tui.core.messages import Request, Sampling, ToolSpec
from tuffy_tui.core.stops import checked_stops
from tuffy_tui.server.chat_messages import SentMessage, messages_from
from tuffy_tui.server.errors import ApiError, blaming
from tuffy_tui.server.wire import Json, read_fields

# These are about billing, storage, speed or style, and a right answer is right without them.
IGNORED = (
    *("user", "safety_identifier", "metadata", "store", "service_tier", "prediction", "verbosity"),
    *("prompt_cache_key", "prompt_cache_options", "prompt_cache_retention", "cache_prompt", "keep_alive"),
)
# These are not supported, but clients send the value that asks for nothing.
NEUTRAL = {"n": 1, "logprobs": False, "top_logprobs": 0, "logit_bias": {}, "modalities": ["text"], "functions": []}
MOST_TOOLS = 256
_TOOL_NAME = re.compile(r"[A-Za-z0-9_.-]{1,128}")
_SEEDS = 2**32 - 1
_RULES = SAMPLING_RULES | {
    "frequency_penalty": SAMPLING_RULES["presence_penalty"],
    "max_completion_tokens": SAMPLING_RULES["max_tokens"],
    "reasoning_effort": one_of("none", *EFFORTS),
}


class _Function(Struct):
    name: str
    description: str | None = None
    parameters: Json | None = None
    strict: bool | None = None


class _Tool(Struct, tag="function"):
    function: _Function


class _AllowedTools(Struct):
    mode: Literal["auto", "required"]
    tools: list[_Tool]


class _AllowedChoice(Struct, tag="allowed_tools"):
    allowed_tools: _AllowedTools


class _NamedSchema(Struct):
    schema: Json | None = None


class _Format(Struct):
    type: Literal["text", "json_object", "json_schema"]
    json_schema: _NamedSchema | None = None
    schema: Json | None = None  # Where llama-server's clients put it.


class _StreamOptions(Struct):
    include_usage: bool | None = None


class _TemplateOptions(Struct, forbid_unknown_fields=True):
    enable_thinking: bool | None = None


class ChatFields(Struct):
    """The fields that are supported."""

    messages: list[SentMessage]
    model: str | None = None
    stream: bool = False
    stream_options: _StreamOptions | None = None
    tools: tuple[_Tool, ...] = ()
    tool_choice: Literal["auto", "none", "required"] | _Tool | _AllowedChoice = "auto"
    parallel_tool_calls: bool = True
    response_format: _Format | None = None
    stop: str | tuple[str, ...] = ()
    reasoning_effort: str | None = None
    reasoning_budget: int | None = None
    chat_template_kwargs: _TemplateOptions | None = None
    max_tokens: int | None = None
    max_completion_tokens: int | None = None
    temperature: float | None = None
    top_p: float | None = None
    top_k: int | None = None
    min_p: float | None = None
    repeat_penalty: float | None = None
    presence_penalty: float | None = None
    frequency_penalty: float | None = None
    seed: int | None = None


class ChatRequest(NamedTuple):
    """A request, and how its reply is sent. `strict_schemas` are those of the tools whose calls must match in full."""

    model: str | None
    request: Request
    is_streamed: bool
    streams_usage: bool
    strict_schemas: dict[str, str]


def read_chat_request(body: bytes) -> ChatRequest:
    fields = read_fields(body, ChatFields, IGNORED, NEUTRAL)
    # Any integer is a seed to OpenAI, and -1 is none to the local servers.
    fields.seed = None if fields.seed in (None, -1) else (fields.seed or 0) % _SEEDS
    for name, rule in _RULES.items():
        if (value := getattr(fields, name)) is not None and not rule.accepts(value):
            raise ApiError(400, f"{name} must be {rule.wanted}.", name)
    with blaming("stop"):
        stop = checked_stops([fields.stop] if isinstance(fields.stop, str) else fields.stop)
    request = Request(messages_from(fields.messages), date.today().isoformat(), schema=_schema(fields), stop=stop)
    request = _with_tools(_with_sampling(request, fields), fields)
    with blaming("tools"):
        strict = (tool.function for tool in fields.tools if tool.function.strict)
        strict_schemas = {function.name: checked_schema(function.parameters or {}) for function in strict}
    streams_usage = bool(fields.stream_options and fields.stream_options.include_usage)
    return ChatRequest(fields.model, request, fields.stream, streams_usage, strict_schemas)


def _with_sampling(request: Request, fields: ChatFields) -> Request:
    values: dict[str, Any] = {name: getattr(fields, name) for name in (*SAMPLING_RULES, "frequency_penalty")}
    values["max_tokens"] = fields.max_completion_tokens or fields.max_tokens
    effort = fields.reasoning_effort
    think = fields.chat_template_kwargs.enable_thinking if fields.chat_template_kwargs else None
    if think is None and effort:
        think = effort != "none"
    if think is False:
        values["reasoning_budget"] = 0  # For a model that has no switch.
    return replace(request, sampling=Sampling(**values), think=think, effort=effort if think else None)


def _schema(fields: ChatFields) -> str:
    wanted = fields.response_format
    if not wanted or wanted.type == "text":
        return ""
    schema = wanted.json_schema.schema if wanted.json_schema else wanted.schema
    if schema is None and wanted.type == "json_schema":
        raise ApiError(400, "response_format has no json_schema.schema.", "response_format")
    with blaming("response_format"):
        return ANY_OBJECT if schema is None else checked_schema(schema)


def _with_tools(request: Request, fields: ChatFields) -> Request:
    """Add the tools. All stay in the prompt whatever `tool_choice` is, so that the cache stays valid."""
    if len(fields.tools) > MOST_TOOLS:
        raise ApiError(400, f"A request can have {MOST_TOOLS} tools at most.", "tools")
    specs: dict[str, ToolSpec] = {}
    for index, function in enumerate(tool.function for tool in fields.tools):
        if function.name in specs or not _TOOL_NAME.fullmatch(function.name):
            param = f"tools[{index}].function.name"
            raise ApiError(400, f"{param} must be unique, and have 1 to 128 letters, digits, _, - or dots.", param)
        parameters = json.dumps(function.parameters or {"type": "object", "properties": {}}, ensure_ascii=False)
        specs[function.name] = ToolSpec(function.name, function.description or "", parameters)
    mode, names = _tool_choice(fields)
    if (mode == "required" and not specs) or any(name not in specs for name in names):
        raise ApiError(400, "tool_choice asks for a tool that is not among the tools.", "tool_choice")
    return replace(
        request,
        tools=tuple(specs.values()),
        may_call=mode != "none",
        must_call=mode == "required",
        calls_once=not fields.parallel_tool_calls or isinstance(fields.tool_choice, _Tool),
        callable_tools=names,
        takes_bare_calls=mode != "none" and not request.schema,
    )


def _tool_choice(fields: ChatFields) -> tuple[str, tuple[str, ...]]:
    """`auto`, `none` or `required`, and the tools that it is limited to, if it is."""
    choice = fields.tool_choice
    if isinstance(choice, str):
        return choice, ()
    if isinstance(choice, _Tool):
        return "required", (choice.function.name,)
    mode, names = choice.allowed_tools.mode, tuple(tool.function.name for tool in choice.allowed_tools.tools)
    if not names and mode == "required":
        raise ApiError(400, "tool_choice requires a call, and allows no tool.", "tool_choice")
    return mode if names else "none", names
