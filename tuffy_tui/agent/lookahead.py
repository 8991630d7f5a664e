"""When a chat works in the pauses: what follows each change of its draft, and what stops that."""

import asyncio
import time
from collections.abc import Callable
from contextlib import suppress
from importlib import import_module
from typing import TYPE_CHECKING

from tuffy_tui.agent.exchange import Exchange
from tuffy_tui.agent.journal import Journal
from tuffy_tui.agent.runtime import Runtime
from tuffy_tui.core.crashes import report_bug
from tuffy_tui.core.errors import TuffyError
from tuffy_tui.engine.client import PreemptedError
from tuffy_tui.providers.base import KeepsCache

if TYPE_CHECKING:
    from tuffy_tui.agent.groundwork import Groundwork

_SECONDS_BETWEEN_READS = 0.15
_SECONDS_FOR_A_SEND = 0.3  # A composer is emptied just before its message comes.
_SECONDS_OF_A_PAUSE, _SECONDS_OF_A_LONG_PAUSE = 0.5, 2.5
_SECONDS_BETWEEN_POWER_CHECKS = 30
_SENTENCE_ENDS = tuple(".?!。？！")
_SMALL_EDIT, _A_LINE_OR_TWO = 64, 200


def is_on_battery() -> bool:
    import psutil

    with suppress(AttributeError, OSError, RuntimeError, ValueError):
        battery = psutil.sensors_battery()
        return battery is not None and battery.power_plugged is False
    return False


class Lookahead:
    """It has one task at most, which ends when nothing is left to do. `activity` is a few words for the user."""

    def __init__(self, runtime: Runtime, journal: Journal, on_change: Callable[[], None]) -> None:
        self.activity = ""
        self._runtime = runtime
        self._journal = journal
        self._on_change = on_change
        self._draft = ""
        self._is_behind = False
        self._is_typing = False
        self._is_reading_draft = False
        self._sentence_ended = asyncio.Event()
        self._task: asyncio.Task[None] | None = None
        self._ending: set[asyncio.Task[None]] = set()
        self._groundwork: Groundwork | None = None
        self._power: tuple[float, bool] | None = None

    def follow(self, draft: str) -> None:
        """More typing lets a draft's reading, or a summary, go on. Anything else starts afresh from the cache."""
        before, self._draft, self._is_behind = self._draft, draft, True
        self._is_typing |= bool(draft) and draft != before
        self._sentence_ended.set() if draft.endswith(_SENTENCE_ENDS) else self._sentence_ended.clear()
        if draft and not before:
            self._runtime.calendar.hold()
        is_emptied = bool(before and not draft)
        goes_on = not is_emptied and draft.startswith(before[:-_SMALL_EDIT])
        work = self._groundwork
        # A line or two take a moment to read at Enter, and a summary that is not ready takes long.
        is_light = work and work.is_summarising and not self._ending and len(draft) < len(work.draft) + _A_LINE_OR_TWO
        if self._task and not self._task.done() and ((self._is_reading_draft and goes_on) or is_light):
            return
        self.cancel()
        if isinstance(self._runtime.slot.provider, KeepsCache):
            self._is_reading_draft = True
            self._task = asyncio.create_task(self._work(_SECONDS_FOR_A_SEND * is_emptied))

    def cancel(self) -> None:
        task, self._task = self._task, None
        if task and task.cancel():
            self._ending.add(task)
            task.add_done_callback(self._ending.discard)
        self._show("")

    async def stop(self) -> None:
        """The engine may take a moment longer, and the model lock waits for that."""
        self.cancel()
        self._is_typing = False
        if self._ending:
            await asyncio.wait(self._ending)

    async def close(self) -> None:
        await self.stop()
        await self._runtime.slot.stop_waking()
        if early := self._runtime.early_summary:
            await early.keep(self._runtime.paths.snapshots / self._journal.info.id)

    async def _work(self, delay: float) -> None:
        slot = self._runtime.slot
        if others := self._ending - {asyncio.current_task()}:
            await asyncio.wait(others)
        await asyncio.sleep(delay)
        try:
            if slot.provider and slot.is_resting and self._is_typing and await self._is_allowed():
                self._show(f"Loading {slot.provider.name}")
                await slot.wake()
            while slot.provider and slot.provider.is_ready and not await self._get_ready():
                self._show("")
        except TuffyError:
            pass  # The next message meets the same trouble, and tells of it.
        except Exception as error:  # noqa: BLE001 - The chat can do without this work.
            await asyncio.to_thread(report_bug, error, self._runtime.paths)
        self._is_reading_draft = False
        self._show("")
        if (minutes := self._runtime.settings.speed.unload_after_minutes) and not slot.is_resting:
            await asyncio.sleep(60 * minutes)
            self._is_typing = False
            await slot.rest()
            self._on_change()

    async def _get_ready(self) -> bool:
        """False if it had to give way, or if the draft has moved on."""
        provider = self._runtime.slot.provider
        assert provider and isinstance(provider, KeepsCache)
        try:
            if not await self._is_allowed():
                self._is_reading_draft = False
                await provider.save(is_idle=True)
                return True
            self._is_reading_draft = self._is_behind = True
            if not self._groundwork or self._groundwork.model is not provider:
                # It is not needed for the first frame.
                module = await asyncio.to_thread(import_module, "tuffy_tui.agent.groundwork")
                chat = Exchange(self._runtime, self._journal, provider)
                self._groundwork = module.Groundwork(chat, provider, self._show)
            assert self._groundwork
            groundwork = self._groundwork
            while self._is_behind:
                self._is_behind = False
                await groundwork.read_draft(self._draft)
                await self._wait_for_a_sentence(_SECONDS_BETWEEN_READS)
            self._is_reading_draft = False
            await self._wait_for_a_sentence(_SECONDS_OF_A_PAUSE - _SECONDS_BETWEEN_READS)
            await groundwork.read_to_the_end()
            await asyncio.sleep(_SECONDS_OF_A_LONG_PAUSE if self._draft else 0)
            is_saved = await groundwork.save()
            await groundwork.prepare_summary()
            if is_saved and not self._is_behind:
                await groundwork.read_compacted()
        except PreemptedError:
            return False
        return not self._is_behind

    async def _wait_for_a_sentence(self, seconds: float) -> None:
        """Enter often comes straight after the end of one."""
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await self._sentence_ended.wait()

    async def _is_allowed(self) -> bool:
        if isinstance(setting := self._runtime.settings.speed.background, bool):
            return setting
        if not self._power or time.monotonic() - self._power[0] > _SECONDS_BETWEEN_POWER_CHECKS:
            self._power = time.monotonic(), await asyncio.to_thread(is_on_battery)
        return not self._power[1]

    def _show(self, activity: str) -> None:
        if activity != self.activity:
            self.activity = activity
            self._on_change()
