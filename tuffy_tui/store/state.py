"""The `state` table: small values that belong to no session, and the notices that no window has shown yet.

Notices wait here because the process that raises one may have no screen.
"""

import json
from collections.abc import Callable, Iterable
from contextlib import suppress
from sqlite3 import Connection

from tuffy_tui.core.events import Notice

_NOTICES = "remarks"


def get(db: Connection, key: str) -> str:
    row = db.execute("SELECT value FROM state WHERE key = ?", (key,)).fetchone()
    return row[0] if row else ""


def put(db: Connection, key: str, value: str) -> None:
    db.execute("INSERT OR REPLACE INTO state VALUES (?, ?)", (key, value))


def names(db: Connection, key: str) -> list[str]:
    with suppress(ValueError, TypeError):
        return [each for each in json.loads(get(db, key)) if isinstance(each, str)]
    return []


def change_names(db: Connection, key: str, change: Callable[[list[str]], Iterable[str]]) -> None:
    put(db, key, json.dumps(list(dict.fromkeys(change(names(db, key))))))


def notices(db: Connection) -> list[Notice]:
    with suppress(ValueError, TypeError):
        return [Notice(*fields) for fields in json.loads(get(db, _NOTICES))]
    return []


def add_notice(db: Connection, notice: Notice) -> None:
    put(db, _NOTICES, json.dumps([(each.text, each.remedy, each.level) for each in (*notices(db), notice)]))


def take_notices(db: Connection) -> list[Notice]:
    waiting = notices(db)
    db.execute("DELETE FROM state WHERE key = ?", (_NOTICES,))
    return waiting
