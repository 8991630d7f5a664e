"""Checks the store for `tuffy doctor`, without changing it."""

import sqlite3
from contextlib import closing
from pathlib import Path

from tuffy_tui.core.errors import StoreError
from tuffy_tui.store import opening
from tuffy_tui.store.records import Health
from tuffy_tui.text.formatting import one_line

_DAMAGED = "It is damaged ({}). Tuffy sets it aside and recovers what it can when it meets the damage."


def health_of(path: Path) -> Health:
    health = Health(str(path))
    try:
        health = health._replace(
            size=opening.size_of(path) + opening.size_of(opening.beside(path, "-wal")),
            backups=tuple(map(str, opening.copies(path, "backup"))),
            set_aside=tuple(map(str, opening.copies(path, "damaged"))),
        )
        if not health.size:
            return health
        with closing(opening.connect_read_only(path)) as db:
            health = health._replace(format=db.execute("PRAGMA user_version").fetchone()[0])
            if opening.format_of(db, path):
                sessions, messages = db.execute("SELECT count(*), total(messages) FROM sessions").fetchone()
                health = health._replace(sessions=sessions, messages=int(messages))
            (verdict,) = db.execute("PRAGMA quick_check(1)").fetchone()
        return health if verdict == "ok" else health._replace(problem=_DAMAGED.format(one_line(verdict)))
    except UnicodeDecodeError:
        return health._replace(problem=_DAMAGED.format("its list of tables is garbled"))
    except (sqlite3.Error, OSError, StoreError) as error:
        reason = one_line(str(error), 400)
        return health._replace(problem=_DAMAGED.format(reason) if opening.is_damage(error) else reason)
