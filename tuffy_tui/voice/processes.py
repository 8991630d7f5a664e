"""The child processes for audio devices and Whisper."""

import asyncio
from functools import partial

from tuffy_tui.core.paths import Paths
from tuffy_tui.engine.process import ChildProcess


class LazyProcess:
    """A child process that starts when it is first needed, and again if it has died."""

    def __init__(self, module: str, label: str, paths: Paths) -> None:
        self._start = partial(ChildProcess.start, module, label, paths.logs / "voice.log")
        self._child: ChildProcess | None = None
        self._starting = asyncio.Lock()

    async def get(self) -> ChildProcess:
        async with self._starting:
            if not (self._child and self._child.is_alive):
                self._child = await self._start()
            return self._child

    async def close(self) -> None:
        child, self._child = self._child, None
        if child:
            await child.stop()


def sound_devices(paths: Paths) -> LazyProcess:
    return LazyProcess("tuffy_tui.voice.child.devices", "The sound process", paths)


async def device_names(devices: LazyProcess, microphone: str, *kinds: str) -> dict[str, str]:
    """The name of the device for each kind, `input` or `output`. Raises with a remedy if one is missing."""
    return await (await devices.get()).call("names", {"kinds": kinds, "microphone": microphone})
