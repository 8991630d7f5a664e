"""Shares one engine among all the chats of this process that load a model with the same options."""

import asyncio
from collections.abc import Callable, Coroutine, Hashable
from typing import Any, NamedTuple
from weakref import WeakValueDictionary

from tuffy_tui.core.events import Emit, Event
from tuffy_tui.core.messages import Sampling
from tuffy_tui.engine.client import Engine
from tuffy_tui.engine.lock import ModelLock
from tuffy_tui.providers.base import Capabilities


class Loaded(NamedTuple):
    """An engine with its model loaded. `sampling` is what the model's makers advise."""

    engine: Engine
    window: int
    vram: int
    capabilities: Capabilities
    sampling: Sampling


Load = Callable[[Emit], Coroutine[Any, Any, Loaded]]


class SharedEngine:
    """A reference-counted engine. It goes on loading, and stays loaded, for as long as it has a holder."""

    def __init__(self, load: Load) -> None:
        self.holders = 0
        self._listeners: list[Emit] = []
        self._loading = asyncio.create_task(load(self._broadcast))

    @property
    def loaded(self) -> Loaded:
        return self._loading.result()

    @property
    def is_loaded(self) -> bool:
        return self._loading.done()

    @property
    def is_usable(self) -> bool:
        loading = self._loading
        if not self.holders or not loading.done():
            return bool(self.holders)
        return not loading.cancelled() and not loading.exception() and self.loaded.engine.is_alive

    async def hold(self, emit: Emit) -> None:
        self.holders += 1
        self._listeners.append(emit)
        try:
            await asyncio.shield(self._loading)
        except BaseException:
            await self.release()
            raise
        finally:
            self._listeners.remove(emit)

    async def release(self, *, may_linger: bool = False) -> None:
        self.holders -= 1
        if not self.holders:
            self._loading.cancel()
            if not self._loading.done():
                await asyncio.wait([self._loading])
            if not self._loading.cancelled() and not self._loading.exception():
                await self.loaded.engine.stop(may_linger=may_linger)

    def _broadcast(self, event: Event) -> None:
        for listener in self._listeners:
            listener(event)


_ENGINES: WeakValueDictionary[tuple[ModelLock, Hashable], SharedEngine] = WeakValueDictionary()


def is_held(lock: ModelLock, key: Hashable) -> bool:
    shared = _ENGINES.get((lock, key))
    return bool(shared and shared.is_usable and shared.is_loaded)


async def hold_engine(lock: ModelLock, key: Hashable, load: Load, emit: Emit) -> SharedEngine:
    """Hold the engine for `key`, and load it if there is none. Chats that share a lock share their engines."""
    shared = _ENGINES.get((lock, key))
    if not (shared and shared.is_usable):
        shared = _ENGINES[lock, key] = SharedEngine(load)
    await shared.hold(emit)
    return shared
