"""OpenAI's Chat Completions, and the many servers that speak it."""

import asyncio
import json
import math
import os
from collections.abc import AsyncGenerator, Iterator
from contextlib import suppress
from typing import Any

import httpx

from tuffy_tui.core.errors import ProviderError
from tuffy_tui.core.events import Emit, Notice, Progress, ReasoningDelta, TextDelta
from tuffy_tui.core.messages import Request, Usage
from tuffy_tui.core.reasoning import ReasoningSplitter
from tuffy_tui.core.settings import Preset
from tuffy_tui.core.text import encodable
from tuffy_tui.providers import http
from tuffy_tui.providers.base import Chunk, Finish, Piece, Provider
from tuffy_tui.providers.estimate import Estimator, guess_tokens
from tuffy_tui.providers.sse import event_data

_OPENAI = "https://api.openai.com/v1"
_ASSUMED_WINDOW = 8192
_WINDOW_FIELDS = ("max_model_len", "context_length", "context_window", "max_context_length")
_SECONDS_TO_ASK = 5


class OpenAIChatProvider:
    is_local = False

    def __init__(self, model_id: str, preset: Preset) -> None:
        self.id = model_id
        self.name = preset.name
        self.window = preset.context or _ASSUMED_WINDOW
        self.preset = preset
        self._base_url = (preset.base_url or os.environ.get("OPENAI_BASE_URL") or _OPENAI).rstrip("/")
        # OpenAI's key goes to no address that a preset names, unless that preset asks for it.
        uses_openai_key = self._base_url == _OPENAI or (not preset.base_url and os.environ.get("OPENAI_API_KEY"))
        variable = preset.api_key_env or ("OPENAI_API_KEY" if uses_openai_key else None)
        self._key = http.key_from(variable, preset.name) if variable else ""
        self._client: httpx.AsyncClient | None = None
        self._estimator = Estimator()

    @property
    def is_ready(self) -> bool:
        return self._client is not None

    async def load(self, emit: Emit, outgoing: Provider | None = None) -> None:
        emit(Progress("loading", self.name))
        headers = {"Authorization": f"Bearer {self._key}"} if self._key else {}
        client = await asyncio.to_thread(http.make_client, self._base_url, headers)
        try:
            window = self.preset.context or await self._served_window(client)
        except BaseException:
            await client.aclose()
            raise
        if not window:
            text = f"The server does not say how large the context of {self.name} is, so {self.window:,} is assumed."
            emit(Notice(text, "Set context in its preset, or use --context."))
        self._client, self.window = client, window or self.window

    async def unload(self) -> None:
        client, self._client = self._client, None
        if client:
            await client.aclose()

    async def count(self, request: Request) -> int:
        return self._estimator.count(request)

    def memory_bytes(self) -> None:
        return None

    async def stream(self, request: Request) -> AsyncGenerator[Chunk, None]:
        assert self._client
        reply = _ReplyReader(self._key)
        with http.explained(self._client.base_url):
            async with self._client.stream("POST", "chat/completions", json=self._body(request)) as response:
                if not response.is_success:
                    raise http.refusal(response.status_code, await response.aread(), self._key)
                async for data in event_data(http.paced(response.aiter_bytes())):
                    if data == "[DONE]":
                        reply.stop = reply.stop or "stop"
                        break
                    for piece in reply.read(data):
                        yield piece
        for piece in reply.rest():
            yield piece
        if not reply.stop and not reply.has_begun:
            raise ProviderError("The server's answer was no stream of events.", "Check that base_url is its API's.")
        if not reply.stop:
            raise ProviderError("The server ended its stream before the reply was complete.", "Send the message again.")
        if reply.usage:
            self._estimator.learn(request, reply.usage.input_tokens)
        usage = reply.usage or Usage(self._estimator.count(request), 0, reply.tokens, estimated=True)
        yield Finish("max_tokens" if reply.stop == "length" else "end", usage)

    def _body(self, request: Request) -> dict[str, Any]:
        """Only the settings that the user chose are sent, since servers refuse different ones."""
        settings = request.sampling.over(self.preset.sampling).chosen()
        if "max_tokens" in settings and self._base_url == _OPENAI:
            settings["max_completion_tokens"] = settings.pop("max_tokens")
        return {
            "model": self.preset.model,
            "messages": [{"role": message.role, "content": message.text} for message in request.messages],
            "stream": True,
            "stream_options": {"include_usage": True},
            **settings,
        }

    async def _served_window(self, client: httpx.AsyncClient) -> int | None:
        with http.explained(client.base_url), suppress(httpx.ReadTimeout):
            listed = _at(await _get_json(client, "models"), "data")
            for model in listed if isinstance(listed, list) else ():
                if _at(model, "id") == self.preset.model:
                    sizes = [_count(_at(model, field)) for field in _WINDOW_FIELDS]
                    if any(sizes):
                        return next(filter(None, sizes))
            # llama-server lists only the trained size. The one that it serves is among its properties.
            properties = await _get_json(client, f"{self._base_url.removesuffix('/v1')}/props")
            return _count(_at(properties, "default_generation_settings", "n_ctx"))
        return None


async def _get_json(client: httpx.AsyncClient, url: str) -> object:
    response = await client.get(url, timeout=_SECONDS_TO_ASK)
    with suppress(ValueError):
        return response.json()
    return None


def _at(value: Any, *path: str | int) -> Any:
    """Look inside JSON in which any field may be absent, null or of another type."""
    try:
        for step in path:
            value = value[step]
    except (LookupError, TypeError):
        return None
    return value


def _count(value: object) -> int:
    return value if isinstance(value, int) and value > 0 else 0


class _ReplyReader:
    def __init__(self, key: str) -> None:
        self.stop: str | None = None
        self.has_begun = False
        self.usage: Usage | None = None
        self._key = key
        self._guessed = 0.0
        self._splitter = ReasoningSplitter()  # A server with no reasoning parser leaves the tags in the text.

    @property
    def tokens(self) -> int:
        return math.ceil(self._guessed)

    def read(self, data: str) -> Iterator[Piece]:
        self.has_begun = True
        try:
            event = json.loads(data or "{}")
        except (ValueError, RecursionError) as error:
            raise ProviderError("The server sent an event that is not JSON.", "Send the message again.") from error
        self.stop = _at(event, "choices", 0, "finish_reason") or self.stop
        if _at(event, "error") or self.stop == "error":
            raise http.refusal(None, event, self._key)
        if read := _count(_at(event, "usage", "prompt_tokens")):
            cached = _count(_at(event, "usage", "prompt_tokens_details", "cached_tokens"))
            self.usage = Usage(read, min(cached, read), _count(_at(event, "usage", "completion_tokens")))
        delta = _at(event, "choices", 0, "delta")
        if (reasoning := _at(delta, "reasoning_content") or _at(delta, "reasoning")) and isinstance(reasoning, str):
            yield self._piece(ReasoningDelta(reasoning))
        if (text := _at(delta, "content") or _at(delta, "refusal")) and isinstance(text, str):
            yield from map(self._piece, self._splitter.feed(text))

    def rest(self) -> Iterator[Piece]:
        return map(self._piece, self._splitter.finish())

    def _piece(self, delta: TextDelta | ReasoningDelta) -> Piece:
        text = encodable(delta.text)
        self._guessed += guess_tokens(text)
        return Piece(text, isinstance(delta, ReasoningDelta), self.tokens)
