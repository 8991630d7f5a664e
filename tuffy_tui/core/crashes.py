"""Logs unexpected errors."""

import os
import re
import sys
import time
import traceback

from tuffy_tui.core.errors import TuffyError
from tuffy_tui.core.paths import Paths, abbreviated, open_private

_LARGEST_LOG = 2**20
_SHORTEST_SECRET = 8


def report_bug(error: BaseException, paths: Paths) -> TuffyError:
    """Log the traceback, without local variables since those can hold keys, and return what to tell the user."""
    log, cause = paths.logs / "errors.log", f"Tuffy hit a bug: {type(error).__name__}."
    version = sys.modules["tuffy_tui"].__version__  # Importing the top package would break the import contract.
    heading = f"{time.asctime()}, Tuffy {version}, Python {sys.version.split()[0]} on {sys.platform}"
    report = _without_keys("".join(traceback.format_exception(error)))
    try:
        with os.fdopen(open_private(log, os.O_WRONLY | os.O_APPEND), "ab") as file:
            if file.tell() > _LARGEST_LOG:
                file.truncate(0)
            file.write(f"{heading}\n{report}\n".encode(errors="replace"))
    except OSError as failure:
        return TuffyError(cause, f"Its details could not be written to {abbreviated(log)}: {failure.strerror}.")
    return TuffyError(cause, f"Please report it, with {abbreviated(log)}.")


def _without_keys(text: str) -> str:
    """Redact API keys. An error's message can quote one, and the log is meant to be shared."""
    for name, value in os.environ.items():
        if len(value) >= _SHORTEST_SECRET and re.search(r"(?i)(KEY|TOKEN|SECRET|PASSWORD)$", name):
            text = text.replace(value, f"[{name}]")
    return re.sub(r"(?<=Bearer )[\w.~+/=-]{8,}|\b(?:sk-|hf_|gsk_|xai-|AIza)[\w-]{20,}", "[a key]", text)
