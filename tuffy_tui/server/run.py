"""Opens the port, and runs the server until a signal ends it."""

import asyncio
import errno
import os
import signal
import socket
from collections.abc import Callable

import uvicorn

from tuffy_tui.app.served_models import ServedModels
from tuffy_tui.config.launch import LaunchOptions
from tuffy_tui.core.errors import UsageError
from tuffy_tui.core.events import Event, Notice, Progress
from tuffy_tui.core.progress import describe
from tuffy_tui.server.access import KEY_VARIABLE, Access, is_loopback
from tuffy_tui.server.routes import make_app

_HIGHEST_PORT = 65535
_SECONDS_TO_STOP = 2  # For a client that no longer reads.


def listen(host: str, port: int, key: str) -> socket.socket:
    """The listening socket. An address that other machines can reach is opened only with a key."""
    if not 0 <= port <= _HIGHEST_PORT:
        raise UsageError(f"There is no port {port}.", f"Give one from 0 to {_HIGHEST_PORT}.")
    if not (key.isascii() and key.isprintable()):
        raise UsageError(f"{KEY_VARIABLE} has characters that an HTTP header cannot carry.", "Use plain ASCII.")
    try:
        # IPv4 goes first, since some clients try no other address for localhost.
        family, *_, address = min(socket.getaddrinfo(host.strip("[]"), port, type=socket.SOCK_STREAM))
    except (OSError, ValueError) as error:
        raise UsageError(f"{host!r} is not a known address.", "Give --host an IP address of this machine.") from error
    if not key and not is_loopback(str(address[0])):
        cause = f"Other machines can reach {host}, so the server needs a key."
        raise UsageError(cause, f"Set {KEY_VARIABLE} to a long random text, and give that to the clients.")
    try:
        listener = socket.create_server(address, family=family)
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            remedy = "Stop the program that has it, which may be another tuffy serve, or choose one with --port."
            raise UsageError(f"Port {port} is in use.", remedy) from error
        cause = f"Port {port} of {host} cannot be opened: {os.strerror(error.errno or 0)}."
        raise UsageError(cause, "Choose another --host or --port.") from error
    # Connections inherit it. asyncio sets it only on sockets of its own, and without it a token can wait 40 ms.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


class Server(uvicorn.Server):
    """A uvicorn server that cancels its requests when it stops, since a reply can take minutes."""

    def __init__(self, models: ServedModels, access: Access, log: Callable[[str], None]) -> None:
        self._stopping = asyncio.Event()
        config = uvicorn.Config(
            make_app(models, access, self._stopping, log),
            lifespan="off",
            ws="none",
            log_level="error",
            access_log=False,
            proxy_headers=False,
            timeout_graceful_shutdown=_SECONDS_TO_STOP,
        )
        super().__init__(config)

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        self._stopping.set()
        await super().shutdown(sockets)


async def run_server(listener: socket.socket, key: str, launch: LaunchOptions, log: Callable[[str], None]) -> None:
    """Serve until SIGINT or SIGTERM. `log` gets a line for each request, and never the text of a message."""

    def show(event: Event) -> None:
        if isinstance(event, Notice):
            log(f"{event.text} {event.remedy}".strip())
        elif isinstance(event, Progress) and not event.total:
            log(describe(event))

    host, port = listener.getsockname()[:2]
    async with ServedModels.opened(launch, show) as models:
        ids = [model.id for model in await models.listed()]
        server = Server(models, Access(key, is_loopback(host)), log)
        # uvicorn raises its signal again when it has stopped, which would cut short the saving of the cache.
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, server.handle_exit)
        log(f"Models: {', '.join(ids)}" if ids else "There is no local model yet. Get one with: tuffy models pull")
        url = f"http://[{host}]:{port}/v1" if ":" in host else f"http://{host}:{port}/v1"
        log(f"Serving at {url}{f', with the key in {KEY_VARIABLE}' if key else ''}. Ctrl+C stops it.")
        await server.serve([listener])
