"""What happens around every request: access, limits, cancelling, and turning errors into responses."""

import asyncio
from collections.abc import Callable

from starlette.requests import ClientDisconnect, Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from tuffy_tui.core.crashes import report_bug
from tuffy_tui.core.errors import TuffyError
from tuffy_tui.core.paths import Paths
from tuffy_tui.server.access import Access
from tuffy_tui.server.errors import ApiError, as_api_error
from tuffy_tui.server.wire import event, json_response

LARGEST_BODY, SECONDS_TO_SEND_A_BODY = 32_000_000, 60
MOST_REQUESTS = 32
_SECONDS_UNTIL_A_RETRY = "5"


class RequestMiddleware:
    """Runs each request until it is answered, its client leaves or `stopping` is set.

    It reads the body, into `request.state.body`, so that it can watch the connection from then on.
    """

    def __init__(
        self, app: ASGIApp, access: Access, stopping: asyncio.Event, paths: Paths, log: Callable[[str], None]
    ) -> None:
        self._app = app
        self._access = access
        self._stopping = stopping
        self._paths = paths
        self._log = log
        self._requests = 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        has_started = has_ended = False

        async def sending(message: Message) -> None:
            nonlocal has_started, has_ended
            has_started, has_ended = True, message["type"] == "http.response.body" and not message.get("more_body")
            await send(message)

        try:
            self._access.check(Request(scope).headers)
            await self._run_in_the_queue(scope, receive, sending)
        except ClientDisconnect:
            if not has_ended:
                self._log(f"{scope['method']} {scope['path']!r} was cancelled by its client.")
        except Exception as error:  # noqa: BLE001 - The client has to hear of a bug too.
            failure = self._failure(error)
            self._log(f"{scope['method']} {scope['path']!r} failed with {failure.status}: {failure.message}")
            if not has_started:
                await json_response(failure.body, failure.status, failure.headers)(scope, receive, send)
            elif not has_ended:
                await send({"type": "http.response.body", "body": event(failure.body)})

    async def _run_in_the_queue(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["method"] != "POST":  # The list of models can be read however busy the server is.
            await self._run(scope, receive, send)
            return
        if self._requests >= MOST_REQUESTS:
            message = f"The server has {MOST_REQUESTS} requests in its queue. Send fewer at once."
            raise ApiError(429, message, code="queue_full", headers={"retry-after": _SECONDS_UNTIL_A_RETRY})
        self._requests += 1
        try:
            await self._run(scope, receive, send)
        finally:
            self._requests -= 1

    async def _run(self, scope: Scope, receive: Receive, send: Send) -> None:
        has_body = asyncio.Event()

        async def watch() -> None:
            request = Request(scope, receive)
            request.state.body = await _body_of(request)
            has_body.set()
            while (await receive())["type"] != "http.disconnect":
                pass
            raise ClientDisconnect

        async def answer() -> None:
            await has_body.wait()
            await self._app(scope, receive, send)

        async def stop() -> None:
            await self._stopping.wait()
            raise ApiError(503, "The server is stopping.", code="server_stopping")

        tasks = [asyncio.create_task(each) for each in (answer(), watch(), stop())]
        try:
            done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        finally:
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)
        next(task for task in tasks if task in done).result()

    def _failure(self, error: Exception) -> ApiError:
        if isinstance(error, ApiError):
            return error
        return as_api_error(error if isinstance(error, TuffyError) else report_bug(error, self._paths))


async def _body_of(request: Request) -> bytes:
    message = f"The body is over the {LARGEST_BODY // 10**6} MB that a request can have."
    too_large, body = ApiError(413, message, code="request_too_large"), bytearray()
    if int(request.headers.get("content-length", 0)) > LARGEST_BODY:
        raise too_large
    try:
        async with asyncio.timeout(SECONDS_TO_SEND_A_BODY):
            async for piece in request.stream():
                body += piece
                if len(body) > LARGEST_BODY:
                    raise too_large
    except TimeoutError as error:
        raise ApiError(408, f"The body did not arrive within {SECONDS_TO_SEND_A_BODY} seconds.") from error
    return bytes(body)
