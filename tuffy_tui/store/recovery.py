"""Replaces a damaged store with one built from its records. The caller holds the exclusive folder lock.

The new store is finished under another name before anything is moved, so a crash at any point loses nothing.
"""

import errno
import io
import os
import shutil
import sqlite3
import time
from contextlib import ExitStack, closing
from pathlib import Path

from tuffy_tui.core.events import Notice
from tuffy_tui.core.paths import abbreviated
from tuffy_tui.store import memories, opening, state
from tuffy_tui.store.opening import beside
from tuffy_tui.store.pages import Pages
from tuffy_tui.store.salvage import Salvaged, salvage
from tuffy_tui.store.schema import APPLICATION_ID, upgrade
from tuffy_tui.text.formatting import counted, one_line

_TITLES_NAMED = 5


def recover(path: Path) -> None:
    if path.exists():
        for stale in opening.copies(path, "recovered"):
            stale.unlink()
        _build(path, f"{time.strftime('%Y%m%d-%H%M%S')}-{os.urandom(2).hex()}")
    for recovered in opening.copies(path, "recovered")[-1:]:
        aside = _damaged_path(path, recovered.stem.rpartition(".recovered-")[2])
        for suffix in ("", "-wal", "-journal"):
            if beside(path, suffix).exists():
                beside(path, suffix).rename(beside(aside, suffix))
        beside(path, "-shm").unlink(missing_ok=True)
        recovered.rename(path)


def _damaged_path(path: Path, stamp: str) -> Path:
    return beside(path, f".damaged-{stamp}.db")


def _build(path: Path, stamp: str) -> None:
    partial, log = beside(path, ".partial"), beside(path, "-wal")
    partial.unlink(missing_ok=True)
    if shutil.disk_usage(path.parent).free < opening.size_of(path) + opening.size_of(log):
        raise OSError(errno.ENOSPC, "it is damaged, and there is no room to recover it")
    has_drafts_and_state = _can_read(path, "SELECT place, text FROM drafts UNION ALL SELECT * FROM state")
    has_all_memories = _can_read(path, "SELECT max(words) FROM memories", since_format=3)
    with ExitStack() as stack:
        stack.callback(partial.unlink, missing_ok=True)
        pages = Pages(
            stack.enter_context(path.open("rb")), stack.enter_context(log.open("rb")) if log.exists() else io.BytesIO()
        )
        application, version = pages.identity()
        if application == APPLICATION_ID:
            opening.refuse_newer(version, path)
        opening.create_private(partial)
        with closing(opening.open_file(partial)) as db, db:
            db.execute("PRAGMA journal_mode = MEMORY")
            db.execute("PRAGMA secure_delete = ON")
            db.execute("BEGIN")
            upgrade(db, 0)
            outcome = salvage(db, pages.records())
            state.add_notice(
                db, _notice_of(db, outcome, has_drafts_and_state, has_all_memories, _damaged_path(path, stamp))
            )
        partial.rename(beside(path, f".recovered-{stamp}.db"))


def _can_read(path: Path, query: str, *, since_format: int = 0) -> bool:
    """Whether a query works on the damaged store. Nothing refers to drafts, state or memories, so only this
    can show that none of them is missing.
    """
    try:
        with closing(opening.connect_read_only(path)) as db:
            if db.execute("PRAGMA user_version").fetchone()[0] >= since_format:
                db.execute(query).fetchall()
    except (sqlite3.Error, UnicodeDecodeError):
        return False
    return True


def _notice_of(
    db: sqlite3.Connection, outcome: Salvaged, has_drafts_and_state: bool, has_all_memories: bool, aside: Path
) -> Notice:
    """Tells the user what was recovered and what was lost."""
    titles = dict(db.execute("SELECT id, title FROM sessions"))
    (messages,) = db.execute("SELECT count(*) FROM entries WHERE kind IN ('prompt', 'reply')").fetchone()
    losses = []
    if outcome.lost:
        names = [f"“{one_line(titles[each], 40)}”" for each, _ in outcome.lost.most_common() if each in titles]
        names = names[:_TITLES_NAMED]
        if rest := len(outcome.lost) - len(names):
            names.append(counted(rest, "other chat" if names else "chat"))
        losses.append(f"at least {counted(outcome.lost.total(), 'record')} of {', '.join(names)}")
    if outcome.cut_short:
        losses.append(f"the end of {counted(outcome.cut_short, 'message')}")
    if outcome.untitled:
        losses.append(f"the title, folder and model of {counted(outcome.untitled, 'chat')}")
    if not titles:
        losses.append("any chat that it held")
    text = f"The chat store was damaged. Recovered: {counted(len(titles), 'chat')}, {counted(messages, 'message')}."
    text += f" Not recovered: {'; '.join(losses)}." if losses else " No message is known to be missing."
    if any(kept := memories.counts(db)):
        text += f" Memory has {counted(kept[0], 'fact')} and {counted(kept[1], 'episode')}"
        text += "." if has_all_memories else ", and may have lost some."
    if not has_drafts_and_state:
        text += " Drafts, favourites and permissions may be incomplete."
    return Notice(text, f"The damaged file is kept as it was: {abbreviated(aside)}", "warning")
