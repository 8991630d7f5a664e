"""One reply, read aloud while it is still being written."""

import asyncio
import base64
from collections.abc import AsyncIterator, Iterable
from contextlib import aclosing, suppress

from tuffy_tui.core.errors import TuffyError
from tuffy_tui.voice.processes import LazyProcess
from tuffy_tui.voice.tts_programs import Reader


class SpeechQueue:
    """A queue of sentences to speak. A cancel silences `run` at once; after a failure, another reader can resume."""

    def __init__(self, devices: LazyProcess) -> None:
        self.has_sounded = False
        self._devices = devices
        self._sentences: list[str] = []
        self._taken = 0
        self._is_complete = False
        self._changed = asyncio.Event()

    def add(self, sentences: Iterable[str]) -> None:
        self._sentences += sentences
        self._changed.set()

    def end(self) -> None:
        self._is_complete = True
        self._changed.set()

    async def run(self, reader: Reader) -> None:
        child = await self._devices.get()
        async with aclosing(reader.read(self._unspoken())) as sounds:
            try:
                async for rate, samples in sounds:
                    self.has_sounded = True
                    if samples:
                        await child.call("play", {"rate": rate, "sound": base64.b64encode(samples).decode()})
                await child.call("drain", {})
            except BaseException:
                with suppress(TuffyError):
                    await child.call("stop", {})
                raise

    async def _unspoken(self) -> AsyncIterator[str]:
        if not self.has_sounded:  # A reader that failed before making a sound has spoken none of what it took.
            self._taken = 0
        while self._taken < len(self._sentences) or not self._is_complete:
            if self._taken < len(self._sentences):
                self._taken += 1
                yield self._sentences[self._taken - 1]
            else:
                self._changed.clear()
                await self._changed.wait()
