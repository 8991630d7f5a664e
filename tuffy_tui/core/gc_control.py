"""Pauses the garbage collector while many long-lived objects are created."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

_WORTH_FREEZING = 20_000


@contextmanager
def gc_paused() -> Iterator[None]:
    """Disable collections, which would take a third of the time to open a long chat."""
    if was_on := gc.isenabled():
        gc.disable()
    try:
        yield
    finally:
        # Freezing keeps the next collections from walking the new objects. Reference counting still frees them.
        if gc.get_count()[0] > _WORTH_FREEZING:
            gc.freeze()
        if was_on:
            gc.enable()


def collect_frozen() -> None:
    """Free the cycles among frozen objects, which no other collection finds. It walks every object."""
    if gc.get_freeze_count():
        gc.unfreeze()
        gc.collect()
        gc.freeze()
