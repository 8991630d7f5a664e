"""When memory's work is done: last of all, once the user and the work in the pauses have been still for a while."""

import asyncio
from collections.abc import Callable
from importlib import import_module

from tuffy_tui.agent.exchange import Exchange
from tuffy_tui.agent.journal import Journal
from tuffy_tui.agent.runtime import Runtime
from tuffy_tui.core.crashes import report_bug
from tuffy_tui.core.errors import TuffyError
from tuffy_tui.core.events import Emit
from tuffy_tui.engine.client import PreemptedError

_SECONDS_BEFORE_WARMING, _SECONDS_OF_REST = 0.3, 4.0


class Pastime:
    """It has one task at most, which ends when nothing is left to do. `emit` hears of what was learned."""

    def __init__(self, runtime: Runtime, journal: Journal, is_busy: Callable[[], bool], emit: Emit) -> None:
        self._emit = emit
        self._runtime = runtime
        self._journal = journal
        self._is_busy = is_busy
        self._draft = ""
        self._task: asyncio.Task[None] | None = None
        self._tasks: set[asyncio.Task[None]] = set()

    def follow(self, draft: str) -> None:
        """Any typing starts the wait afresh."""
        if draft != self._draft:
            self.cancel()
        self._draft = draft
        if not (self._task and not self._task.done()) and self._runtime.has_memory and self._runtime.choose:
            self._task = asyncio.create_task(self._work())
            self._tasks.add(self._task)
            self._task.add_done_callback(self._tasks.discard)

    def give_way(self) -> None:
        if self._task and not self._task.done():
            self.cancel()
            self.follow(self._draft)

    def cancel(self) -> None:
        task, self._task = self._task, None
        if task:
            task.cancel()

    async def close(self) -> None:
        self.cancel()
        if self._tasks:
            await asyncio.wait(self._tasks)

    async def _work(self) -> None:
        runtime = self._runtime
        try:
            await asyncio.sleep(_SECONDS_BEFORE_WARMING)
            learning = await asyncio.to_thread(import_module, "tuffy_tui.agent.learning")
            await runtime.finder.warm_up()
            while True:
                await asyncio.sleep(_SECONDS_OF_REST)
                if self._is_busy():
                    continue
                while await runtime.finder.embed_some() and runtime.settings.speed.background:
                    pass
                try:
                    if (provider := runtime.slot.provider) and runtime.has_memory:
                        await learning.learn(Exchange(runtime, self._journal, provider), self._emit)
                except PreemptedError:
                    continue
                return
        except TuffyError:
            pass  # The next message meets the same trouble, and tells of it.
        except Exception as error:  # noqa: BLE001 - The chat can do without this work.
            await asyncio.to_thread(report_bug, error, runtime.paths)
