"""Keeping escape characters in a paste away from Textual's parser.

It takes them for keys, which then overtake the paste: text copied with colour codes would arrive out of order.
There is no public hook ahead of the parser, so this module alone uses Textual's private names.
"""

import re
import sys
from collections.abc import Iterable

from textual._xterm_parser import XTermParser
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
        return super().feed(passed) if passed or not data else ()  # An empty string means the end of input.


def install() -> None:
    if sys.platform != "win32":
        from textual.drivers import linux_driver

        linux_driver.XTermParser = _Parser  # type: ignore[attr-defined]
