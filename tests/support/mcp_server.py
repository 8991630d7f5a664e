"""MCP servers to run as a script: `stdio` and `http` are the SDK's, and `plain` speaks the older protocol by hand."""

import json
import os
import signal
import socket
import sys
from pathlib import Path

PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="


def real_server():
    import anyio
    from mcp import types
    from mcp.server.mcpserver import Context, MCPServer
    from pydantic import BaseModel

    server = MCPServer("real")

    class Point(BaseModel):
        x: int
        y: int = 0

    @server.tool(annotations=types.ToolAnnotations(read_only_hint=True))
    def add(point: Point) -> int:
        """Add a point's coordinates."""
        return point.x + point.y

    @server.tool()
    def picture():
        return types.ImageContent(type="image", data=PIXEL, mime_type="image/png")

    @server.tool()
    def fail() -> str:
        raise ValueError("no")

    @server.tool()
    async def hang() -> str:
        Path("began").touch()
        try:
            await anyio.sleep_forever()
        finally:
            Path("cancelled").touch()

    @server.tool()
    async def grow(ctx: Context) -> str:
        server.add_tool(lambda: "new", name="sprout")
        await ctx.notify_tools_changed()
        return "grown"

    return server


def serve_http():
    """Prints its port. /mcp is streamable HTTP and /sse the older transport, and both want a key."""
    import uvicorn
    from starlette.responses import Response

    server = real_server()
    streamable, sse = server.streamable_http_app(), server.sse_app(sse_path="/old")

    async def app(scope, receive, send):
        chosen = streamable if scope.get("path", "/mcp") == "/mcp" else sse
        if scope["type"] == "http" and (b"authorization", b"Bearer sesame") not in scope["headers"]:
            chosen = Response(status_code=401)
        await chosen(scope, receive, send)

    listener = socket.create_server(("127.0.0.1", 0))
    print(listener.getsockname()[1], flush=True)
    uvicorn.Server(uvicorn.Config(app, log_level="critical")).run([listener])


def serve_plainly(*habits):
    """It pages its tools one at a time. `stubborn` outlives its input and SIGTERM, and `slow` waits for a file.

    `fragile` dies at the newer handshake, as version 1.6 of the SDK does.
    """
    if "stubborn" in habits:
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
    if "slow" in habits:
        Path("gate").read_text()
    names = ["whoami", "die", "grow", "refuse", "data", "long"]

    def send(**message):
        print('Welcome!\n{"level": "info"}\n' + json.dumps({"jsonrpc": "2.0", **message}), flush=True)

    print("warming up", file=sys.stderr, flush=True)
    for line in sys.stdin:
        request = json.loads(line)
        method, params, result = request["method"], request.get("params") or {}, None
        if method == "server/discover" and "fragile" in habits:
            sys.exit("ValidationError")
        if method == "initialize":
            about = {"name": "plain", "version": "1"}
            result = {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": about}
            result["instructions"] = "Ask whoami first."
        elif method == "tools/list":
            at = int(params.get("cursor", 0))
            result = {"tools": [{"name": names[at], "inputSchema": {"type": "object"}}]}
            result |= {"nextCursor": str(at + 1)} if names[at + 1 :] else {}
        elif method == "tools/call" and params["name"] != "refuse":
            if params["name"] == "die":
                sys.exit("out of cheese")
            if params["name"] == "grow":
                names.append("sprout")
                send(method="notifications/tools/list_changed")
            text = "x" * 100_000 if params["name"] == "long" else json.dumps([os.getpid(), dict(os.environ)])
            result = {"content": [{"type": "text", "text": text}]}
            result = {"content": [], "structuredContent": {"é": 1}} if params["name"] == "data" else result
        if "id" in request:
            send(id=request["id"], **{"result": result} if result else {"error": {"code": -32601, "message": "Never."}})
    if "stubborn" in habits:
        signal.pause()


if __name__ == "__main__":
    {"stdio": lambda: real_server().run(), "http": serve_http, "plain": serve_plainly}[sys.argv[1]](*sys.argv[2:])
