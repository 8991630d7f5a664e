"""What goes into a prompt besides the chat: the date, the folder's overview, and notes from the front end."""

import math
import time
from datetime import date

from tuffy_tui.core.entries import Note

_SECONDS_HELD = 600


class PromptInputs:
    """`notes` go along with each new message. `overview` lists the folder's files and git state."""

    def __init__(self) -> None:
        self.notes: tuple[Note, ...] = ()
        self.overview, self.overview_time = "", -math.inf
        self._held: tuple[date, float] | None = None

    def hold_date(self) -> None:
        """Fix the date for a while, so that midnight does not undo what has been read ahead."""
        self._held = date.today(), time.time()

    def today(self) -> date:
        return self._held[0] if self._held and abs(time.time() - self._held[1]) < _SECONDS_HELD else date.today()
