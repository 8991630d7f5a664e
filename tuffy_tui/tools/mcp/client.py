"""One connection to a server, through the SDK."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AbstractAsyncContextManager, asynccontextmanager, suppress
from importlib.metadata import version
from pathlib import Path
from typing import TypeVar

import anyio
import httpx2
from mcp import Client, types
from mcp.client.oauth import Challenge, OAuthError
from mcp.client.sse import sse_client
from mcp.client.streamable_http import streamable_http_client
from mcp.client.subscriptions import ListenNotSupportedError, SubscriptionLost
from mcp.shared.exceptions import ConnectionClosedError, MCPError, SessionNotFoundError

from tuffy_tui.core.errors import ChildDiedError, TuffyError
from tuffy_tui.core.paths import Paths
from tuffy_tui.text.formatting import one_line
from tuffy_tui.tools.base import Arguments, Output, ToolError
from tuffy_tui.tools.mcp.log import Log
from tuffy_tui.tools.mcp.oauth import Account, http_options
from tuffy_tui.tools.mcp.prompts import Content, ServerPrompt
from tuffy_tui.tools.mcp.results import content_of_prompt, content_of_resource, output_of
from tuffy_tui.tools.mcp.stdio import Streams, stdio_transport
from tuffy_tui.tools.mcp.tool_specs import ServerTool, server_tool
from tuffy_tui.workspace.commands import command_name
from tuffy_tui.workspace.types import McpServer

SECONDS_TO_START = 120  # npx and uvx download a server on first use.
_VERSION = version("tuffy-tui")
_MOST_PAGES = 100
_SECONDS_TO_LIST = 10
_LIST_CHANGED = (
    types.ToolListChangedNotification,
    types.PromptListChangedNotification,
    types.ResourceListChangedNotification,
)
_LOST = "The connection was lost."
P = TypeVar("P", bound=types.PaginatedResult)


class Connection:
    """Making one blocks. `resources` maps each URI to its title. A server with a key of its own has no `account`."""

    def __init__(
        self, server: McpServer, folder: Path, paths: Paths, log: Log, on_tools: Callable[[list[ServerTool]], None]
    ) -> None:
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
        self.prompts: list[ServerPrompt] = []
        self.resources: dict[str, str] = {}
        has_a_key = "authorization" in map(str.lower, server.headers)
        self.account = Account(server, paths) if server.url and not has_a_key else None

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
            if refusal := self._refusal(error):
                raise ToolError(f"The tool's server refused the call. {refusal}", "Tell the user.", "denied") from None
            raise ToolError(f"The tool's server answered with an error: {one_line(str(error), 1000)}") from None
        return output_of(result)

    async def get_prompt(self, name: str, arguments: dict[str, str], seconds: float) -> list[Content]:
        async with self._asking_for(name, seconds) as client:
            return content_of_prompt(await client.get_prompt(name, arguments))

    async def read_resource(self, uri: str, seconds: float) -> list[Content]:
        async with self._asking_for(uri, seconds) as client:
            return [content_of_resource(each) for each in (await client.read_resource(uri)).contents]

    @asynccontextmanager
    async def _asking_for(self, what: str, seconds: float) -> AsyncIterator[Client]:
        assert self._client
        try:
            async with asyncio.timeout(seconds):
                yield self._client
        except Exception as error:  # noqa: BLE001 - a server can make the SDK raise nearly anything.
            if isinstance(error, ConnectionClosedError | SessionNotFoundError):
                self._mark_lost()
            why = f"No answer came in {seconds:g} seconds." if isinstance(error, TimeoutError) else one_line(str(error))
            cause = f"The MCP server {self._server.name} did not give {one_line(what)}."
            raise TuffyError(cause, self._refusal(error) or why) from None

    async def _attempt(self, transport: str, *, is_legacy: bool) -> str:
        self._is_lost = False
        is_local = transport == "stdio"
        streams = stdio_transport(self._server, self._folder, self._log) if is_local else self._over_http(transport)
        client = Client(
            self._watched(streams),
            message_handler=self._on_message,
            client_info=types.Implementation(name="Tuffy", version=_VERSION),
            validate_tool_results=False,
            cache=None,
            mode="legacy" if is_legacy else "auto",
        )
        try:
            async with asyncio.timeout(SECONDS_TO_START) as start_timeout, client:
                await self._list_tools(client)
                start_timeout.reschedule(None)
                await self._track_tools(client)
        except Exception as error:  # noqa: BLE001 - a server's failure must never be Tuffy's.
            return self._explain(error)
        return _LOST

    async def _track_tools(self, client: Client) -> None:
        subscription = asyncio.create_task(self._subscribe(client))
        try:
            await self._list_resources(client)
            while await self._has_changed.wait() and not self._is_lost:
                self._has_changed.clear()
                await self._list_tools(client)
                await self._list_resources(client)
        finally:
            subscription.cancel()

    async def _subscribe(self, client: Client) -> None:
        """Subscribe to changes in the lists, which newer servers announce only on request."""
        with suppress(ListenNotSupportedError, MCPError):
            while True:
                with suppress(SubscriptionLost):
                    async with client.listen(
                        tools_list_changed=True, prompts_list_changed=True, resources_list_changed=True
                    ) as changes:
                        self._has_changed.set()  # One may have come since the list was read.
                        async for _ in changes:
                            self._has_changed.set()
                    return
                self._has_changed.set()
                await asyncio.sleep(1)

    async def _list_tools(self, client: Client) -> None:
        pages = _pages(client.list_tools, client.server_capabilities.tools)
        tools = {tool.name: tool async for page in pages for tool in page.tools}
        self._client = client
        await self._list_prompts(client)
        server_tools = await asyncio.to_thread(lambda: [_converted(tools[name]) for name in sorted(tools)])
        self.instructions = (client.instructions or "").strip()
        self._on_tools(server_tools)

    async def _list_prompts(self, client: Client) -> None:
        with suppress(TuffyError):  # A server that cannot list them still has its tools.
            async with self._asking_for("its prompts", _SECONDS_TO_LIST):
                pages = _pages(client.list_prompts, client.server_capabilities.prompts)
                self.prompts = [_prompt(self._server.name, each) async for page in pages for each in page.prompts]

    async def _list_resources(self, client: Client) -> None:
        resources: dict[str, str] = {}
        with suppress(TuffyError):
            async with self._asking_for("its resources", _SECONDS_TO_LIST):
                async for page in _pages(client.list_resources, client.server_capabilities.resources):
                    resources |= {str(each.uri): one_line(each.title or each.name, 80) for each in page.resources}
        self.resources = resources

    async def _on_message(self, message: object) -> None:
        if isinstance(message, _LIST_CHANGED):
            self._has_changed.set()

    def _mark_lost(self) -> None:
        self._is_lost = True
        self._has_changed.set()

    @asynccontextmanager
    async def _over_http(self, transport: str) -> AsyncIterator[Streams]:
        async def record_status(response: httpx2.Response) -> None:
            if response.request.method != "DELETE" and (transport == "sse" or response.request.method == "POST"):
                self._status = response.status_code
                if account and (challenge := Challenge.from_response(response, url)):
                    account.challenge = challenge

        url, account = self._server.url, self.account
        options = await asyncio.to_thread(http_options, url)
        http = await asyncio.to_thread(
            httpx2.AsyncClient,
            headers=dict(self._server.headers),
            auth=account.auth if account and account.is_signed_in else None,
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
            return f"It did not answer in {SECONDS_TO_START} seconds. {self._log.last_line}".strip()
        if refusal := self._refusal(error):
            return refusal
        if self._status >= 400:
            remedy = "Check the key in its headers." if self._status in (401, 403) else "Check its url."
            return f"It answered HTTP {self._status}. {remedy}"
        if isinstance(error, MCPError) and not isinstance(error, ConnectionClosedError):
            return f"It answered with an error: {one_line(str(error))}"
        if self._client:
            return _LOST
        kind = type(error.__cause__ or error).__name__
        return f"It cannot be reached ({kind}). Check its entry, and that it is running."

    def _refusal(self, error: BaseException) -> str:
        """What the user can do, if the failure is one of signing in."""
        if self.account and isinstance(error, OAuthError):
            return self.account.explain(error)
        if self.account and self._status == 401:
            return f"It answered HTTP 401. Sign in with /mcp login {self._server.name}, or put a key in its headers."
        return ""


async def _pages(fetch: Callable[..., Awaitable[P]], capability: object) -> AsyncIterator[P]:
    cursor = None
    for _ in range(0 if capability is None else _MOST_PAGES):
        yield (page := await fetch(cursor=cursor))
        if not (cursor := page.next_cursor):
            break


def _prompt(server: str, prompt: types.Prompt) -> ServerPrompt:
    arguments = prompt.arguments or []
    return ServerPrompt(
        command_name(f"{server}:{prompt.name}"),
        server,
        prompt.name,
        one_line(prompt.description or prompt.title or f"A prompt of {server}"),
        tuple(each.name for each in arguments),
        tuple(each.name for each in arguments if each.required),
    )


def _converted(tool: types.Tool) -> ServerTool:
    is_read_only = bool(tool.annotations and tool.annotations.read_only_hint)
    return server_tool(tool.name, tool.description or tool.title or "", tool.input_schema, is_read_only)
