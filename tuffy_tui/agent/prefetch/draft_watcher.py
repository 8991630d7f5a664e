"""Deciding when to prefill: what follows each change of the draft."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from importlib import import_module
from typing import TYPE_CHECKING

from tuffy_tui.agent.config import ChatConfig
from tuffy_tui.agent.idle import IdleScheduler, Priority
from tuffy_tui.agent.model.request_builder import RequestBuilder
from tuffy_tui.agent.model.slot import ModelSlot
from tuffy_tui.engine.client import PreemptedError
from tuffy_tui.providers.base import KeepsCache, Provider

if TYPE_CHECKING:
    from tuffy_tui.agent.prefetch.prefiller import Prefiller

SECONDS_BETWEEN_READS = 0.15
_SECONDS_FOR_A_SEND = 0.3  # A composer is emptied just before its message comes.
SECONDS_OF_A_PAUSE, SECONDS_OF_A_LONG_PAUSE = 0.5, 2.5
_SENTENCE_ENDS = tuple(".?!。？！")
_SMALL_EDIT, _A_LINE_OR_TWO = 64, 200


class DraftWatcher:
    """Follows the draft, and keeps a local model's cache ready for it. It unloads a model that goes unused."""

    def __init__(
        self,
        config: ChatConfig,
        model: ModelSlot,
        idle: IdleScheduler,
        builder_for: Callable[[Provider], RequestBuilder],
    ) -> None:
        self._config = config
        self._model = model
        self._idle = idle
        self._builder_for = builder_for
        self._draft = ""
        self._is_behind = False
        self._is_typing = False
        self._is_reading_draft = False
        self._sentence_ended = asyncio.Event()
        self._prefiller: Prefiller | None = None

    def follow(self, draft: str) -> None:
        """Note a new draft. More typing lets a prefill or a summary go on, and anything else restarts it."""
        before, self._draft, self._is_behind = self._draft, draft, True
        self._is_typing |= bool(draft) and draft != before
        self._sentence_ended.set() if draft.endswith(_SENTENCE_ENDS) else self._sentence_ended.clear()
        is_emptied = bool(before and not draft)
        goes_on = not is_emptied and draft.startswith(before[:-_SMALL_EDIT])
        work = self._prefiller
        # A line or two take a moment to read at Enter, and a summary that is not ready takes long.
        is_light = work and work.is_summarising and len(draft) < len(work.draft) + _A_LINE_OR_TWO
        is_light = is_light and not self._idle.ending(Priority.PREFILL)
        if self._idle.is_running(Priority.PREFILL) and ((self._is_reading_draft and goes_on) or is_light):
            return
        self._idle.cancel(Priority.PREFILL)
        if isinstance(self._model.provider, KeepsCache):
            self._is_reading_draft = True
            self._idle.start(Priority.PREFILL, partial(self._work, _SECONDS_FOR_A_SEND if is_emptied else 0))

    async def stop(self) -> None:
        self._is_typing = False
        await self._idle.stop(Priority.PREFILL)

    async def _work(self, delay: float) -> None:
        slot = self._model
        await asyncio.sleep(delay)
        async with self._idle.catching_errors():
            if slot.provider and slot.is_resting and self._is_typing and await self._config.allows_background_work():
                self._idle.report(f"Loading {slot.provider.name}")
                await slot.wake()
            while slot.provider and slot.provider.is_ready and not await self._get_ready():
                self._idle.report("")
        self._is_reading_draft = False
        self._idle.report("")
        if (minutes := self._config.settings.speed.unload_after_minutes) and not slot.is_resting:
            await asyncio.sleep(60 * minutes)
            self._is_typing = False
            await slot.rest()
            self._idle.on_change()

    async def _get_ready(self) -> bool:
        """Prefill, save and prepare a summary. False if it was preempted, or if the draft has moved on."""
        provider = self._model.provider
        assert provider and isinstance(provider, KeepsCache)
        try:
            if not await self._config.allows_background_work():
                self._is_reading_draft = False
                await provider.save(is_idle=True)
                return True
            self._is_reading_draft = self._is_behind = True
            if not self._prefiller or self._prefiller.model is not provider:
                module = await asyncio.to_thread(import_module, f"{__package__}.prefiller")
                self._prefiller = module.Prefiller(self._builder_for(provider), provider, self._idle.report)
            prefiller = self._prefiller
            while self._is_behind:
                self._is_behind = False
                await prefiller.read_draft(self._draft)
                await self._wait_for_a_sentence(SECONDS_BETWEEN_READS)
            self._is_reading_draft = False
            await self._wait_for_a_sentence(SECONDS_OF_A_PAUSE - SECONDS_BETWEEN_READS)
            await prefiller.read_to_the_end()
            await asyncio.sleep(SECONDS_OF_A_LONG_PAUSE if self._draft else 0)
            is_saved = await prefiller.save()
            await prefiller.prepare_summary()
            if is_saved and not self._is_behind:
                await prefiller.read_compacted()
        except PreemptedError:
            return False
        return not self._is_behind

    async def _wait_for_a_sentence(self, seconds: float) -> None:
        """Wait that long, or until the draft ends a sentence: Enter often comes straight after."""
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await self._sentence_ended.wait()
