"""The model lock: a priority lock that lets one request at a time use llama.cpp."""

import asyncio
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from enum import IntEnum
from typing import NamedTuple

# How long idle work waits. It delays the next message a moment, and evicts another chat from the cache.
_SECONDS_OF_CALM, _SECONDS_OF_CALM_IN_OTHER_CHATS = 0.7, 15


class Urgency(IntEnum):
    IDLE = 0
    AHEAD = 1
    NOW = 2


class Claim(NamedTuple):
    """A request for the lock."""

    urgency: Urgency
    chat: object  # Any object that identifies a chat.
    preempt: Callable[["Claim"], None]  # Called on the holder, with each more urgent claim that waits.


class ModelLock:
    """Held for each use of a llama context, in any engine, from the request until the child has finished with it."""

    def __init__(self) -> None:
        self._holder: Claim | None = None
        self._waiting: list[Claim] = []
        self._changed = asyncio.Event()
        self._last_chat: object = None
        self._last_used = -float("inf")
        self._turns = 0

    @contextmanager
    def in_demand(self) -> Iterator[None]:
        """Block background work between a turn's requests, where it would evict that chat's cache."""
        self._turns += 1
        try:
            yield
        finally:
            self._turns -= 1
            self._notify()

    async def acquire(self, claim: Claim) -> None:
        """Wait for the lock. The most urgent claim goes first, and equals in the order that they came."""
        self._waiting.append(claim)
        try:
            while self._holder or self._next() is not claim:
                if self._holder and self._holder.urgency < claim.urgency:
                    self._holder.preempt(claim)
                with suppress(TimeoutError):
                    async with asyncio.timeout(self._seconds_until_idle(claim) or None):
                        await self._changed.wait()
            self._holder = claim
        finally:
            self._waiting.remove(claim)
            self._notify()

    def release(self) -> None:
        holder, self._holder = self._holder, None
        if holder and holder.urgency > Urgency.IDLE:
            self._last_chat, self._last_used = holder.chat, time.monotonic()
        self._notify()

    def _next(self) -> Claim | None:
        allowed = (claim for claim in self._waiting if claim.urgency == Urgency.NOW or not self._turns)
        ready = (claim for claim in allowed if not self._seconds_until_idle(claim))
        return max(ready, key=lambda claim: claim.urgency, default=None)

    def _seconds_until_idle(self, claim: Claim) -> float:
        is_own = self._last_chat in (None, claim.chat)
        calm = self._last_used + (_SECONDS_OF_CALM if is_own else _SECONDS_OF_CALM_IN_OTHER_CHATS)
        return max(calm - time.monotonic(), 0) if claim.urgency == Urgency.IDLE else 0

    def _notify(self) -> None:
        self._changed.set()
        self._changed = asyncio.Event()
