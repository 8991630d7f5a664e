"""What the remote adapters share: a client, a key, and failures in plain words."""

import asyncio
import json
import os
import re
import time
from collections.abc import AsyncIterable, AsyncIterator, Iterator
from contextlib import contextmanager

import httpx

from tuffy_tui.core.errors import ContextOverflowError, OutOfMemoryError, ProviderError, TuffyError, UsageError
from tuffy_tui.core.text import one_line

# No limit on reading: a slow server can be silent for minutes, and the user can stop the wait.
_TIMEOUT = httpx.Timeout(10, read=None, write=60)
_ALREADY_THERE_SECONDS, _GATHERING_SECONDS = 0.001, 0.03
_LOOPBACK = re.compile(r"localhost|127(\.\d+){3}|::1")
_OVERFLOW = re.compile(r"context[ _](length|window|size)|prompt is too long|reduce the length", re.IGNORECASE)


def make_client(base_url: str, headers: dict[str, str]) -> httpx.AsyncClient:
    """This loads certificates, which is too slow for the UI's thread."""
    try:
        is_loopback = bool(_LOOPBACK.fullmatch(httpx.URL(base_url).host))
        client = httpx.AsyncClient(base_url=base_url, headers=headers, timeout=_TIMEOUT, trust_env=not is_loopback)
    except (httpx.InvalidURL, ValueError, ImportError, OSError) as error:
        cause = f"No connection to the server can be set up: {one_line(str(error))}."
        raise UsageError(cause, "Check base_url in config.toml, and any proxy variables.") from error
    return client


def key_from(variable: str, model: str) -> str:
    key = os.environ.get(variable, "").strip()
    if not key:
        raise UsageError(f"{model} needs a key, and {variable} is not set.", f"Set {variable}, and start Tuffy again.")
    if not (key.isascii() and key.isprintable()):
        raise UsageError(f"{variable} holds characters that no key has.", "Copy the key again.")
    return key


@contextmanager
def explained(url: httpx.URL) -> Iterator[None]:
    server = url.netloc.decode()
    try:
        yield
    except (httpx.ConnectError, httpx.ConnectTimeout, httpx.UnsupportedProtocol) as error:
        cause = f"The server at {server} cannot be reached: {one_line(str(error)).rstrip('.') or 'it timed out'}."
        raise ProviderError(cause, "Check that it is running, and that base_url is right.") from error
    except httpx.HTTPError as error:
        raise ProviderError(f"The connection to {server} broke.", "Send the message again.") from error


async def paced(chunks: AsyncIterable[bytes]) -> AsyncIterator[bytes]:
    """Let a fast stream gather between reads. Waking for each token costs more than all that is done with it."""
    asked = time.monotonic()
    async for chunk in chunks:
        waited = time.monotonic() - asked
        yield chunk
        if _ALREADY_THERE_SECONDS < waited < _GATHERING_SECONDS:
            await asyncio.sleep(_GATHERING_SECONDS)
        asked = time.monotonic()


def refusal(status: int | None, body: object, key: str) -> TuffyError:
    """The error for a failed response or, with no status, for an error inside a stream."""
    message = _message_in(body)
    message = one_line(message.replace(key, "[key]") if key else message, 300).rstrip(".")
    cause = f"The server {f'answered HTTP {status}' if status else 'reported an error'}{message and f': {message}'}."
    if status in (401, 403):
        return ProviderError(cause, "Check the key, and the preset's api_key_env.")
    if status == 404:
        return ProviderError(cause, "Check the model's name, and base_url, which usually ends in /v1.")
    if status != 429 and _OVERFLOW.search(message):
        return ContextOverflowError(cause, "Use /compact, and set the preset's context to the server's real size.")
    if "out of memory" in message.lower():
        return OutOfMemoryError(cause, "Pick a smaller model.")
    return ProviderError(cause, "Try again in a moment, or pick another model.")


def _message_in(body: object) -> str:
    if isinstance(body, bytes):
        try:
            return _message_in(json.loads(body))
        except (ValueError, RecursionError):
            text = body.decode(errors="replace")
            title = re.search("<title>([^<]*)", text, re.IGNORECASE)
            return title[1] if title else "" if text.lstrip().startswith("<") else text
    if isinstance(body, list) and body:
        return _message_in(body[0])
    if isinstance(body, dict):
        return _message_in(next((body[key] for key in ("error", "message", "detail", "msg") if body.get(key)), ""))
    return body if isinstance(body, str) else ""
