"""Two corrections to how Textual reads the terminal. There is no public hook, so this module uses a private one.

Textual takes escapes inside a paste for keys, which overtake the paste, so text with colour codes arrives out of
order. And it notices that an Esc stands alone only at its next poll, 0.1 s later, whatever ESCDELAY says.
"""

import re
import select
import sys
from collections.abc import Iterable

from textual._xterm_parser import XTermParser
from textual.constants import ESCAPE_DELAY
from textual.message import Message

_START, _END = "\x1b[200~", "\x1b[201~"
_COLOUR = re.compile(r"\x1b\[[\d;:]*[mK]")


class PasteFilter:
    def __init__(self) -> None:
        self._recent = ""  # Either marker can straddle two reads.
        self._pasted: list[str] | None = None

    def filter(self, data: str) -> str:
        """Input as it came, but for a paste, which is held until its end and then has no escape in it."""
        passed = ""
        while data:
            marker = _START if self._pasted is None else _END
            found = (self._recent + data).find(marker)
            size = len(data) if found < 0 else found + len(marker) - len(self._recent)
            piece, data = data[:size], data[size:]
            self._recent = (self._recent + piece)[1 - len(marker) :] if found < 0 else ""
            if self._pasted is None:
                passed += piece
                self._pasted = None if found < 0 else []
                continue
            self._pasted.append(piece)
            if found >= 0:
                text, self._pasted = "".join(self._pasted).removesuffix(_END), None
                passed += _COLOUR.sub("", text).replace("\x1b", "␛") + _END
        return passed


class _Parser(XTermParser):
    def __init__(self, debug: bool = False) -> None:
        super().__init__(debug)
        self._paste_filter = PasteFilter()

    def feed(self, data: str) -> Iterable[Message]:
        passed = self._paste_filter.filter(data)
        if passed or not data:  # An empty string means the end of input.
            yield from super().feed(passed)
        if passed == "\x1b":
            select.select([0], [], [], ESCAPE_DELAY)  # The driver checks for a time-out after each feed.


def install() -> None:
    if sys.platform != "win32":
        from textual.drivers import linux_driver

        linux_driver.XTermParser = _Parser  # type: ignore[attr-defined]
