"""The stdio transport. The SDK's own takes seconds to stop a server, and leaves it running after kill -9."""

import asyncio
import json
import os
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import Any

import anyio
from mcp.client.stdio import get_default_environment
from mcp.shared.message import SessionMessage
from mcp.types import jsonrpc_message_adapter

from tuffy_tui.core.errors import ChildDiedError
from tuffy_tui.tools.mcp.log import Log
from tuffy_tui.workspace.types import McpServer

Streams = tuple[Any, Any]

_LINE_BYTES = 2**26
_SECONDS_TO_END = 2
_ALSO_INHERITED = ("LANG", "LC_", "TZ", "TMPDIR", "XDG_", "SSL_CERT_", "NODE_EXTRA_CA_CERTS")


@asynccontextmanager
async def stdio_transport(server: McpServer, folder: Path, log: Log) -> AsyncIterator[Streams]:
    """Start a server and yield its message streams. Raises `ChildDiedError` if it exits before the block does."""
    usual = {name: value for name, value in os.environ.items() if name.startswith(_ALSO_INHERITED)}
    env = get_default_environment() | {name: value for name, value in usual.items() if "KEY" not in name}
    launch = {"command": [server.command, *server.args], "env": {**env, **server.env}, "cwd": server.cwd or str(folder)}
    pipe = asyncio.subprocess.PIPE
    # A session of its own keeps Ctrl+C and the terminal away from it.
    supervisor = await asyncio.create_subprocess_exec(
        *(sys.executable, "-P", str(Path(__file__).with_name("supervisor.py"))),
        stdin=pipe,
        stdout=pipe,
        stderr=pipe,
        start_new_session=True,
        limit=_LINE_BYTES,
    )
    stdin, stdout, stderr = supervisor.stdin, supervisor.stdout, supervisor.stderr
    assert stdin and stdout and stderr
    stdin.write(json.dumps(launch).encode() + b"\n")
    deliver, incoming = anyio.create_memory_object_stream[SessionMessage](float("inf"))
    outgoing, to_send = anyio.create_memory_object_stream[SessionMessage]()

    async def read() -> None:
        with deliver:
            while line := await _next_line(stdout):
                if message := _parsed(line):
                    with suppress(anyio.BrokenResourceError):
                        deliver.send_nowait(message)
                else:
                    await asyncio.to_thread(log.write, line)

    async def write() -> None:
        async for each in to_send:
            if not stdin.is_closing():
                stdin.write(each.message.model_dump_json(by_alias=True, exclude_unset=True).encode() + b"\n")

    async def keep_log() -> None:
        while chunk := await stderr.read(2**16):
            await asyncio.to_thread(log.write, chunk)

    reader, writer, logger, ending = (asyncio.create_task(job()) for job in (read, write, keep_log, supervisor.wait))
    try:
        yield incoming, outgoing
    finally:
        has_died = reader.done()
        stdin.close()
        try:
            await asyncio.wait((reader, logger, ending), timeout=_SECONDS_TO_END)
        finally:
            for task in (reader, writer, logger, ending):
                task.cancel()
            for stream in (incoming, outgoing, to_send):
                stream.close()
        if has_died:
            raise ChildDiedError(f"It ended with status {supervisor.returncode}.", log.last_line)


async def _next_line(stream: asyncio.StreamReader) -> bytes:
    try:
        return await stream.readline()
    except ValueError:
        return b"A line too long to read was skipped.\n"


def _parsed(line: bytes) -> SessionMessage | None:
    # A banner with no newline after it runs into the first message.
    text = line[max(0, line.find(b"{")) :].decode(errors="replace")
    try:
        return SessionMessage(jsonrpc_message_adapter.validate_json(text, by_name=False))
    except ValueError:
        return None
