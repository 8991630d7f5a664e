"""The model that a chat uses: loading it, switching to another, and its health."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress

from tuffy_tui.core.errors import NoModelError, TuffyError
from tuffy_tui.core.events import Emit, Notice, Result
from tuffy_tui.core.status import Health
from tuffy_tui.engine.lock import ModelLock
from tuffy_tui.providers.base import KeepsCache, Provider, leave

# Given the model's name, the model in use, and whether the new one is a helper.
MakeProvider = Callable[[str, Provider | None, bool], Awaitable[Provider]]


class ModelSlot:
    """A chat's model. `helpers` are the other loaded models, which the chats of one folder share."""

    def __init__(self, make_provider: MakeProvider, lock: ModelLock, helpers: dict[str, Provider]) -> None:
        self.provider: Provider | None = None
        self.health = Health()
        self._is_resting = False
        self.lock = lock
        self._waking: asyncio.Task[None] | None = None
        self._make_provider = make_provider
        self._helpers = helpers

    @property
    def is_resting(self) -> bool:
        """Whether the model is unloaded, by this chat or by the service, and loads again when it is needed."""
        provider = self.provider
        return self._is_resting or (isinstance(provider, KeepsCache) and provider.was_unloaded())

    async def provider_for(self, wanted: str, *, as_helper: bool = False) -> Provider:
        """A provider that is not loaded yet."""
        return await self._make_provider(wanted, None if as_helper else self.provider, as_helper)

    async def helper(self, wanted: str, emit: Emit) -> Provider | None:
        """A model with a job of its own, loaded on first use. `None` if that is the chat's own model."""
        provider = self._helpers.get(wanted) or await self.provider_for(wanted, as_helper=True)
        if self.provider and provider.id == self.provider.id:
            return None
        if not provider.is_ready:
            await provider.load(emit)
        return self._helpers.setdefault(wanted, provider)

    def take_over_from(self, other: "ModelSlot") -> None:
        self.provider, self.health, self._is_resting = other.provider, other.health, other._is_resting
        other.provider = None

    async def switch(
        self, wanted: str, emit: Emit, vet: Callable[[Provider], Awaitable[None]] | None = None
    ) -> Provider:
        """Load the new model before the old one goes, so that a failure or a cancel leaves a working model.

        `vet` can still refuse the new one by raising.
        """
        await self.stop_waking()
        old, new = self.provider, await self.provider_for(wanted)
        if old and old.id == new.id and old.is_ready and old.preset == new.preset and old.is_local:
            return old  # A remote one starts afresh, and so forgets limits that may no longer hold.
        was_ready = bool(old and old.is_ready)
        await self.save()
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
            if vet:
                await vet(new)
        except BaseException:
            await new.unload()
            raise
        self.provider, self.health, self._is_resting = new, Health(), False
        if old:
            await old.unload()
        return new

    async def ready(self, emit: Emit) -> Provider:
        """The model, loaded again if its engine has died or its server could not be asked about it."""
        if self.provider is None:
            raise NoModelError("No model is loaded.", "Pick one, or download one, under Models.")
        if not self.provider.is_ready:
            await self.provider.load(emit)
        self._is_resting = False
        return self.provider

    async def rest(self) -> None:
        """Unload a local model. It stays the chat's, and loads again when it is needed."""
        await self.stop_waking()
        if self.provider and self.provider.is_local:
            self._is_resting = True
            await self.provider.unload()

    async def wake(self) -> None:
        """Load the model again. That outlasts a cancel, so that a turn can join it, and the turn reports a failure."""

        async def load() -> None:
            with suppress(TuffyError):
                await self.ready(lambda _: None)
            self._is_resting = False

        if not self._waking or self._waking.done():
            self._waking = asyncio.create_task(load())
        await asyncio.wait([self._waking])

    async def rejoin(self) -> None:
        """Attach to the model while another chat still has it loaded."""
        if self.is_resting and isinstance(self.provider, KeepsCache) and await self.provider.is_loaded_elsewhere():
            await self.wake()

    async def stop_waking(self) -> None:
        if self._waking:
            self._waking.cancel()
            await asyncio.wait([self._waking])

    async def save(self) -> None:
        """Put a local model's cache on disk, however long that takes."""
        if isinstance(self.provider, KeepsCache):
            with suppress(TuffyError):
                await self.provider.save()

    def observe(self, result: Result) -> None:
        if result.health:
            self.health = self.health.after(result.health)

    async def close(self) -> None:
        await self.stop_waking()
        if self.provider:
            await leave(self.provider)
