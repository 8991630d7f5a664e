"""Gets an engine for a model: the copy that the service has loaded, or else a new one, for which it makes room."""

import asyncio
import hashlib
from collections.abc import Awaitable, Callable
from contextlib import aclosing, suppress
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

from tuffy_tui.config.presets import Limits, Preset
from tuffy_tui.config.sections import SpeedSettings
from tuffy_tui.core.errors import ChildDiedError, UnloadedError
from tuffy_tui.core.events import Emit, Notice, Progress
from tuffy_tui.core.extras import require_llama_cpp
from tuffy_tui.core.messages import Sampling
from tuffy_tui.core.paths import Paths
from tuffy_tui.engine.client import Engine
from tuffy_tui.engine.lock import Claim, ModelLock, Urgency
from tuffy_tui.engine.protocol import Json, SnapshotSettings
from tuffy_tui.engine.service.connection import ServiceConnection
from tuffy_tui.engine.service.launching import engine_surroundings, file_stamp
from tuffy_tui.engine.service.machine_lock import MachineLock
from tuffy_tui.models.catalog import entry_for
from tuffy_tui.models.fit import Footprint
from tuffy_tui.models.header import Header, parts_of, read_header
from tuffy_tui.models.machine import memory_of
from tuffy_tui.models.names import model_name
from tuffy_tui.models.projectors import vision_support
from tuffy_tui.models.tuning import TuningStore
from tuffy_tui.providers.base import Capabilities
from tuffy_tui.providers.local_loading import LoadPlan, plan_loading
from tuffy_tui.providers.shared_engine import Loaded

_AMPLE_CONTEXT = 16_384  # A chat that names no context is content with a copy of this size.
_SECONDS_BETWEEN_TRIES = 1


class Occupant(NamedTuple):
    """A loaded model that could make room. `busy_for` names a client that is using it, and has to finish first."""

    pid: int
    vram: int
    unload: Callable[[], Awaitable[object]]
    busy_for: str = ""


def for_loading(preset: Preset) -> Preset:
    """A preset without what is chosen for each request."""
    usual = replace(preset, name="", sampling=Sampling(), limits=Limits(), prices=None, load_anyway=False)
    return replace(usual, think=None, reasoning_effort=None)


class EngineLoader:
    """One load. `outgoing` is the model that the chat is leaving, if no other chat in this process holds that."""

    def __init__(
        self, preset: Preset, lock: ModelLock, paths: Paths, speed: SpeedSettings, outgoing: Occupant | None, emit: Emit
    ) -> None:
        self._preset = preset
        self._lock = lock
        self._paths = paths
        self._speed = speed
        self._outgoing = outgoing
        self._emit = emit
        self._engine: Engine | None = None

    async def load(self) -> Loaded:
        header, key = await asyncio.to_thread(self._inspect)
        try:
            description = await self._attach(key) or await self._load_in_turn(header, key)
        except BaseException as error:
            if self._engine:
                await self._engine.stop()
            if type(error) is ChildDiedError:
                remedy = f"The file may be damaged, or too large. {error.remedy}"
                raise ChildDiedError(f"{self._preset.name} did not load. {error.cause}", remedy) from error
            raise
        if isinstance(self._lock, MachineLock) and (problem := self._lock.problem):
            text = f"The shared engine could not start, so this process has its own copy of the model. {problem}."
            self._emit(Notice(text, "Check that Tuffy can write to its cache folder.", "warning"))
        assert self._engine
        window = self._engine.window = min(self._preset.context or description["context"], description["context"])
        offered, report = entry_for(model_name(Path(self._preset.model))), description["report"]
        sampling = offered.sampling.over(header.sampling) if offered else header.sampling
        capabilities = Capabilities(
            tools=True,
            why_no_images=description["why_no_images"],
            switches_reasoning=report["switches_reasoning"],
            reasons_by_default=report["reasons_by_default"],
            efforts=tuple(report["efforts"]),
            is_prompted=report["is_prompted"],
        )
        return Loaded(self._engine, window, description["vram"], capabilities, sampling)

    def _inspect(self) -> tuple[Header, str]:
        """The header, and a key for all that makes two copies differ except their contexts. Copies outlive edits."""
        preset, path = self._preset, Path(self._preset.model)
        header = read_header(path)
        require_llama_cpp()
        binding = find_spec("llama_cpp")
        assert binding
        files = [*parts_of(path), *(Path(each) for each in (preset.projector, preset.chat_template) if each)]
        identity = (
            replace(for_loading(preset), model="", projector=None, context=None),
            [file_stamp(file.resolve()) for file in (*files, Path(str(binding.origin)))],
            vision_support(preset, header).size,
            [TuningStore(self._paths, path, has_gpu=has_gpu).recall() for has_gpu in (False, True)],
            (self._speed.drafting, self._speed.snapshot_gb),
            engine_surroundings(),
        )
        return header, hashlib.sha256(ascii(identity).encode()).hexdigest()

    async def _service(self) -> ServiceConnection | None:
        return await self._lock.service() if isinstance(self._lock, MachineLock) else None

    async def _host(self) -> MachineLock | None:
        """The way to models in the service. An incognito chat has a child of its own, so its text never gets there."""
        lock = self._lock
        return lock if isinstance(lock, MachineLock) and not lock.is_incognito and await lock.service() else None

    async def _loaded_models(self) -> list[Json]:
        service = await self._service()
        return list((await service.call("models", {}))["models"]) if service else []

    async def _attach(self, key: str) -> Json | None:
        """Share a copy that is loaded already. Returns its description."""
        if not (host := await self._host()):
            return None
        for model in reversed(await self._loaded_models()):
            if model["description"]["key"] == key and self._has_the_context(model):
                with suppress(UnloadedError):
                    link = await host.model_link("attach", {"pid": model["pid"]})
                    unneeded, self._engine = self._engine, Engine(link, self._lock)
                    if unneeded:
                        await unneeded.stop()
                    return dict(model["description"])
        return None

    def _has_the_context(self, model: Json) -> bool:
        """A larger context serves for a smaller one, unless the chat is changing it to free memory."""
        wanted, description = self._preset.context, model["description"]
        if wanted == description["wanted_context"]:
            return True
        if self._outgoing and self._outgoing.pid == model["pid"] and not model["other_holders"]:
            return False
        return bool(description["context"] >= min(wanted or _AMPLE_CONTEXT, description["trained_context"]))

    async def _load_in_turn(self, header: Header, key: str) -> Json:
        """Plan and load under the lock, so that two clients neither load one model twice nor count on one memory."""
        while True:
            async with aclosing(self._lock.queue(Claim(Urgency.NOW, None, lambda _: None, is_load=True))) as waits:
                async for wait in waits:
                    self._emit(Progress("queued", *wait))
            try:
                if description := await self._attach(key):
                    return description
                if not self._engine:
                    self._emit(Progress("loading", self._preset.name))
                    await self._start_engine()
                if plan := await self._make_room(header):
                    return await self._load_weights(header, key, plan)
            finally:
                self._lock.release()
            await asyncio.sleep(_SECONDS_BETWEEN_TRIES)

    async def _start_engine(self) -> None:
        if host := await self._host():
            self._engine = Engine(await host.model_link("start", engine_surroundings()), self._lock)
        else:
            self._engine = await Engine.start(self._lock, self._paths.logs)

    async def _make_room(self, header: Header) -> LoadPlan | None:
        """Plan the load, and unload as few other models as it takes. `None` if one of those is still busy."""
        assert self._engine
        occupants = await self._occupants()
        while True:
            free_vram, held = await self._engine.free_gpu_memory(), await asyncio.to_thread(_footprint, occupants)
            plan = await asyncio.to_thread(
                plan_loading, header, self._preset, self._speed, self._paths, free_vram, held
            )
            if not (plan.needs_room and occupants):
                return plan
            first = occupants.pop(0)
            if first.busy_for:
                self._emit(Progress("queued", f"{first.busy_for} to finish with its model, which has to make room"))
                return None
            await first.unload()

    async def _occupants(self) -> list[Occupant]:
        """In the order of their going: what nobody holds, the outgoing model, and what only other processes hold."""
        service, outgoing = await self._service(), self._outgoing
        unheld, own, of_others = list[Occupant](), [outgoing] if outgoing else [], list[Occupant]()

        def occupant(model: Json, holder: Occupant | None) -> Occupant:
            async def unload() -> None:
                assert service
                if holder:
                    await holder.unload()
                await service.call("unload", {"pid": model["pid"]})

            return Occupant(model["pid"], model["description"]["vram"], unload, model["busy_for"])

        for model in await self._loaded_models():
            holder = own.pop() if outgoing and outgoing.pid == model["pid"] else None
            if model["own_holders"] <= bool(holder):
                (of_others if model["other_holders"] else own if holder else unheld).append(occupant(model, holder))
        return [*unheld, *own, *sorted(of_others, key=lambda each: bool(each.busy_for))]

    async def _load_weights(self, header: Header, key: str, plan: LoadPlan) -> Json:
        assert self._engine
        snapshots = SnapshotSettings(str(self._paths.snapshots), int(self._speed.snapshot_gb * 1e9))
        async with aclosing(self._engine.load(plan.options, snapshots)) as reports:
            async for report in reports:
                self._emit(Progress("loading", self._preset.name, round(100 * report.get("loaded", 1)), 100))
        description = {
            "key": key,
            "name": self._preset.name,
            "file": self._preset.model,
            "context": plan.options.window,
            "wanted_context": self._preset.context,
            "trained_context": header.number("context_length", _AMPLE_CONTEXT),
            "vram": plan.footprint.vram,
            "why_no_images": plan.why_no_images,
            "report": report,
        }
        await self._engine.share(description)
        return description


def _footprint(occupants: list[Occupant]) -> Footprint:
    memories = filter(None, (memory_of(each.pid) for each in occupants))
    return Footprint(sum(private for _, private in memories), sum(each.vram for each in occupants))
