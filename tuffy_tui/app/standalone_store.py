"""Saved chats and memories for a program that opens no chat, such as `tuffy sessions`. Everything here blocks."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from tuffy_tui.core.errors import UsageError
from tuffy_tui.core.events import Notice
from tuffy_tui.core.memories import Memory
from tuffy_tui.core.paths import Paths
from tuffy_tui.memory import facts
from tuffy_tui.memory.erasing import erase
from tuffy_tui.store import memories
from tuffy_tui.store.deleting import delete_session
from tuffy_tui.store.store import SavedSession, Store
from tuffy_tui.store.transfer.report import Report
from tuffy_tui.text.formatting import counted

if TYPE_CHECKING:
    from tuffy_tui.memory.search import MemorySearch

__all__ = ["Report", "SavedChats", "SavedMemories", "opened"]
R = TypeVar("R")
T = TypeVar("T", "SavedChats", "SavedMemories")


class SavedChats:
    def __init__(self, store: Store, paths: Paths) -> None:
        self._store, self._paths = store, paths
        self.recent, self.search, self.info = store.sessions, store.search, store.info

    def delete(self, session: str) -> Sequence[Notice]:
        """Delete a chat. Returns a notice for each copy that could not be removed."""
        return delete_session(self._store, self._paths, session)[1]

    def export(self, session: str | None, warn: Callable[[str], None], *, as_json: bool) -> Iterable[str]:
        """The text of one chat, or of all, in pieces."""
        from tuffy_tui.store.transfer import exporting, native

        store = self._store

        def load(id: str) -> SavedSession:
            if (saved := store.load(id)).skipped:
                warn(f"{counted(saved.skipped, 'damaged record')} of {saved.info.id} could not be read.")
            return saved

        def load_all() -> Iterator[SavedSession]:
            for info in reversed(store.sessions()):
                with suppress(UsageError):  # Another window has just deleted it.
                    yield load(info.id)

        format: exporting.Format = "json" if as_json else "markdown"
        key = native.sealing_key(store) if as_json else ""
        if not session:
            return exporting.several(load_all(), format, key, store.pictures.get)
        saved = load(session)
        return exporting.one(saved, format, key, store.pictures.get(exporting.pictures_of(saved)) if as_json else {})

    def import_file(self, path: Path, report: Report, *, is_own: bool) -> Iterator[object]:
        """Add a file's chats. It yields after each, with `report` up to date."""
        from tuffy_tui.store.transfer.importing import import_chats

        return import_chats(self._store, path, report, is_own=is_own)


class SavedMemories:
    def __init__(self, store: Store, paths: Paths) -> None:
        self._store, self._paths = store, paths

    def look_up(self, query: str, folder: str, *, facts: bool | None, is_here: bool, limit: int) -> list[Memory]:
        return self._with_search(
            lambda search: search.look_up(query, folder, facts=facts, is_here=is_here, limit=limit)
        )

    def find(self, id: str) -> Memory:
        """The memory with this id, or with an id that starts so."""
        return self._store.read(lambda db: memories.find(db, id))

    def counts(self) -> tuple[int, int]:
        """The number of facts and of episodes."""
        return self._store.read(memories.counts)

    def add(self, fact: Memory) -> facts.Saved:
        saved = self._store.write(lambda db: facts.save(db, fact))
        self._with_search(lambda search: search.embed_some())
        return saved

    def edit(self, id: str, text: str) -> Memory:
        fact = self._store.write(lambda db: facts.edit(db, id, text))
        self._with_search(lambda search: search.embed_some())
        return fact

    def erase(self, ids: Sequence[str] | None) -> Notice:
        """Delete these memories, or with `None` all of them."""
        return erase(self._store, self._paths, ids)[1]

    def _with_search(self, work: Callable[["MemorySearch"], Awaitable[R]]) -> R:
        from tuffy_tui.memory.search import MemorySearch
        from tuffy_tui.models.embedding import Embedder

        async def on_store(work: Callable[[Store], Any]) -> Any:
            return work(self._store)

        async def run() -> R:
            embedder = Embedder(self._paths)
            try:
                return await work(MemorySearch(on_store, embedder))
            finally:
                await embedder.close()

        return asyncio.run(run())


@contextmanager
def opened(kind: type[T], paths: Paths, on_notice: Callable[[Notice], None] | None = None) -> Iterator[T]:
    """Open the store. Afterwards, even after an error, `on_notice` gets the notices of any repair or migration."""
    with closing(Store(paths.store)) as store:
        try:
            yield kind(store, paths)
        finally:
            if on_notice:
                for notice in store.take_notices():
                    on_notice(notice)
