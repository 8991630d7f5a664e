"""Sending an HTTP request so that a cancel always stops it."""

import asyncio
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import httpx

_SECONDS_BETWEEN_CANCELS = 0.05


async def send(client: "httpx.AsyncClient", request: "httpx.Request") -> "httpx.Response":
    """Send a request, and leave its body to be streamed.

    anyio, under httpx, swallows a cancel that comes just as the connection opens, so the cancel is repeated.
    """
    sending = asyncio.create_task(client.send(request, stream=True))
    try:
        return await asyncio.shield(sending)
    except asyncio.CancelledError:
        while sending.cancel():
            await asyncio.wait([sending], timeout=_SECONDS_BETWEEN_CANCELS)
        if not sending.cancelled() and not sending.exception():
            await sending.result().aclose()  # Or the server would go on writing.
        raise
