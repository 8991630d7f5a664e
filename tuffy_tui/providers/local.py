"""The provider for a GGUF model, which runs in the engine."""

import asyncio
import itertools
from collections.abc import AsyncGenerator, Hashable, Iterator
from contextlib import aclosing, contextmanager, suppress
from dataclasses import asdict, replace
from pathlib import Path

from tuffy_tui.config.presets import Preset
from tuffy_tui.config.sections import SpeedSettings
from tuffy_tui.core.errors import ChildDiedError, EngineStoppedError, TuffyError, UnloadedError
from tuffy_tui.core.events import Emit, Event, Notice, Progress, TextWasReasoning
from tuffy_tui.core.messages import Request, ToolCall, Usage
from tuffy_tui.core.paths import Paths
from tuffy_tui.core.tokens import Candidate, Token
from tuffy_tui.engine.client import Engine
from tuffy_tui.engine.lock import ModelLock
from tuffy_tui.engine.service.launching import file_stamp
from tuffy_tui.models.engine_setup import wait_for_engine
from tuffy_tui.models.machine import memory_of
from tuffy_tui.providers.base import (
    Calling,
    Capabilities,
    Chunk,
    EncodingImage,
    Finish,
    NewTokens,
    PrefillProgress,
    Provider,
    TextChunk,
    with_defaults,
)
from tuffy_tui.providers.engine_loader import EngineLoader, Occupant, for_loading
from tuffy_tui.providers.shared_engine import Loaded, SharedEngine, hold_engine, is_held
from tuffy_tui.text.formatting import encodable

_SECONDS_TO_SAVE_ON_LEAVING = 2  # What is written by then is kept.
_TRIES_AFTER_CRASHES = 2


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
        occupant = outgoing._as_occupant() if isinstance(outgoing, LocalProvider) else None

        async def start(emit: Emit) -> Loaded:
            return await EngineLoader(self.preset, self._lock, self._paths, self._speed, occupant, emit).load()

        shared = await hold_engine(self._lock, key, start, emit)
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

    def was_unloaded(self) -> bool:
        if not self._shared or self.is_ready:
            return False
        return isinstance(self._shared.loaded.engine.exit_error(), UnloadedError | EngineStoppedError)

    async def unload(self, *, may_linger: bool = False) -> None:
        try:
            with suppress(TimeoutError, TuffyError):
                async with asyncio.timeout(_SECONDS_TO_SAVE_ON_LEAVING):
                    await self.save()
        finally:
            shared, self._shared = self._shared, None
            if shared:
                await shared.release(may_linger=may_linger)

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
        tries = 0
        while True:
            tries += 1
            try:
                with self._watching_projector() as engine:
                    return await engine.count(self._completed(request))
            except ChildDiedError as error:
                if not (self._shared and self._lock.turns and self._may_load_again(engine, error, tries)):
                    raise
            await self.load(lambda _: None)

    async def stream(self, request: Request) -> AsyncGenerator[Chunk, None]:
        self._session = request.session or (self._session if request.is_aside else "")
        request = replace(request, session=self._session)
        for tries in itertools.count(1):
            engine, has_begun = self._running(), False
            try:
                async with aclosing(self._generate(engine, request)) as chunks:
                    async for chunk in chunks:
                        has_begun |= not (isinstance(chunk, Progress) and chunk.stage == "queued")
                        yield chunk
                return
            except ChildDiedError as error:
                if has_begun or request.is_background or not self._may_load_again(engine, error, tries):
                    remedy = f"Send a message, and the model loads again. {error.remedy}".strip()
                    raise type(error)(error.cause, remedy) from error
            finally:
                self._check_projector(engine)
            async with aclosing(self._load_again()) as steps:
                async for step in steps:
                    yield step

    async def _generate(self, engine: Engine, request: Request) -> AsyncGenerator[Chunk, None]:
        usage = Usage()
        async with aclosing(engine.generate(self._completed(request), self)) as reports:
            async for report in reports:
                if scored := report.get("scored"):
                    tokens = [Token._make([*each[:-1], tuple(map(Candidate._make, each[-1]))]) for each in scored]
                    yield NewTokens(tokens)
                if "text" in report:
                    yield TextChunk(report["text"], report["reasoning"], report["tokens"])
                elif "waiting" in report:
                    yield Progress("queued", *report["waiting"])
                elif "calling" in report:
                    yield Calling(report["calling"])
                elif "was_reasoning" in report:
                    yield TextWasReasoning()
                elif "without_tools" in report:
                    why = "writes better JSON that way" if request.schema else "edits better by printing code"
                    yield Notice(f"{self.name} is asked without its tools, since it {why}.")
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
                    yield Finish(report["stop"], usage, calls, report.get("native", ""), None, report["reasoning_cut"])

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
        shared = self._shared
        memory = memory_of(shared.loaded.engine.pid) if shared and shared.is_usable else None
        return memory[0] if memory else None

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
        changed = file_stamp(Path(self.preset.model))
        return for_loading(self.preset), changed, self._speed.drafting, self._speed.snapshot_gb, self._paths

    def _as_occupant(self) -> Occupant | None:
        """This model as one that could make room, which it cannot if another chat holds it."""
        shared = self._shared
        if not shared or not shared.is_usable or shared.holders > 1:
            return None
        return Occupant(shared.loaded.engine.pid, shared.loaded.vram, self.unload)

    def _may_load_again(self, engine: Engine, error: ChildDiedError, tries: int) -> bool:
        """Whether a request that had not begun goes to a new engine. Another's crash or load then costs it nothing."""
        if isinstance(error, EngineStoppedError) or engine.images.projector_error or not self._shared:
            return False
        return isinstance(error, UnloadedError) or tries < _TRIES_AFTER_CRASHES

    async def _load_again(self) -> AsyncGenerator[Progress, None]:
        events: asyncio.Queue[Event | None] = asyncio.Queue()
        loading = asyncio.create_task(self.load(events.put_nowait))
        loading.add_done_callback(lambda _: events.put_nowait(None))
        try:
            while event := await events.get():
                if isinstance(event, Progress):
                    yield event
            await loading
        finally:
            loading.cancel()
