"""The date that a message carries."""

import time
from datetime import date

_SECONDS_HELD = 600


class Calendar:
    """The date is fixed for a while when typing starts, so that midnight does not undo what has been read ahead."""

    def __init__(self) -> None:
        self._held: tuple[date, float] | None = None

    def hold(self) -> None:
        self._held = date.today(), time.time()

    def today(self) -> date:
        return self._held[0] if self._held and abs(time.time() - self._held[1]) < _SECONDS_HELD else date.today()
