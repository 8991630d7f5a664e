"""Keeping the garbage collector out of the way."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

_WORTH_FREEZING = 20_000


@contextmanager
def without_collections() -> Iterator[None]:
    """They would take a third of the time to open a long chat, walking objects that are all here to stay."""
    if was_on := gc.isenabled():
        gc.disable()
    try:
        yield
    finally:
        if gc.get_count()[0] > _WORTH_FREEZING:  # Or the next three would walk them. They are still freed when unused.
            gc.freeze()
        if was_on:
            gc.enable()
