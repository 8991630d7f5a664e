"""Deleting a session from every place that holds a part of it."""

import json
import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path

from tuffy_tui.core.events import Notice
from tuffy_tui.core.paths import Paths, abbreviated, output_prefix
from tuffy_tui.store import opening
from tuffy_tui.store.forgetting import Forgotten
from tuffy_tui.store.store import Store
from tuffy_tui.store.writing import delete, delete_rows

_HEAD_OF_A_DUMP = 1024


def delete_session(store: Store, paths: Paths, session: str) -> tuple[Forgotten, list[Notice]]:
    """Delete the session with this whole id. Returns what memory lost with it, and where anything of it may remain."""
    gone, is_cleared = store.erase(lambda db: delete(db, session))
    remaining = []
    if not is_cleared:
        text = "Another program is reading the store, so the chat's words stay in its files for now."
        remaining.append(Notice(text, "They go when every program has closed it.", "warning"))
    holders = {session, *gone.rewritten}  # The others had recalled a part of it.
    snapshots = [each for each in paths.snapshots.glob("*") if each.name in holders]
    dumps = [dump for each in holders for dump in dumps_of(paths, each)]
    # One whose name tells no session may be this one's.
    outputs = [
        each for each in paths.outputs.glob("*") if each.name.startswith(output_prefix(session)) or "-" not in each.name
    ]
    for path in (*snapshots, *dumps, *outputs, *opening.copies(store.path, "backup")):
        try:
            if path in snapshots:
                shutil.rmtree(path)
            elif path in (*dumps, *outputs):
                path.unlink(missing_ok=True)
            else:
                _delete_from_backup(path, session)
        except (OSError, sqlite3.Error) as error:
            text = f"A part of the chat may remain in {abbreviated(path)}: {getattr(error, 'strerror', None) or error}."
            remaining.append(Notice(text, "Delete that yourself.", "warning"))
    for path in opening.copies(store.path, "damaged"):
        text = f"The damaged store that was set aside, {abbreviated(path)}, is never changed and may hold the chat."
        remaining.append(Notice(text, "Delete that and its -wal file when you no longer need them."))
    return gone, remaining


def dumps_of(paths: Paths, session: str) -> Iterator[Path]:
    """The requests that `--debug` wrote. Each names its session first."""
    named = f'"session": {json.dumps(session, ensure_ascii=False)}'.encode()
    for path in (paths.logs / "requests").glob("*.json"):
        with suppress(OSError):
            with path.open("rb") as file:
                head = file.read(_HEAD_OF_A_DUMP)
            if head.lstrip(b"{ \r\n").startswith(named):
                yield path


def _delete_from_backup(path: Path, session: str) -> None:
    with closing(opening.open_file(path)) as db, db:
        db.execute("PRAGMA secure_delete = ON")
        db.execute("BEGIN IMMEDIATE")
        delete_rows(db, session)
