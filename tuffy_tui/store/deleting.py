"""Deletes a session everywhere: the store, its backups, snapshots, debug dumps, saved tool output and indexes."""

import json
import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path

from tuffy_tui.core.entries import Attached
from tuffy_tui.core.events import Notice
from tuffy_tui.core.paths import SET_DESCRIPTION, Paths, abbreviated, output_prefix
from tuffy_tui.store import codec, opening
from tuffy_tui.store.forgetting import Forgotten
from tuffy_tui.store.store import Store
from tuffy_tui.store.writing import delete, delete_rows

_DUMP_HEAD_BYTES = 1024


def delete_session(store: Store, paths: Paths, session: str) -> tuple[Forgotten, list[Notice]]:
    """Delete a session by its full id. Returns the memories that went too, and notices of what may remain."""
    indexes = store.read(lambda db: _index_files(db, paths, session))
    forgotten, is_cleared = store.erase(lambda db: delete(db, session))
    remaining = []
    if not is_cleared:
        text = "Another program is reading the store, so the chat's words stay in its files for now."
        remaining.append(Notice(text, "They go when every program has closed it.", "warning"))
    affected = {session, *forgotten.rewritten}  # The others had recalled memories from it.
    snapshots = [each for each in paths.snapshots.glob("*") if each.name in affected]
    dumps = [dump for each in affected for dump in dumps_of(paths, each)]
    # An output with no session's prefix may belong to this one.
    outputs = [
        each for each in paths.outputs.glob("*") if each.name.startswith(output_prefix(session)) or "-" not in each.name
    ]
    for path in (*snapshots, *dumps, *outputs, *indexes, *opening.copies(store.path, "backup")):
        try:
            if path in snapshots:
                shutil.rmtree(path)
            elif path in (*dumps, *outputs, *indexes):
                path.unlink(missing_ok=True)
            else:
                _delete_from_backup(path, session)
        except (OSError, sqlite3.Error) as error:
            text = f"A part of the chat may remain in {abbreviated(path)}: {getattr(error, 'strerror', None) or error}."
            remaining.append(Notice(text, "Delete that yourself.", "warning"))
    for path in opening.copies(store.path, "damaged"):
        text = f"The damaged store that was set aside, {abbreviated(path)}, is never changed and may hold the chat."
        remaining.append(Notice(text, "Delete that and its -wal file when you no longer need them."))
    return forgotten, remaining


def _index_files(db: sqlite3.Connection, paths: Paths, session: str) -> list[Path]:
    """The files that hold text of the session's long attachments. Another chat with the same ones indexes them anew."""
    query = "SELECT body FROM entries WHERE session = ? AND kind = 'attached'"
    bodies = (codec.decode("attached", body) for (body,) in db.execute(query, (session,)))
    keys = {body.key for body in bodies if isinstance(body, Attached)}
    return [path for path in paths.indexes.glob("*/*") if path.parent.name in keys and path.name != SET_DESCRIPTION]


def dumps_of(paths: Paths, session: str) -> Iterator[Path]:
    """A session's request dumps from `--debug`. Each file starts with its session's id."""
    start = f'"session": {json.dumps(session, ensure_ascii=False)}'.encode()
    for path in (paths.logs / "requests").glob("*.json"):
        with suppress(OSError):
            with path.open("rb") as file:
                head = file.read(_DUMP_HEAD_BYTES)
            if head.lstrip(b"{ \r\n").startswith(start):
                yield path


def _delete_from_backup(path: Path, session: str) -> None:
    with closing(opening.open_file(path)) as db, db:
        db.execute("PRAGMA secure_delete = ON")
        db.execute("BEGIN IMMEDIATE")
        delete_rows(db, session)
