"""A GGUF model in the engine."""

import asyncio
from collections.abc import AsyncGenerator
from contextlib import aclosing
from dataclasses import asdict, replace
from pathlib import Path

from tuffy_tui.core.errors import ChildDiedError
from tuffy_tui.core.events import Emit, Notice, Progress
from tuffy_tui.core.messages import Request, ToolCall, Usage
from tuffy_tui.core.paths import Paths
from tuffy_tui.core.presets import Preset
from tuffy_tui.core.speed_settings import SpeedSettings
from tuffy_tui.core.text import encodable
from tuffy_tui.engine.client import Engine, ModelLock
from tuffy_tui.models.catalog import entry_for
from tuffy_tui.models.fit import Footprint
from tuffy_tui.models.header import Header, read_header
from tuffy_tui.models.library import model_name
from tuffy_tui.models.machine import memory_of
from tuffy_tui.providers.base import Abilities, Calling, Chunk, Finish, Piece, Provider, Reading, with_defaults
from tuffy_tui.providers.local_loading import Loading, plan_loading


class LocalProvider:
    is_local = True
    is_unlisted = False
    host = ""

    def __init__(self, model_id: str, preset: Preset, lock: ModelLock, paths: Paths, speed: SpeedSettings) -> None:
        self.id = model_id
        self.name = preset.name
        self.window = 0
        self.preset = preset
        self.origin = encodable(f"local:{preset.model}")
        self.abilities = Abilities(tools=True)
        self._lock = lock
        self._paths = paths
        self._speed = speed
        self._engine: Engine | None = None
        self._sampling = preset.sampling
        self._vram = 0

    @property
    def is_ready(self) -> bool:
        return self._engine is not None and self._engine.is_alive

    @property
    def neighbours(self) -> list[str]:
        return []

    async def load(self, emit: Emit, outgoing: Provider | None = None) -> None:
        emit(Progress("loading", self.name))
        path = Path(self.preset.model)
        header = await asyncio.to_thread(read_header, path)
        engine = await Engine.start(self._lock, self._paths.logs)
        try:
            plan = await self._make_room(header, await engine.free_gpu_memory(), outgoing)
            async with aclosing(engine.load(plan.options)) as reports:
                async for report in reports:
                    emit(Progress("loading", self.name, round(100 * report.get("loaded", 1)), 100))
        except BaseException as error:
            await engine.stop()
            if isinstance(error, ChildDiedError):
                remedy = f"The file may be damaged, or too large. {error.remedy}"
                raise ChildDiedError(f"{self.name} did not load. {error.cause}", remedy) from error
            raise
        self.abilities = Abilities(tools=True, switches_reasoning=report["switches_reasoning"])
        offered = entry_for(model_name(path))
        self._sampling = self.preset.sampling.over(
            offered.sampling.over(header.sampling) if offered else header.sampling
        )
        self._engine, self.window, self._vram = engine, plan.options.window, plan.footprint.vram
        if self.window < (self.preset.context or 0):
            emit(Notice(f"{self.name} was trained on {self.window:,} tokens, so that is the size of its context."))

    async def unload(self) -> None:
        engine, self._engine = self._engine, None
        if engine:
            await engine.stop()

    async def count(self, request: Request) -> int:
        return await self._running().count(self._completed(request))

    async def stream(self, request: Request) -> AsyncGenerator[Chunk, None]:
        usage = Usage()
        try:
            async with aclosing(self._running().generate(self._completed(request))) as reports:
                async for report in reports:
                    if "text" in report:
                        yield Piece(report["text"], report["reasoning"], report["tokens"])
                    elif "calling" in report:
                        yield Calling(report["calling"])
                    elif "read" in report:
                        usage = Usage(report["total"], report["cached"])
                        yield Reading(**report)
                    else:
                        usage = replace(usage, output_tokens=report["tokens"])
                        calls = tuple(ToolCall(**call) for call in report.get("calls", ()))
                        yield Finish(report["stop"], usage, calls, report.get("native", ""))
        except ChildDiedError as error:
            raise ChildDiedError(error.cause, f"Send a message, and the model loads again. {error.remedy}") from error

    def as_sent(self, request: Request) -> dict[str, object]:
        return asdict(self._completed(request))

    async def preview(self, request: Request) -> str:
        return await self._running().render(self._completed(request))

    async def learn_prices(self) -> None:
        """There are none to learn."""

    def cost(self, usage: Usage) -> float:
        return 0.0

    def memory_bytes(self) -> int | None:
        memory = self._memory()
        return memory[0] if memory else None

    def _memory(self) -> tuple[int, int] | None:
        engine = self._engine
        return memory_of(engine.pid) if engine and engine.is_alive else None

    def _running(self) -> Engine:
        if self._engine is None:
            raise ChildDiedError(f"{self.name} is not loaded.")
        return self._engine

    def _completed(self, request: Request) -> Request:
        return with_defaults(request, replace(self.preset, sampling=self._sampling))

    async def _make_room(self, header: Header, free_vram: int, outgoing: Provider | None) -> Loading:
        held = Footprint()
        if isinstance(outgoing, LocalProvider) and (memory := await asyncio.to_thread(outgoing._memory)):
            held = Footprint(memory[1], outgoing._vram)
        plan = await asyncio.to_thread(plan_loading, header, self.preset, self._speed, self._paths, free_vram, held)
        if outgoing and plan.needs_room:
            await outgoing.unload()
        return plan
