"""The bytes of pictures, each kept once, for as long as a session or a draft names it.

They are base64 text, since that is what requests carry and what salvage can read.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from sqlite3 import Connection
from typing import Protocol, TypeVar

from tuffy_tui.core.entries import Body
from tuffy_tui.core.pictures import digest_of, images_in, lasting_images, media_type_of
from tuffy_tui.store import codec, owners

T = TypeVar("T")
_IS_UNNAMED = (
    "NOT EXISTS (SELECT 1 FROM picture_uses WHERE digest = pictures.digest)"
    " AND NOT EXISTS (SELECT 1 FROM drafts WHERE instr(text, pictures.digest))"
)


def put(db: Connection, pictures: Mapping[str, str]) -> None:
    query = "INSERT INTO pictures VALUES (?, ?, ?) ON CONFLICT DO UPDATE SET owner = ?2 WHERE owner != ?2"
    db.executemany(query, [(digest, owners.this_process(), data) for digest, data in pictures.items()])


def get(db: Connection, digests: Iterable[str]) -> dict[str, str]:
    """Those that are there, and undamaged."""
    rows = (
        row for digest in digests for row in db.execute("SELECT digest, data FROM pictures WHERE digest = ?", (digest,))
    )
    return {digest: data for digest, data in rows if is_sound(digest, data)}


def is_sound(digest: object, data: object) -> bool:
    return isinstance(data, str) and bool(media_type_of(data)) and digest_of(data) == digest


def note_uses(db: Connection, session: str, bodies: Iterable[Body | None]) -> None:
    """For entries that have just been added. A tool's result brings its bytes along."""
    if images := lasting_images(bodies):
        put(db, {digest: image.data for digest, image in images.items() if image.data})
        db.executemany("INSERT OR IGNORE INTO picture_uses VALUES (?, ?)", [(session, digest) for digest in images])


def release(db: Connection, session: str) -> None:
    """Delete those that only this session and its draft had. A backup from before there were pictures has none."""
    if db.execute("SELECT 1 FROM sqlite_master WHERE name = 'pictures'").fetchall():
        used = db.execute("DELETE FROM picture_uses WHERE session = ? RETURNING digest", (session,)).fetchall()
        for (draft,) in db.execute("DELETE FROM drafts WHERE place = ? RETURNING text", (session,)).fetchall():
            used += [(image.digest,) for image in images_in(draft)]
        _delete_if_unnamed(db, used)


def leftovers(db: Connection, *, own_too: bool) -> list[tuple[str]]:
    """Pictures that were attached and then taken off again."""
    rows = db.execute(f"SELECT digest, owner FROM pictures WHERE {_IS_UNNAMED}").fetchall()
    return [
        (digest,)
        for digest, owner in rows
        if (own_too and owner == owners.this_process()) or not owners.is_alive(owner)
    ]


def salvage(db: Connection, values: Sequence[object]) -> bool:
    """Keep a record of a damaged store, if it is a picture."""
    if is_a_picture := len(values) == 3 and is_sound(values[0], values[2]):
        db.execute("INSERT OR IGNORE INTO pictures VALUES (?, '', ?)", (values[0], values[2]))
    return is_a_picture


def note_stored_uses(db: Connection) -> None:
    for session, kind, data in db.execute(
        "SELECT session, kind, body FROM entries WHERE instr(body, 'image')"
    ).fetchall():
        note_uses(db, session, [codec.decode(kind, data)])


def _delete_if_unnamed(db: Connection, digests: Iterable[tuple[str]]) -> None:
    db.executemany(f"DELETE FROM pictures WHERE digest = ? AND {_IS_UNNAMED}", digests)


class _Transactions(Protocol):
    def read(self, work: Callable[[Connection], T]) -> T: ...
    def write(self, work: Callable[[Connection], T]) -> T: ...


class Pictures:
    """As `Store.pictures`. Both ways, they are base64 by digest."""

    def __init__(self, file: _Transactions) -> None:
        self._file = file

    def get(self, digests: Iterable[str]) -> dict[str, str]:
        wanted = list(digests)
        return self._file.read(lambda db: get(db, wanted)) if wanted else {}

    def put(self, pictures: Mapping[str, str]) -> None:
        if pictures:
            self._file.write(lambda db: put(db, pictures))

    def sweep(self, *, own_too: bool) -> None:
        if found := self._file.read(lambda db: leftovers(db, own_too=own_too)):
            self._file.write(lambda db: _delete_if_unnamed(db, found))
