"""The HTTP connection to one endpoint. Every failure is raised as a `TuffyError`."""

import asyncio
import json
import time
from collections.abc import AsyncIterator, Callable, Iterator, Mapping
from contextlib import contextmanager
from importlib import import_module
from typing import Any

import httpx

from tuffy_tui.core.cancellable_http import send
from tuffy_tui.core.errors import ProviderError, RejectedError, TransientError, TuffyError, UnreachableError, UsageError
from tuffy_tui.core.network import client_options
from tuffy_tui.models.endpoint import Endpoint
from tuffy_tui.providers.remote.fields import Json, at
from tuffy_tui.providers.remote.http_errors import TRY_AGAIN, message_in, refusal
from tuffy_tui.text.formatting import encodable, one_line, short_duration

_TIMEOUT = httpx.Timeout(10, read=None, write=60)
_SECONDS_TO_LOOK_UP = 8
_LONGEST_ERROR, _LONGEST_PAGE = 2**18, 2**26
_ALREADY_THERE_SECONDS, _GATHERING_SECONDS = 0.001, 0.03


class HttpConnection:
    def __init__(self, endpoint: Endpoint, headers: Mapping[str, str], key: str, key_name: str) -> None:
        """This loads certificates, which is too slow for the UI's thread."""
        self._host = endpoint.host
        self._key, self._key_name = key, key_name
        import_module("anyio._backends._asyncio")  # httpx would do it on the event loop, at the first request.
        try:
            self._bases = [httpx.URL(base) for base in endpoint.bases]
            self._client = httpx.AsyncClient(
                headers={"User-Agent": "tuffy", **headers},
                timeout=_TIMEOUT,
                **client_options(self.base, is_here=endpoint.is_here),
            )
        except (httpx.InvalidURL, ValueError, ImportError, OSError) as error:
            cause = f"No connection to {self._host} can be set up: {one_line(str(error)).rstrip('.')}."
            raise UsageError(cause, "Check its address, and any proxy or certificate variables.") from error

    @property
    def base(self) -> str:
        return str(self._bases[0])

    async def close(self) -> None:
        await self._client.aclose()

    async def fetch_json(self, path: str, body: Json | None = None, **query: str | int) -> Any:
        """GET a small JSON answer, or POST `body` for it. A `path` with `../` is outside the API's version prefix."""
        with self._as_tuffy_errors(f"{self._host} did not answer within {_SECONDS_TO_LOOK_UP} seconds."):
            async with asyncio.timeout(_SECONDS_TO_LOOK_UP):
                text = await _text_of(await self._send(path, body, query), _LONGEST_PAGE)
        try:
            found = json.loads(text)
        except (ValueError, RecursionError) as error:
            raise self.not_an_api(text) from error
        if at(found, "error"):
            raise self.not_an_api(text)
        return found

    async def open(self, path: str, body: Json, query: Mapping[str, str], seconds: float) -> httpx.Response:
        """POST `body`, and return the successful response before its body has come. The caller closes it."""
        with self._as_tuffy_errors(f"The server sent nothing for {short_duration(seconds)} (first_token_timeout)."):
            async with asyncio.timeout(seconds):
                return await self._send(path, body, query)

    async def read(
        self, response: httpx.Response, next_timeout: Callable[[], tuple[float, str]]
    ) -> AsyncIterator[bytes]:
        """Stream the body. `next_timeout` gives the seconds to wait for more bytes, and the message if none come."""
        chunks = response.aiter_bytes()
        while True:
            asked, (seconds, on_timeout) = time.monotonic(), next_timeout()
            with self._as_tuffy_errors(on_timeout):
                async with asyncio.timeout(seconds):
                    chunk = await anext(chunks, None)
            if chunk is None:
                return
            waited = time.monotonic() - asked
            yield chunk
            # Let a fast stream gather. Waking for each token costs more than all that is done with it.
            if _ALREADY_THERE_SECONDS < waited < _GATHERING_SECONDS:
                await asyncio.sleep(_GATHERING_SECONDS)

    def refusal(self, event: object) -> TuffyError:
        """The error for an event that reports one."""
        return refusal(None, {}, json.dumps(event), self._key, self._key_name)

    def not_an_api(self, text: str) -> RejectedError:
        gist = one_line(message_in(text.replace(self._key, "[key]") if len(self._key) >= 6 else text), 120)
        what = "a web page" if text.lstrip().startswith("<") else "something else"
        error = RejectedError(
            f"{self._host} answered with {what}{gist and f' ({gist})'}, and not as a model server does.",
            "Check its address and protocol, and whether a proxy or a sign-in page is in the way.",
        )
        error.status = 404
        return error

    async def _send(self, path: str, body: Json | None, query: Mapping[str, str | int]) -> httpx.Response:
        """Send to each base URL in turn, and keep the first that works."""
        content = None if body is None else encodable(json.dumps(body, ensure_ascii=False)).encode()
        is_beside, misses = path.startswith("../"), list[TuffyError]()
        for base in self._bases[:1] if is_beside else self._bases:
            folder = base.raw_path.partition(b"?")[0].decode().rstrip("/")
            whole = f"{folder.removesuffix('/v1') if is_beside else folder}/{path.removeprefix('../')}"
            try:
                response = await self._send_to(base.copy_with(path=whole).copy_merge_params(query), content)
            except (UnreachableError, RejectedError) as error:
                if isinstance(error, RejectedError) and error.status not in (404, 405):
                    raise
                misses.append(error)
            else:
                self._bases = self._bases if is_beside else [base]
                return response
        raise next((miss for miss in misses if body and str(body.get("model")) in miss.cause), misses[0])

    async def _send_to(self, url: httpx.URL, content: bytes | None) -> httpx.Response:
        headers = {"Content-Type": "application/json"} if content else {}
        request = self._client.build_request("POST" if content else "GET", url, content=content, headers=headers)
        with self._as_tuffy_errors():
            response = await send(self._client, request)
            if response.is_success and "html" not in response.headers.get("content-type", ""):
                return response
            text = await _text_of(response, _LONGEST_ERROR)
        if response.is_success:
            raise self.not_an_api(text)
        raise refusal(response.status_code, response.headers, text, self._key, self._key_name)

    @contextmanager
    def _as_tuffy_errors(self, on_timeout: str = "") -> Iterator[None]:
        try:
            yield
        except TimeoutError as error:
            raise TransientError(on_timeout or f"{self._host} timed out.", TRY_AGAIN) from error
        except (httpx.ConnectError, httpx.ConnectTimeout, httpx.ProxyError) as error:
            reason = one_line(str(error)).rstrip(".") or "it timed out"
            if "CERTIFICATE_VERIFY_FAILED" in reason:
                remedy = "If you trust its issuer, put that certificate's path in SSL_CERT_FILE."
                raise ProviderError(f"The certificate of {self._host} is not trusted: {reason}.", remedy) from error
            if "WRONG_VERSION_NUMBER" in reason or "RECORD_LAYER_FAILURE" in reason:
                raise ProviderError(f"{self._host} does not speak HTTPS.", "Start its address with http://.") from error
            reason = "nothing is listening there" if reason == "All connection attempts failed" else reason
            remedy = "Check the network, that the server is running, and its address."
            raise UnreachableError(f"{self._host} cannot be reached: {reason}.", remedy) from error
        except (httpx.HTTPError, OSError) as error:
            raise TransientError(f"The connection to {self._host} broke.", TRY_AGAIN) from error


async def _text_of(response: httpx.Response, most: int) -> str:
    data = bytearray()
    try:
        async for chunk in response.aiter_bytes():
            data += chunk
            if len(data) > most:
                break
    finally:
        await response.aclose()
    return data.decode(errors="replace")
