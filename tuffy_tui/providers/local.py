"""The provider for a GGUF model, which runs in the engine."""

import asyncio
from collections.abc import AsyncGenerator, Hashable, Iterator
from contextlib import aclosing, contextmanager, suppress
from dataclasses import asdict, replace
from pathlib import Path

from tuffy_tui.config.presets import Limits, Preset
from tuffy_tui.config.sections import SpeedSettings
from tuffy_tui.core.errors import ChildDiedError, TuffyError
from tuffy_tui.core.events import Emit, Notice, Progress, TextWasReasoning
from tuffy_tui.core.messages import Request, Sampling, ToolCall, Usage
from tuffy_tui.core.paths import Paths
from tuffy_tui.engine.client import Engine, ModelLock
from tuffy_tui.engine.protocol import SnapshotSettings
from tuffy_tui.models.catalog import entry_for
from tuffy_tui.models.engine_setup import wait_for_engine
from tuffy_tui.models.fit import Footprint
from tuffy_tui.models.header import Header, read_header
from tuffy_tui.models.machine import memory_of
from tuffy_tui.models.names import model_name
from tuffy_tui.providers.base import (
    Calling,
    Capabilities,
    Chunk,
    EncodingImage,
    Finish,
    PrefillProgress,
    Provider,
    TextChunk,
    with_defaults,
)
from tuffy_tui.providers.local_loading import LoadPlan, plan_loading
from tuffy_tui.providers.shared_engine import Loaded, SharedEngine, hold_engine, is_held
from tuffy_tui.text.formatting import encodable

_SECONDS_TO_SAVE_ON_LEAVING = 2  # What is written by then is kept.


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
        self.capabilities = Capabilities(tools=True)
        self._lock = lock
        self._paths = paths
        self._speed = speed
        self._shared: SharedEngine | None = None
        self._sampling = preset.sampling
        self._session = ""
        self._is_saved = False
        self._projector_error = ""

    @property
    def is_ready(self) -> bool:
        return self._shared is not None and self._shared.is_usable

    @property
    def neighbours(self) -> list[str]:
        return []

    async def load(self, emit: Emit, outgoing: Provider | None = None) -> None:
        await wait_for_engine(emit)
        emit(Progress("loading", self.name))
        key = await asyncio.to_thread(self._engine_key)
        shared = await hold_engine(self._lock, key, lambda emit: self._start(emit, outgoing), emit)
        before, self._shared, loaded = self._shared, shared, shared.loaded
        why_not = self._projector_error or loaded.capabilities.why_no_images
        self.capabilities = loaded.capabilities._replace(images=not why_not, why_no_images=why_not)
        self.window, self._sampling = loaded.window, self.preset.sampling.over(loaded.sampling)
        if before:
            await before.release()
        if self.window < (self.preset.context or 0):
            emit(Notice(f"{self.name} was trained on {self.window:,} tokens, so that is the size of its context."))

    async def is_loaded_elsewhere(self) -> bool:
        return is_held(self._lock, await asyncio.to_thread(self._engine_key))

    async def unload(self) -> None:
        try:
            with suppress(TimeoutError, TuffyError):
                async with asyncio.timeout(_SECONDS_TO_SAVE_ON_LEAVING):
                    await self.save()
        finally:
            shared, self._shared = self._shared, None
            if shared:
                await shared.release()

    async def save(self, *, is_idle: bool = False) -> bool:
        """Save the KV cache, unless another chat has taken the engine since, which saved it already."""
        if self.is_ready and self._speed.snapshot_gb and self._session and self._running().unsaved_chat is self:
            self._is_saved = await self._running().save(self, is_idle=is_idle)
        return self._is_saved

    async def read_ahead(
        self, request: Request, *, is_idle: bool = False, is_whole: bool = False
    ) -> AsyncGenerator[PrefillProgress, None]:
        self._session = request.session
        with self._watching_projector() as engine:
            reports = engine.read_ahead(self._completed(request), self, is_idle=is_idle, is_whole=is_whole)
            async with aclosing(reports):
                async for report in reports:
                    yield PrefillProgress(**report)

    async def count(self, request: Request) -> int:
        with self._watching_projector() as engine:
            return await engine.count(self._completed(request))

    async def stream(self, request: Request) -> AsyncGenerator[Chunk, None]:
        usage = Usage()
        self._session = request.session or (self._session if request.is_aside else "")
        request = replace(request, session=self._session)
        engine = self._running()
        try:
            async with aclosing(engine.generate(self._completed(request), self)) as reports:
                async for report in reports:
                    if "text" in report:
                        yield TextChunk(report["text"], report["reasoning"], report["tokens"])
                    elif "calling" in report:
                        yield Calling(report["calling"])
                    elif "was_reasoning" in report:
                        yield TextWasReasoning()
                    elif "without_tools" in report:
                        yield Notice(f"{self.name} is asked without its tools, since it edits better by printing code.")
                    elif "calibrated" in report:
                        yield Progress("calibrating", "tool calls, once", report["calibrated"], report["samples"])
                    elif "encoding" in report:
                        yield EncodingImage()
                    elif "read" in report:
                        usage = Usage(report["total"], report["cached"])
                        yield PrefillProgress(**report)
                    else:
                        usage = replace(usage, output_tokens=report["tokens"])
                        calls = tuple(ToolCall(**call) for call in report.get("calls", ()))
                        yield Finish(
                            report["stop"], usage, calls, report.get("native", ""), None, report["reasoning_cut"]
                        )
        except ChildDiedError as error:
            raise ChildDiedError(error.cause, f"Send a message, and the model loads again. {error.remedy}") from error
        finally:
            self._check_projector(engine)

    def end_reasoning(self) -> None:
        self._running().end_reasoning(self)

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
        shared = self._shared
        return memory_of(shared.loaded.engine.pid) if shared and shared.is_usable else None

    def _running(self) -> Engine:
        if self._shared is None:
            raise ChildDiedError(f"{self.name} is not loaded.", "Send a message, and it loads again.")
        return self._shared.loaded.engine

    @contextmanager
    def _watching_projector(self) -> Iterator[Engine]:
        engine = self._running()
        try:
            yield engine
        finally:
            self._check_projector(engine)

    def _check_projector(self, engine: Engine) -> None:
        """Switch images off if the projector failed to load. It is not tried again, since it may have crashed."""
        if projector_error := engine.images.projector_error:
            self._projector_error = str(projector_error)
            self.capabilities = self.capabilities._replace(images=False, why_no_images=self._projector_error)

    def _completed(self, request: Request) -> Request:
        return with_defaults(request, replace(self.preset, sampling=self._sampling))

    def _engine_key(self) -> Hashable:
        """The key by which chats share an engine: all that affects loading, and nothing that is chosen per request."""
        for_loading = replace(
            self.preset, name="", sampling=Sampling(), limits=Limits(), prices=None, think=None, reasoning_effort=None
        )
        changed = None
        with suppress(OSError, ValueError):  # Loading explains it.
            changed = Path(self.preset.model).stat().st_mtime_ns
        return for_loading, changed, self._speed.drafting, self._speed.snapshot_gb, self._paths

    async def _start(self, emit: Emit, outgoing: Provider | None) -> Loaded:
        path = Path(self.preset.model)
        header = await asyncio.to_thread(read_header, path)
        snapshots = SnapshotSettings(str(self._paths.snapshots), int(self._speed.snapshot_gb * 1e9))
        engine = await Engine.start(self._lock, self._paths.logs)
        try:
            plan = await self._make_room(header, await engine.free_gpu_memory(), outgoing)
            async with aclosing(engine.load(plan.options, snapshots)) as reports:
                async for report in reports:
                    emit(Progress("loading", self.name, round(100 * report.get("loaded", 1)), 100))
        except BaseException as error:
            await engine.stop()
            if isinstance(error, ChildDiedError):
                remedy = f"The file may be damaged, or too large. {error.remedy}"
                raise ChildDiedError(f"{self.name} did not load. {error.cause}", remedy) from error
            raise
        offered = entry_for(model_name(path))
        sampling = offered.sampling.over(header.sampling) if offered else header.sampling
        capabilities = Capabilities(
            tools=True,
            why_no_images=plan.why_no_images,
            switches_reasoning=report["switches_reasoning"],
            reasons_by_default=report["reasons_by_default"],
            efforts=tuple(report["efforts"]),
            is_prompted=report["is_prompted"],
        )
        return Loaded(engine, plan.options.window, plan.footprint.vram, capabilities, sampling)

    async def _make_room(self, header: Header, free_vram: int, outgoing: Provider | None) -> LoadPlan:
        """Plan the load, and unload `outgoing` if its memory is needed and no other chat holds it."""
        held = Footprint()
        if isinstance(outgoing, LocalProvider) and (shared := outgoing._shared):
            if shared.holders > 1:
                outgoing = None
            elif memory := await asyncio.to_thread(outgoing._memory):
                held = Footprint(memory[1], shared.loaded.vram)
        plan = await asyncio.to_thread(plan_loading, header, self.preset, self._speed, self._paths, free_vram, held)
        if outgoing and plan.needs_room:
            await outgoing.unload()
        return plan
