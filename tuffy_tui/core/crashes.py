"""What becomes of an error that nobody expected."""

import os
import time
import traceback
from contextlib import suppress

from tuffy_tui.core.errors import TuffyError
from tuffy_tui.core.paths import Paths, abbreviated, open_private


def report_bug(error: BaseException, paths: Paths) -> TuffyError:
    """Log the traceback, without local variables since those can hold keys, and return what to tell the user."""
    log = paths.logs / "errors.log"
    with suppress(OSError), os.fdopen(open_private(log, os.O_WRONLY | os.O_APPEND), "wb") as file:
        file.write(f"{time.asctime()}\n{''.join(traceback.format_exception(error))}\n".encode(errors="replace"))
    return TuffyError(f"Tuffy hit a bug: {type(error).__name__}.", f"Please report it, with {abbreviated(log)}.")
