"""The protocol's methods. The SDK calls each by its name, with the request's fields as keywords."""

import asyncio
import os
import sys
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from acp import PROTOCOL_VERSION, Client, RequestError, schema

from tuffy_tui.acp import state
from tuffy_tui.acp.editor import Editor
from tuffy_tui.acp.prompts import Block
from tuffy_tui.acp.session import Session
from tuffy_tui.app.chats import ChatManager
from tuffy_tui.app.services import Services
from tuffy_tui.config.launch import LaunchOptions
from tuffy_tui.core.crashes import report_bug
from tuffy_tui.core.errors import TuffyError, UsageError
from tuffy_tui.core.paths import kind_of
from tuffy_tui.core.session_info import shown_title

McpServer = schema.McpServerStdio | schema.HttpMcpServer | schema.SseMcpServer | schema.AcpMcpServer
_INVALID_PARAMS, _INTERNAL_ERROR, _NOT_FOUND = -32602, -32603, -32002
CHATS_PER_PAGE = 100
_CAPABILITIES = schema.AgentCapabilities(
    load_session=True,
    prompt_capabilities=schema.PromptCapabilities(image=True, embedded_context=True),
    mcp_capabilities=schema.McpCapabilities(http=True, sse=True),
    session_capabilities=schema.SessionCapabilities(
        list=schema.SessionListCapabilities(),
        resume=schema.SessionResumeCapabilities(),
        close=schema.SessionCloseCapabilities(),
    ),
)


class EditorAgent:
    """Keeps an editor's sessions. Each is like a window of the app, with its own folder, mode and MCP servers."""

    def __init__(self, launch: LaunchOptions) -> None:
        self._launch = launch
        self._sessions: dict[str, Session] = {}
        self._opening = asyncio.Lock()
        self._can_read_buffers = False
        self._services = Services(is_incognito=launch.incognito)  # Only for the list of chats.
        self._config = self._services.join(launch)

    def on_connect(self, client: Client) -> None:
        self._client = client

    async def initialize(
        self, client_capabilities: schema.ClientCapabilities | None = None, **_: Any
    ) -> schema.InitializeResponse:
        files = client_capabilities.fs if client_capabilities else None
        self._can_read_buffers = bool(files and files.read_text_file)
        version = sys.modules["tuffy_tui"].__version__  # Importing the top package would break the import contract.
        return schema.InitializeResponse(
            protocol_version=PROTOCOL_VERSION,
            agent_capabilities=_CAPABILITIES,
            agent_info=schema.Implementation(name="tuffy", title="Tuffy", version=version),
            auth_methods=[],
        )

    async def new_session(self, cwd: str, mcp_servers: Sequence[McpServer], **_: Any) -> schema.NewSessionResponse:
        async with self._explained():
            session = await self._open(cwd, mcp_servers, None)
            return schema.NewSessionResponse(session_id=session.id, **session.introduce())

    async def load_session(
        self, cwd: str, session_id: str, mcp_servers: Sequence[McpServer], **_: Any
    ) -> schema.LoadSessionResponse:
        async with self._explained():
            session = await self._open(cwd, mcp_servers, session_id)
            await session.replay()
            return schema.LoadSessionResponse(**session.introduce())

    async def resume_session(
        self, cwd: str, session_id: str, mcp_servers: Sequence[McpServer] | None = None, **_: Any
    ) -> schema.ResumeSessionResponse:
        async with self._explained():
            session = await self._open(cwd, mcp_servers or (), session_id)
            return schema.ResumeSessionResponse(**session.introduce())

    async def list_sessions(
        self, cwd: str | None = None, cursor: str | None = None, **_: Any
    ) -> schema.ListSessionsResponse:
        async with self._explained():
            if cursor and not (cursor.isascii() and cursor.isdecimal() and len(cursor) < 10):
                raise UsageError("That cursor did not come from Tuffy.", "List the chats from the start.")
            start, folder = int(cursor or 0), cwd and await asyncio.to_thread(os.path.realpath, cwd)
            found = await self._services.store(
                lambda store: store.sessions(
                    CHATS_PER_PAGE + 1, folder=folder, archived=False, scripted=False, offset=start
                )
            )
            sessions = [
                schema.SessionInfo(
                    session_id=info.id,
                    # An imported chat has no folder.
                    cwd=cwd or (info.folder if Path(info.folder).is_absolute() else self._config.folder),
                    title=shown_title(info),
                    updated_at=datetime.fromtimestamp(info.updated, UTC).isoformat(timespec="seconds"),
                )
                for info in found[:CHATS_PER_PAGE]
            ]
            following = str(start + CHATS_PER_PAGE) if len(found) > CHATS_PER_PAGE else None
            return schema.ListSessionsResponse(sessions=sessions, next_cursor=following)

    async def close_session(self, session_id: str, **_: Any) -> None:
        if session := self._sessions.pop(session_id, None):
            await session.close()

    async def prompt(self, session_id: str, prompt: Sequence[Block], **_: Any) -> schema.PromptResponse:
        async with self._explained():
            return schema.PromptResponse(stop_reason=await self._session(session_id).prompt(prompt))

    async def cancel(self, session_id: str, **_: Any) -> None:
        if session := self._sessions.get(session_id):
            session.cancel()

    async def set_session_mode(self, session_id: str, mode_id: str, **_: Any) -> None:
        await self.set_config_option(session_id, state.MODE, mode_id)

    async def set_config_option(
        self, session_id: str, config_id: str, value: str | bool, **_: Any
    ) -> schema.SetSessionConfigOptionResponse:
        async with self._explained():
            await (session := self._session(session_id)).set_option(config_id, str(value))
            return schema.SetSessionConfigOptionResponse(config_options=state.options(session.chat))

    async def close(self) -> None:
        await asyncio.gather(*map(self.close_session, list(self._sessions)))
        await self._services.leave(self._config)

    def _session(self, session_id: str) -> Session:
        if session_id not in self._sessions:
            raise RequestError(_NOT_FOUND, f"The chat {session_id} is not open. Load it, or start a new one.")
        return self._sessions[session_id]

    async def _open(self, cwd: str, servers: Sequence[McpServer], saved: str | None) -> Session:
        if not Path(cwd).is_absolute() or await asyncio.to_thread(kind_of, Path(cwd)) != "folder":
            raise UsageError(f"{cwd!r} is not the full path of a folder.", "Open a folder in the editor.")
        folder = await asyncio.to_thread(Path(cwd).resolve)  # As the app names it, so that both list the same chats.
        async with self._opening:
            if session := self._sessions.get(saved or ""):
                if session.is_answering or not session.chat.history.is_saved:
                    return session
                await self.close_session(session.id)  # Another window may have added to it.
            is_trusted = self._launch.trust and folder == self._launch.folder
            system = None if saved else self._launch.system
            chats = ChatManager(self._launch._replace(folder=folder, resume=saved, trust=is_trusted, system=system))
            for server in servers:
                chats.current.project.add_server(server.name, **_entry_of(server))
            editor = Editor(self._client, saved or chats.current.agent.id, Path(cwd), folder, self._can_read_buffers)
            session = Session(chats, editor)
            try:
                await chats.read_settings()
                try:
                    await chats.load_first_history()
                except UsageError as error:
                    raise RequestError(_NOT_FOUND, str(error)) from error
                await session.start()
            except BaseException:
                await session.close()
                raise
            self._sessions[session.id] = session
            return session

    @asynccontextmanager
    async def _explained(self) -> AsyncIterator[None]:
        """Turn a failure into the protocol's error, whose message the editor shows."""
        try:
            yield
        except TuffyError as error:
            code = _INVALID_PARAMS if isinstance(error, UsageError) else _INTERNAL_ERROR
            raise RequestError(code, str(error)) from error
        except RequestError:
            raise
        except Exception as error:
            bug = await asyncio.to_thread(report_bug, error, self._services.paths)
            raise RequestError(_INTERNAL_ERROR, str(bug)) from error


def _entry_of(server: McpServer) -> dict[str, Any]:
    if isinstance(server, schema.McpServerStdio):
        env = {each.name: each.value for each in server.env}
        return {"command": server.command, "args": tuple(server.args), "env": env}
    if isinstance(server, schema.AcpMcpServer):
        return {"problem": "Tuffy reaches a server by stdio, HTTP or SSE, and not through the editor."}
    return {"url": server.url, "headers": {each.name: each.value for each in server.headers}, "transport": server.type}
