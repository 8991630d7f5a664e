"""Server-sent events."""

from collections.abc import AsyncIterable, AsyncIterator

from tuffy_tui.core.errors import ProviderError

_LONGEST_EVENT = 2**24


async def event_data(chunks: AsyncIterable[bytes]) -> AsyncIterator[str]:
    """Each event's data. Lines are split as bytes: httpx's own splitter also breaks at U+2028, which JSON may hold."""
    rest, data, size, ended_in_cr = b"", list[bytes](), 0, False
    async for chunk in chunks:
        # A CRLF can straddle two reads.
        lines = (rest + (chunk.removeprefix(b"\n") if ended_in_cr else chunk)).splitlines(keepends=True)
        ended_in_cr = chunk.endswith(b"\r")
        rest = lines.pop() if lines and not lines[-1].endswith((b"\n", b"\r")) else b""
        for line in lines:
            if line.startswith(b"data:"):
                data.append(line[5:].removeprefix(b" ").rstrip(b"\r\n"))
                size += len(line)
            elif data and not line.strip():
                yield b"\n".join(data).decode(errors="replace")
                data, size = [], 0
        if size + len(rest) > _LONGEST_EVENT:
            raise ProviderError("The server sent an event of over 16 MB.", "Check that base_url is a model server's.")
    if data:
        yield b"\n".join(data).decode(errors="replace")
