"""The client of an engine that times settings for `tuffy models tune`."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from tuffy_tui.engine.lock import Claim, ModelLock, Urgency
from tuffy_tui.engine.options import LoadOptions
from tuffy_tui.engine.process import ChildProcess, LlamaProcess, start_engine_child


class Timing(NamedTuple):
    """Seconds per token, for prefill (`reading`) and for generation (`writing`)."""

    reading: float
    writing: float


class SpeedTester(LlamaProcess):
    """Each lap holds `lock`, so that no other model's work spoils its timing."""

    def __init__(self, child: ChildProcess) -> None:
        super().__init__(child)
        self.lock = ModelLock()

    @classmethod
    async def start(cls, logs: Path) -> "SpeedTester":
        return cls(await start_engine_child(logs))

    async def load(self, options: LoadOptions) -> None:
        await self._child.call("load_weights", options._asdict())

    async def set_runners(self, runners: Sequence[LoadOptions]) -> None:
        """Replace the contexts that are timed by a new, empty one for each of `runners`."""
        await self._child.call("set_runners", {"options": [options._asdict() for options in runners]})

    async def lap(self, runner: int, read: int, write: int) -> Timing:
        await self.lock.acquire(Claim(Urgency.NOW, None, lambda _: None))
        try:
            result = await self._child.call("lap", {"runner": runner, "read": read, "write": write})
        finally:
            self.lock.release()
        reading, writing = result["seconds"]
        return Timing(reading / max(read, 1), writing / max(write, 1))
