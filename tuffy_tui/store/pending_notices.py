"""What the user is yet to be told. It is kept in the store, since the process that found it may have no screen."""

import json
from contextlib import suppress
from sqlite3 import Connection

from tuffy_tui.core.events import Notice

_KEY = "remarks"


def waiting(db: Connection) -> list[Notice]:
    for (value,) in db.execute("SELECT value FROM state WHERE key = ?", (_KEY,)).fetchall():
        with suppress(ValueError, TypeError):
            return [Notice(*fields) for fields in json.loads(value)]
    return []


def add(db: Connection, notice: Notice) -> None:
    value = json.dumps([(each.text, each.remedy, each.level) for each in (*waiting(db), notice)])
    db.execute("INSERT OR REPLACE INTO state VALUES (?, ?)", (_KEY, value))


def take(db: Connection) -> list[Notice]:
    notices = waiting(db)
    db.execute("DELETE FROM state WHERE key = ?", (_KEY,))
    return notices
