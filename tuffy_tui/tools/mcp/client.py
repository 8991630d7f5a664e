"""One connection to a server, through the SDK."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager, asynccontextmanager, suppress
from importlib.metadata import version
from pathlib import Path
from urllib.parse import urlsplit

import anyio
import httpx2
from mcp import Client, types
from mcp.client.sse import sse_client
from mcp.client.streamable_http import streamable_http_client
from mcp.client.subscriptions import ListenNotSupportedError, SubscriptionLost
from mcp.shared.exceptions import ConnectionClosedError, MCPError, SessionNotFoundError

from tuffy_tui.core.errors import ChildDiedError
from tuffy_tui.core.network import client_options
from tuffy_tui.text.formatting import one_line
from tuffy_tui.tools.base import Arguments, Output, ToolError
from tuffy_tui.tools.mcp.log import Log
from tuffy_tui.tools.mcp.results import output_of
from tuffy_tui.tools.mcp.stdio import Streams, stdio_transport
from tuffy_tui.tools.mcp.tool_specs import ServerTool, server_tool
from tuffy_tui.workspace.types import McpServer

_SECONDS_TO_START = 120  # npx and uvx download a server on first use.
_VERSION = version("tuffy-tui")
_MOST_PAGES = 100
_LOST = "The connection was lost."


class Connection:
    def __init__(self, server: McpServer, folder: Path, log: Log, on_tools: Callable[[list[ServerTool]], None]) -> None:
        self._server = server
        self._folder = folder
        self._log = log
        self._on_tools = on_tools
        self._client: Client | None = None
        self._has_changed = asyncio.Event()
        self._is_lost = False
        self._status = 0
        self._has_died = False
        self.instructions = ""

    async def run(self) -> str:
        """Serve until cancelled, or return why the server failed."""
        transport = self._server.transport
        reason = await self._attempt(transport, is_legacy=transport == "sse")
        if self._has_died and self._client is None:
            # Older servers crash at the request that starts the newer handshake.
            return await self._attempt(transport, is_legacy=True)
        if transport == "http" and self._client is None and self._status in (400, 404, 405):
            # This is how a server that has only the older transport answers.
            second = await self._attempt("sse", is_legacy=True)
            return second if self._client else reason
        return reason

    async def call(self, name: str, arguments: Arguments) -> Output:
        assert self._client
        try:
            result = await self._client.call_tool(name, arguments)
        except (ConnectionClosedError, SessionNotFoundError):
            self._mark_lost()
            raise ToolError("The tool's server stopped during the call.", "Tell the user.", "unavailable") from None
        except Exception as error:  # noqa: BLE001 - a server can make the SDK raise nearly anything.
            raise ToolError(f"The tool's server answered with an error: {one_line(str(error), 1000)}") from None
        return output_of(result)

    async def _attempt(self, transport: str, *, is_legacy: bool) -> str:
        self._is_lost = False
        client = Client(
            self._watched(self._open(transport)),
            message_handler=self._on_message,
            client_info=types.Implementation(name="Tuffy", version=_VERSION),
            validate_tool_results=False,
            cache=None,
            mode="legacy" if is_legacy else "auto",
        )
        try:
            async with asyncio.timeout(_SECONDS_TO_START) as start_timeout, client:
                await self._list_tools(client)
                start_timeout.reschedule(None)
                await self._track_tools(client)
        except Exception as error:  # noqa: BLE001 - a server's failure must never be Tuffy's.
            return self._explain(error)
        return _LOST

    async def _track_tools(self, client: Client) -> None:
        subscription = asyncio.create_task(self._subscribe(client))
        try:
            while await self._has_changed.wait() and not self._is_lost:
                self._has_changed.clear()
                await self._list_tools(client)
        finally:
            subscription.cancel()

    async def _subscribe(self, client: Client) -> None:
        """Subscribe to changes in the list of tools, which newer servers announce only on request."""
        with suppress(ListenNotSupportedError, MCPError):
            while True:
                with suppress(SubscriptionLost):
                    async with client.listen(tools_list_changed=True) as changes:
                        self._has_changed.set()  # One may have come since the list was read.
                        async for _ in changes:
                            self._has_changed.set()
                    return
                self._has_changed.set()
                await asyncio.sleep(1)

    async def _list_tools(self, client: Client) -> None:
        tools: dict[str, types.Tool] = {}
        cursor = None
        for _ in range(_MOST_PAGES if client.server_capabilities.tools is not None else 0):
            page = await client.list_tools(cursor=cursor)
            tools |= {tool.name: tool for tool in page.tools}
            if not (cursor := page.next_cursor):
                break
        server_tools = await asyncio.to_thread(lambda: [_converted(tools[name]) for name in sorted(tools)])
        self._client, self.instructions = client, (client.instructions or "").strip()
        self._on_tools(server_tools)

    async def _on_message(self, message: object) -> None:
        if isinstance(message, types.ToolListChangedNotification):
            self._has_changed.set()

    def _mark_lost(self) -> None:
        self._is_lost = True
        self._has_changed.set()

    def _open(self, transport: str) -> AbstractAsyncContextManager[Streams]:
        return (
            stdio_transport(self._server, self._folder, self._log)
            if transport == "stdio"
            else self._over_http(transport)
        )

    @asynccontextmanager
    async def _over_http(self, transport: str) -> AsyncIterator[Streams]:
        async def record_status(response: httpx2.Response) -> None:
            if response.request.method != "DELETE" and (transport == "sse" or response.request.method == "POST"):
                self._status = response.status_code

        url = self._server.url
        is_here = urlsplit(url).hostname in ("localhost", "127.0.0.1", "::1")
        options = await asyncio.to_thread(client_options, url, is_here=is_here)
        http = await asyncio.to_thread(
            httpx2.AsyncClient,
            headers=dict(self._server.headers),
            timeout=httpx2.Timeout(30, read=None),
            event_hooks={"response": [record_status]},
            **options,
        )
        if transport == "sse":
            async with sse_client(url, httpx_client_factory=lambda *_, **__: http) as streams:
                yield streams
        else:
            async with http, streamable_http_client(url, http_client=http) as streams:
                yield streams

    @asynccontextmanager
    async def _watched(self, transport: AbstractAsyncContextManager[Streams]) -> AsyncIterator[Streams]:
        """Relay a transport's messages in order to notice when it closes, which the SDK does not report."""
        async with transport as (incoming, outgoing):
            deliver, relayed = anyio.create_memory_object_stream[object]()

            async def relay() -> None:
                with deliver, suppress(anyio.BrokenResourceError, anyio.ClosedResourceError):
                    async for message in incoming:
                        await deliver.send(message)
                self._mark_lost()

            task = asyncio.create_task(relay())
            try:
                yield relayed, outgoing
            finally:
                task.cancel()

    def _explain(self, error: BaseException) -> str:
        """Describe a failure without the HTTP library's message, which can quote a key in a URL or header."""
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        if isinstance(error, ChildDiedError):
            self._has_died = True
            return str(error)
        if isinstance(error, TimeoutError):
            return f"It did not answer in {_SECONDS_TO_START} seconds. {self._log.last_line}".strip()
        if self._status >= 400:
            remedy = "Check the key in its headers." if self._status in (401, 403) else "Check its url."
            return f"It answered HTTP {self._status}. {remedy}"
        if isinstance(error, MCPError) and not isinstance(error, ConnectionClosedError):
            return f"It answered with an error: {one_line(str(error))}"
        if self._client:
            return _LOST
        kind = type(error.__cause__ or error).__name__
        return f"It cannot be reached ({kind}). Check its entry, and that it is running."


def _converted(tool: types.Tool) -> ServerTool:
    is_read_only = bool(tool.annotations and tool.annotations.read_only_hint)
    return server_tool(tool.name, tool.description or tool.title or "", tool.input_schema, is_read_only)
