"""The engine as the rest of Tuffy sees it: one child process, with at most one model in it."""

import asyncio
from collections.abc import AsyncGenerator
from contextlib import aclosing
from dataclasses import asdict
from importlib.util import find_spec
from pathlib import Path

from tuffy_tui.core.errors import ProviderError
from tuffy_tui.core.messages import Request
from tuffy_tui.engine.options import LoadOptions
from tuffy_tui.engine.process import ChildProcess
from tuffy_tui.engine.wire import Json


class ModelLock(asyncio.Lock):
    """Held for each use of a llama context, in any engine, from the request until the child has let go of it."""


def require_llama_cpp() -> None:
    if find_spec("llama_cpp") is None:
        raise ProviderError(
            "Local models need llama.cpp, which is not installed.",
            "Build it with TUFFY_LOCAL=1 scripts/run, or add a server to config.toml.",
        )


class Engine:
    def __init__(self, child: ChildProcess, lock: ModelLock) -> None:
        self._child = child
        self._lock = lock

    @classmethod
    async def start(cls, lock: ModelLock, logs: Path) -> "Engine":
        await asyncio.to_thread(require_llama_cpp)
        return cls(await ChildProcess.start("tuffy_tui.engine.child.main", "The engine", logs / "engine.log"), lock)

    @property
    def pid(self) -> int:
        return self._child.pid

    @property
    def is_alive(self) -> bool:
        return self._child.is_alive

    async def free_gpu_memory(self) -> int:
        return int((await self._child.call("gpu", {}))["free"])

    def load(self, options: LoadOptions) -> AsyncGenerator[Json, None]:
        """Yield `{loaded}`, a fraction, and last `{switches_reasoning}`."""
        return self._locked("load", options._asdict())

    def generate(self, request: Request) -> AsyncGenerator[Json, None]:
        """Yield `{read, total, cached}`, `{text, reasoning, tokens}` and last `{stop, tokens, calls, native}`."""
        return self._locked("generate", asdict(request))

    async def count(self, request: Request) -> int:
        """Counting needs the vocabulary alone, so it waits for neither the lock nor a running reply."""
        return int((await self._child.call("count", asdict(request), at_once=True))["tokens"])

    async def render(self, request: Request) -> str:
        return str((await self._child.call("render", asdict(request), at_once=True))["text"])

    async def quantise(self, source: Path, target: Path, quantisation: str) -> None:
        await self._child.call("quantise", {"source": str(source), "target": str(target), "type": quantisation})

    async def stop(self) -> None:
        await self._child.stop()

    async def _locked(self, op: str, args: Json) -> AsyncGenerator[Json, None]:
        await self._lock.acquire()
        async with aclosing(self._child.stream(op, args, on_settled=self._lock.release)) as messages:
            async for message in messages:
                yield message
