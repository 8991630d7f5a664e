"""Pauses between sentences. Piper leaves less time after a line than after a comma, and marks no line's end."""

import asyncio
import time
from array import array
from collections.abc import AsyncIterator

_PAUSE_SECONDS = 0.3
_GAP_SECONDS = 0.01
_SECONDS_OF_TAIL = 0.06
_FAINT = 1000  # Of 32,767.


class Pacer:
    """Inserts pauses in Piper's output. A sentence has ended when the output stops briefly and has faded out."""

    def __init__(self, rate: int) -> None:
        self._rate = rate
        self._blocks: asyncio.Queue[bytes | None] = asyncio.Queue()
        self._tail = array("h")
        self._added_at = self._plays_until = 0.0

    def add(self, samples: bytes) -> None:
        """Queue samples. A pause goes before a sentence, since one after the last would keep the microphone shut."""
        now = time.monotonic()
        if self._added_at + _GAP_SECONDS < now < self._plays_until and max(map(abs, self._tail)) < _FAINT:
            samples = bytes(2 * int(self._rate * _PAUSE_SECONDS)) + samples
        self._blocks.put_nowait(samples)
        self._tail = (self._tail + array("h", samples))[-int(self._rate * _SECONDS_OF_TAIL) :]
        self._added_at, self._plays_until = now, max(now, self._plays_until) + len(samples) / 2 / self._rate

    def end(self) -> None:
        self._blocks.put_nowait(None)

    async def __aiter__(self) -> AsyncIterator[bytes]:
        while (block := await self._blocks.get()) is not None:
            yield block
