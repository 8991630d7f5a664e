"""The chat store: sessions as append-only trees of entries. Every method blocks; call them all from one thread."""

from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Literal, Protocol, TypeVar

from tuffy_tui.core.entries import Entry
from tuffy_tui.core.errors import StoreError
from tuffy_tui.core.events import Notice
from tuffy_tui.core.session_info import SessionInfo
from tuffy_tui.store import catalog, drafts, pictures, reading, state, writing
from tuffy_tui.store.database import Database
from tuffy_tui.store.records import Draft, Health, Hit, SavedSession, SessionGoneError

__all__ = ["Draft", "SavedSession", "SessionGoneError", "Store"]
T = TypeVar("T")


class Store(Database):
    @property
    def pictures(self) -> "Pictures":
        return Pictures(self)

    def append(self, info: SessionInfo, entries: Sequence[Entry], leaf: str | None = None) -> SessionInfo:
        """Add a chain of entries, make its end the leaf, and return the session that now holds it.

        `leaf` is where the caller last saw the leaf, if that is not at the chain's parent. If another window has
        moved it, the chain goes into a new session with a copy of its ancestors, so that both keep their work.
        Raises `SessionGoneError` if those are no longer there.
        """
        return self.write(lambda db: writing.append(db, info, entries, leaf), durable=True)

    def add_tree(self, info: SessionInfo, entries: Sequence[Entry], leaf: str | None) -> int:
        """Add the `entries` (parents first) that the session lacks, and return how many there were.

        The leaf moves to `leaf` only if some were added, and the session's last message is part of this tree.
        """
        return self.write(lambda db: writing.add_tree(db, info, entries, leaf))

    def save_pending(self, session: str, reply: Entry) -> None:
        """Save a reply that is still streaming. Once an entry with its id is appended, this does nothing."""
        self.write(lambda db: writing.save_pending(db, session, reply))

    def load(self, session: str) -> SavedSession:
        """Read a session by its id, or by a unique prefix of it."""
        self._seal_abandoned()
        return self.read(lambda db: reading.load(db, session))

    def info(self, session: str) -> SessionInfo:
        """A session's title and other details, by its id or a unique prefix of it."""
        return self.read(lambda db: catalog.find(db, session))

    def peek(self, session: str, around: str | None = None, count: int = 6) -> list[Entry]:
        """The prompts and replies with text around an entry, or else at the leaf, oldest first."""
        return self.read(lambda db: reading.peek(db, session, around, count))

    def sessions(
        self,
        limit: int = -1,
        *,
        folder: str | None = None,
        archived: bool | None = None,
        scripted: bool | None = None,
        pinned_first: bool = False,
        offset: int = 0,
    ) -> list[SessionInfo]:
        """The sessions, latest first."""
        self._seal_abandoned()
        return self.read(lambda db: catalog.listed(db, limit, offset, folder, archived, scripted, pinned_first))

    def latest(self, folder: str) -> str | None:
        """The id of the folder's latest session that is not archived."""
        return next((info.id for info in self.sessions(1, folder=folder, archived=False)), None)

    def search(
        self,
        query: str,
        *,
        folder: str | None = None,
        archived: bool | None = None,
        scripted: bool | None = None,
        limit: int = 50,
    ) -> list[Hit]:
        """A hit for each session in which the title, or one message, holds every term. Titles come first."""
        from tuffy_tui.store.search import search

        self._seal_abandoned()
        return self.read(lambda db: search(db, query, folder, archived, scripted, limit))

    def rename(self, session: str, title: str, *, by: Literal["user", "model"]) -> bool:
        """Set the title. False if the session is gone, or if a model's title would replace the user's."""
        return self.write(lambda db: catalog.rename(db, session, title, by))

    def set_pinned(self, session: str, is_pinned: bool) -> None:
        """Pin or unpin a session. A script's then becomes an ordinary one, so that the lists show it."""
        self._change("UPDATE sessions SET is_pinned = ?, is_scripted = 0 WHERE id = ?", is_pinned, session)

    def set_archived(self, session: str, is_archived: bool) -> None:
        self._change("UPDATE sessions SET is_archived = ? WHERE id = ?", is_archived, session)

    def delete(self, session: str) -> bool:
        """Delete a session from this file only; see `deleting.delete_session`. False if a reader holds old pages."""
        return self.erase(lambda db: writing.delete(db, session))[1]

    def take_notices(self) -> list[Notice]:
        """Remove and return the notices about the store that no window has shown yet. It never fails."""
        with suppress(StoreError):
            if self.read(state.notices):
                return self.write(state.take_notices)
        return []

    def health(self) -> Health:
        """Check the store, without creating, migrating or repairing it."""
        from tuffy_tui.store.health import health_of

        return health_of(self.path)

    def recent_prompts(self, limit: int) -> list[str]:
        """What the user last sent in any session but a script's, oldest first."""
        return self.read(lambda db: reading.recent_prompts(db, limit))

    def drafts(self, place: str) -> list[Draft]:
        return self.read(lambda db: drafts.read(db, place))

    def replace_drafts(self, old: Sequence[Draft], new: Sequence[Draft]) -> None:
        """Delete the `old` drafts and add the `new`. An attachment that both have is not written again."""
        self.write(lambda db: drafts.replace(db, old, new))

    def state(self, key: str) -> str:
        """A small value that belongs to no session, such as the last model used. Empty if it is not set."""
        return self.read(lambda db: state.get(db, key))

    def set_state(self, key: str, value: str) -> None:
        self.write(lambda db: state.put(db, key, value))

    def names(self, key: str) -> list[str]:
        """A state value that is a list of strings."""
        return self.read(lambda db: state.names(db, key))

    def change_names(self, key: str, change: Callable[[list[str]], Iterable[str]]) -> None:
        self.write(lambda db: state.change_names(db, key, change))

    def _change(self, statement: str, *values: str | bool) -> None:
        self.write(lambda db: db.execute(statement, values).rowcount)

    def _seal_abandoned(self) -> None:
        if self.read(writing.abandoned):
            with suppress(StoreError):  # A store that cannot be written can still be read.
                self.write(writing.seal_abandoned, durable=True)


class Pictures:
    """`Store.pictures`: gets and puts base64 data by digest."""

    def __init__(self, file: Database) -> None:
        self._file = file

    def get(self, digests: Iterable[str]) -> dict[str, str]:
        wanted = list(digests)
        return self._file.read(lambda db: pictures.get(db, wanted)) if wanted else {}

    def put(self, by_digest: Mapping[str, str]) -> None:
        if by_digest:
            self._file.write(lambda db: pictures.put(db, by_digest))

    def sweep(self, *, own_too: bool) -> None:
        if found := self._file.read(lambda db: pictures.leftovers(db, own_too=own_too)):
            self._file.write(lambda db: pictures.delete_if_unused(db, found))


class RunOnStore(Protocol):
    """Runs a function on the store's own thread."""

    def __call__(self, work: Callable[[Store], T]) -> Awaitable[T]: ...
