"""Cancellable work in a thread."""

import asyncio
from collections.abc import Callable
from contextvars import ContextVar
from threading import Event
from typing import ParamSpec, TypeVar

_P = ParamSpec("_P")
_T = TypeVar("_T")
_cancelled: ContextVar[Event | None] = ContextVar("cancelled", default=None)


async def in_thread(work: Callable[_P, _T], /, *args: _P.args, **kwargs: _P.kwargs) -> _T:
    """Like `asyncio.to_thread`, but after a cancel the work stops at its next `stop_if_cancelled()`."""
    event = Event()
    token = _cancelled.set(event)
    try:
        return await asyncio.to_thread(work, *args, **kwargs)
    finally:
        event.set()
        _cancelled.reset(token)


def stop_if_cancelled() -> None:
    """Raise `CancelledError` if the surrounding `in_thread` call was cancelled. Does nothing outside one."""
    if (event := _cancelled.get()) and event.is_set():
        raise asyncio.CancelledError
