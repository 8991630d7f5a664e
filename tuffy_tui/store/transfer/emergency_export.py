"""Writes a chat that the store cannot save to a file that can be imported later."""

import os
import shlex
import tempfile
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from tuffy_tui.core.errors import UsageError
from tuffy_tui.store.store import SavedSession
from tuffy_tui.store.transfer import exporting
from tuffy_tui.text.formatting import one_line


def rescue(session: SavedSession, store: Path, pictures: Mapping[str, str]) -> str:
    """Write it beside the store, or else in the temporary folder, often on another disk. Returns the user's message."""
    problem = f"“{one_line(session.info.title, 40)}” could not be saved in full."
    name = f"tuffy-unsaved-{session.info.id}-{os.urandom(2).hex()}.json"
    folders = [store.parent]
    with suppress(OSError):
        folders.append(Path(tempfile.gettempdir()))
    for path in (folder / name for folder in folders):
        with suppress(UsageError, OSError):
            exporting.write_file(path, exporting.one(session, "json", "", pictures), may_replace=False)
            command = f"tuffy sessions import --own {shlex.quote(str(path))}"
            return f"{problem} Once saving works, bring it back with: {command}"
    return f"{problem} No other place could be written either."
