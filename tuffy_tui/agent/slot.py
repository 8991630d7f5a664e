"""The model in use, how it is doing, and how another takes its place."""

from collections.abc import Awaitable, Callable
from contextlib import suppress

from tuffy_tui.core.errors import NoModelError, TuffyError
from tuffy_tui.core.events import Emit, Notice, Result
from tuffy_tui.core.status import Health
from tuffy_tui.providers.base import KeepsCache, Provider


class ModelSlot:
    def __init__(self, provider_for: Callable[[str], Awaitable[Provider]]) -> None:
        self.provider: Provider | None = None
        self.health = Health()
        self._provider_for = provider_for

    async def switch(self, wanted: str, emit: Emit, vet: Callable[[Provider], Awaitable[None]]) -> Provider:
        """Load the new model before the old one goes, so that a failure or a cancel leaves a working model.

        `vet` can still refuse the new one by raising.
        """
        old, new = self.provider, await self._provider_for(wanted)
        if old and old.id == new.id and old.is_ready and old.preset == new.preset and old.is_local:
            return old  # A remote one starts afresh, and so forgets limits that may no longer hold.
        was_ready = bool(old and old.is_ready)
        await self._save()
        try:
            await new.load(emit, old)
        except TuffyError:
            # The old one had to make room. After a cancel it comes back with the next message, so that Esc is quick.
            if old and was_ready and not old.is_ready:
                try:
                    await old.load(emit)
                except TuffyError as error:
                    emit(Notice(f"{old.name} could not be brought back. {error.cause}", error.remedy, "error"))
            raise
        try:
            await vet(new)
        except BaseException:
            await new.unload()
            raise
        self.provider, self.health = new, Health()
        if old:
            await old.unload()
        return new

    async def ready(self, emit: Emit) -> Provider:
        """The model, loaded again if its engine has died or its server could not be asked about it."""
        if self.provider is None:
            raise NoModelError("No model is loaded.", "Pick one, or download one, under Models.")
        if not self.provider.is_ready:
            await self.provider.load(emit)
        return self.provider

    async def _save(self) -> None:
        if isinstance(self.provider, KeepsCache):
            with suppress(TuffyError):
                await self.provider.save()

    def observe(self, result: Result) -> None:
        if result.health:
            self.health = self.health.after(result.health)

    async def close(self) -> None:
        if self.provider:
            await self.provider.unload()
