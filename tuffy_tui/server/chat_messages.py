"""Turns the messages of a chat completion request into Tuffy's, and adds no word to them."""

import hashlib
import json
import re
from base64 import b64decode, b64encode
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from msgspec import Struct

from tuffy_tui.core.messages import Image, Message, ToolCall, ToolResult
from tuffy_tui.server.errors import ApiError

_DATA_URL = re.compile(r"data:[^,]{0,200};base64,", re.IGNORECASE)
_CALL_ID = re.compile("[A-Za-z0-9]{9}")  # Mistral's templates take no other.


class _Text(Struct, tag="text"):
    text: str


class _Refusal(Struct, tag="refusal"):
    refusal: str


class _Url(Struct):
    url: str


class _Picture(Struct, tag="image_url"):
    image_url: _Url | str


class _Function(Struct):
    name: str
    arguments: str | dict[str, Any] | None = None


class _Call(Struct, tag="function"):
    id: str
    function: _Function


class _System(Struct, tag_field="role", tag="system"):
    content: str | list[_Text]


class _Developer(_System, tag="developer"):
    pass


class _User(Struct, tag_field="role", tag="user"):
    content: str | list[_Text | _Picture]


class _Assistant(Struct, tag_field="role", tag="assistant"):
    content: str | list[_Text | _Refusal] | None = None
    refusal: str | None = None
    reasoning_content: str | None = None
    reasoning: str | None = None
    tool_calls: list[_Call] | None = None
    # Declared so that they are refused, and not dropped.
    audio: None = None
    function_call: None = None


class _Result(Struct, tag_field="role", tag="tool"):
    tool_call_id: str
    content: str | list[_Text | _Picture] | None = None


SentMessage = _System | _Developer | _User | _Assistant | _Result


def messages_from(sent: Sequence[SentMessage]) -> tuple[Message, ...]:
    """The messages in the form that every chat template takes.

    Templates refuse or drop a system message that is not the first, so a later one becomes the user's, in its place.
    Neighbours of one role are joined, and the results of a step are put in the order of its calls.
    """
    messages: list[Message] = []
    answers: dict[int, ToolResult] = {}
    calls: Sequence[_Call] = ()
    for index, each in enumerate(sent):
        param = f"messages[{index}]"
        text, images = _content(each.content, param)
        if isinstance(each, _Result):
            waiting = (at for at, call in enumerate(calls) if call.id == each.tool_call_id and at not in answers)
            if (at := next(waiting, None)) is None:
                message = f"{param} answers no open call of the assistant message before it."
                raise ApiError(400, message, f"{param}.tool_call_id")
            answers[at] = ToolResult(_call_id(calls[at].id), calls[at].function.name, text, images=images)
            if len(answers) == len(calls):
                messages.append(Message("tool", results=tuple(answers[at] for at in sorted(answers))))
                answers, calls = {}, ()
        elif calls:
            break
        elif isinstance(each, _Assistant):
            calls, reasoning = each.tool_calls or (), each.reasoning_content or each.reasoning or ""
            text = text or each.refusal or ""
            _add(messages, Message("assistant", text, reasoning, calls=tuple(map(_call, calls))))
        else:
            is_leading = isinstance(each, _System) and (not messages or messages[-1].role == "system")
            _add(messages, Message("system" if is_leading else "user", text, images=images))
    if calls:
        raise ApiError(
            400, "Each of an assistant message's tool_calls needs a tool message right after it.", "messages"
        )
    if not messages:
        raise ApiError(400, "messages is empty. Send at least one.", "messages")
    if messages[-1].role == "system":  # Many templates cannot do without a user's message.
        return (replace(messages[0], role="user"),)
    return tuple(messages)


def _add(messages: list[Message], message: Message) -> None:
    if messages and messages[-1].role == message.role:
        last = messages.pop()
        text = "\n\n".join(filter(None, (last.text, message.text)))
        reasoning = "\n\n".join(filter(None, (last.reasoning, message.reasoning)))
        message = replace(message, text=text, reasoning=reasoning, images=last.images + message.images)
    messages.append(message)


def _content(content: str | Sequence[_Text | _Refusal | _Picture] | None, param: str) -> tuple[str, tuple[Image, ...]]:
    if content is None or isinstance(content, str):
        return content or "", ()
    texts, images = [], []
    for index, part in enumerate(content):
        if isinstance(part, _Picture):
            url = part.image_url if isinstance(part.image_url, str) else part.image_url.url
            images.append(_image(url, f"{param}.content[{index}].image_url"))
        else:
            texts.append(part.text if isinstance(part, _Text) else part.refusal)
    return "\n".join(texts), tuple(images)


def _image(url: str, param: str) -> Image:
    if not (start := _DATA_URL.match(url)):
        message = f"{param} must be a data URL such as data:image/png;base64,…. The server opens no address or file."
        raise ApiError(400, message, param, "invalid_image_url")
    try:
        data = b64decode("".join(url[start.end() :].split()), validate=True)
    except ValueError as error:
        raise ApiError(400, f"{param} is not valid base64.", param, "invalid_base64") from error
    return Image(data=b64encode(data).decode())


def _call(call: _Call) -> ToolCall:
    arguments = call.function.arguments or "{}"
    text = arguments if isinstance(arguments, str) else json.dumps(arguments, ensure_ascii=False)
    return ToolCall(_call_id(call.id), call.function.name, text)


def _call_id(sent: str) -> str:
    return sent if _CALL_ID.fullmatch(sent) else hashlib.sha256(sent.encode()).hexdigest()[:9]
