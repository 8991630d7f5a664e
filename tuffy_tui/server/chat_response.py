"""Sends the reply to `/v1/chat/completions`, whole or as a stream of events."""

import asyncio
import secrets
import time
from collections.abc import Callable, Iterator

from starlette.types import Receive, Scope, Send

from tuffy_tui.app.served_models import Finished, ReplyEvent, ServedModels, Started
from tuffy_tui.core.events import ReasoningDelta, TextDelta
from tuffy_tui.core.json_schemas import why_not_valid
from tuffy_tui.core.messages import ToolCall
from tuffy_tui.server.chat_request import ChatRequest
from tuffy_tui.server.errors import ApiError
from tuffy_tui.server.wire import Json, event, json_response

# Clients give up on a silent connection, and a prompt can wait and be read for minutes.
SECONDS_OF_SILENCE = 15.0
_STREAM_HEADERS = [(b"content-type", b"text/event-stream; charset=utf-8"), (b"cache-control", b"no-cache")]


class ChatResponse:
    """An ASGI response that runs the request. Cancelling it stops the model."""

    def __init__(self, models: ServedModels, asked: ChatRequest, log: Callable[[str], None]) -> None:
        self._models = models
        self._asked = asked
        self._log = log
        self._head = {
            "id": f"chatcmpl-{secrets.token_hex(12)}",
            "created": int(time.time()),
            "model": asked.model or "",
        }

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        started = time.monotonic()
        with self._models.reply(self._asked.model, self._asked.request) as events:
            finished = await (self._stream(events, send) if self._asked.is_streamed else self._last(events))
        usage = finished.usage
        self._log(
            f"{self._head['model']}: {usage.input_tokens:,} tokens in, {usage.cached_tokens:,} of them cached, "
            f"{usage.output_tokens:,} out, in {time.monotonic() - started:.1f} s"
        )
        await asyncio.to_thread(self._check_schemas, finished)
        if self._asked.is_streamed:
            await send({"type": "http.response.body", "body": b"".join(self._last_events(finished))})
        else:
            await json_response(self._whole(finished))(scope, receive, send)

    async def _next(self, events: asyncio.Queue[ReplyEvent | Exception]) -> ReplyEvent:
        if isinstance(following := await events.get(), Exception):
            raise following
        if isinstance(following, Started):
            self._head["model"] = following.model
        return following

    async def _last(self, events: asyncio.Queue[ReplyEvent | Exception]) -> Finished:
        while not isinstance(following := await self._next(events), Finished):
            pass
        return following

    async def _stream(self, events: asyncio.Queue[ReplyEvent | Exception], send: Send) -> Finished:
        """Send the deltas. The headers wait a while for the model's acceptance, so that a refusal gets its status."""
        has_headers = False
        while True:
            try:
                async with asyncio.timeout(SECONDS_OF_SILENCE):
                    following = await self._next(events)
            except TimeoutError:
                following = None
            if not has_headers:
                has_headers = True
                await send({"type": "http.response.start", "status": 200, "headers": _STREAM_HEADERS})
            match following:
                case Finished():
                    return following
                case Started():
                    body = self._chunk({"role": "assistant", "content": None})
                case TextDelta():
                    body = self._chunk({"content": following.text})
                case ReasoningDelta():
                    body = self._chunk({"reasoning_content": following.text})
                case None:
                    body = b": working\n\n"
            await send({"type": "http.response.body", "body": body, "more_body": True})

    def _last_events(self, finished: Finished) -> Iterator[bytes]:
        for index, call in enumerate(finished.message.calls):
            yield self._chunk({"tool_calls": [{"index": index} | _call(call)]})
        yield self._chunk({}, _finish_reason(finished))
        if self._asked.streams_usage:
            yield event(self._head | {"object": "chat.completion.chunk", "choices": [], "usage": _usage(finished)})
        yield b"data: [DONE]\n\n"

    def _chunk(self, delta: Json, finish_reason: str | None = None) -> bytes:
        choice = {"index": 0, "delta": delta, "logprobs": None, "finish_reason": finish_reason}
        usage = {"usage": None} if self._asked.streams_usage else {}
        return event(self._head | {"object": "chat.completion.chunk", "choices": [choice]} | usage)

    def _whole(self, finished: Finished) -> Json:
        reply = finished.message
        content = None if reply.calls and not reply.text else reply.text
        message: Json = {"role": "assistant", "content": content, "refusal": None}
        if reply.reasoning:
            message["reasoning_content"] = reply.reasoning
        if reply.calls:
            message["tool_calls"] = list(map(_call, reply.calls))
        choice = {"index": 0, "message": message, "logprobs": None, "finish_reason": _finish_reason(finished)}
        return self._head | {"object": "chat.completion", "choices": [choice], "usage": _usage(finished)}

    def _check_schemas(self, finished: Finished) -> None:
        """Refuse a complete reply that breaks a schema, since a grammar cannot enforce every keyword."""
        reply, schema, strict = finished.message, self._asked.request.schema, self._asked.strict_schemas
        if finished.stop != "end":
            return
        if schema and not reply.calls and (reason := why_not_valid(reply.text, schema)):
            raise _mismatch("The model's answer", reason, "response_format")
        for call in reply.calls:
            if call.name in strict and (reason := why_not_valid(call.arguments, strict[call.name])):
                raise _mismatch(f"The model's call of {call.name}", reason, "tools")


def _mismatch(what: str, reason: str, param: str) -> ApiError:
    message = f"{what} does not match its schema: {reason}. State that rule in the prompt, or try again."
    return ApiError(422, message, param, "schema_not_met")


def _call(call: ToolCall) -> Json:
    return {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": call.arguments}}


def _finish_reason(finished: Finished) -> str:
    if finished.stop != "end":  # The token limit, the window, or a loop.
        return "length"
    return "tool_calls" if finished.message.calls else "stop"


def _usage(finished: Finished) -> Json:
    usage = finished.usage
    return {
        "prompt_tokens": usage.input_tokens,
        "completion_tokens": usage.output_tokens,
        "total_tokens": usage.input_tokens + usage.output_tokens,
        "prompt_tokens_details": {"cached_tokens": usage.cached_tokens},
        "completion_tokens_details": {"reasoning_tokens": finished.reasoning_tokens},
    }
