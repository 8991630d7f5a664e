"""Private logs of what servers and the SDK print, none of which may reach the terminal."""

import logging
import os
import re
from contextlib import suppress
from pathlib import Path

from tuffy_tui.core.paths import open_private
from tuffy_tui.text.formatting import one_line

_LOG_BYTES = 2_000_000
_COLOUR = re.compile(r"\x1b\[[0-9;]*[A-Za-z]")
_SDK_LOGGERS = ("mcp", "client", "httpx2", "httpcore2")


class Log:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.last_line = ""
        self._tail = b""

    def write(self, data: bytes) -> None:
        """Append to the log, rotating it when it is large. Blocks."""
        self._tail = (self._tail + data)[-4000:]
        text = _COLOUR.sub("", self._tail.decode(errors="replace")).strip()
        self.last_line = one_line(text.rpartition("\n")[2], 300)
        with suppress(OSError):  # A full disk is no reason to stop a server.
            if self.path.exists() and self.path.stat().st_size > _LOG_BYTES:
                self.path.replace(self.path.with_suffix(".old"))
            with os.fdopen(open_private(self.path, os.O_WRONLY | os.O_APPEND), "ab") as file:
                file.write(data)


class _Handler(logging.Handler):
    def __init__(self, log: Log) -> None:
        super().__init__(logging.WARNING)
        self._log = log

    def emit(self, record: logging.LogRecord) -> None:
        self._log.write(f"{self.format(record)}\n".encode(errors="replace"))


def divert_sdk_logging(path: Path) -> None:
    handler = _Handler(Log(path))
    for name in _SDK_LOGGERS:
        logger = logging.getLogger(name)
        logger.handlers, logger.propagate = [handler], False
