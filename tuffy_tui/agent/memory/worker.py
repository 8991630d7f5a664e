"""Working through memory's queue while the user and the prefill are idle."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from importlib import import_module

from tuffy_tui.agent.idle import IdleScheduler, Priority
from tuffy_tui.agent.memory.chat_memory import ChatMemory
from tuffy_tui.agent.model.request_builder import RequestBuilder
from tuffy_tui.core.events import Emit
from tuffy_tui.engine.client import PreemptedError
from tuffy_tui.providers.base import Provider

_SECONDS_BEFORE_WARMING, SECONDS_OF_REST = 0.3, 4.0


class MemoryWorker:
    """Embeds new memories and has the model learn from chats. `emit` hears of what was learned."""

    def __init__(
        self, memory: ChatMemory, idle: IdleScheduler, builder_for: Callable[[Provider], RequestBuilder], emit: Emit
    ) -> None:
        self._memory = memory
        self._idle = idle
        self._builder_for = builder_for
        self._emit = emit

    def follow(self, *, has_typed: bool) -> None:
        """Start the work, or after typing start its wait afresh."""
        if has_typed:
            self._idle.cancel(Priority.MEMORY)
        if not self._idle.is_running(Priority.MEMORY) and self._memory.config.has_memory and self._memory.choose:
            self._idle.start(Priority.MEMORY, self._work)

    async def _work(self) -> None:
        memory = self._memory
        await asyncio.sleep(_SECONDS_BEFORE_WARMING)
        learning = await asyncio.to_thread(import_module, "tuffy_tui.agent.memory.learning")
        await memory.search().warm_up()
        while True:
            await self._idle.pause(SECONDS_OF_REST)
            while await memory.search().embed_some() and memory.config.settings.speed.background:
                pass
            with suppress(PreemptedError):
                if (provider := memory.model.provider) and memory.config.has_memory:
                    await learning.learn(self._builder_for(provider), self._emit)
                return
