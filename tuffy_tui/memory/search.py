"""Searching memory from the event loop, with embeddings if the recall model is there, and keeping those up to date."""

import asyncio
from collections.abc import Awaitable, Callable
from importlib import import_module
from sqlite3 import Connection
from typing import TYPE_CHECKING, Any

from tuffy_tui.core.memories import Memory
from tuffy_tui.memory import ranking
from tuffy_tui.memory.ranking import Found
from tuffy_tui.models.embedding import Embedder, can_read
from tuffy_tui.retrieval.tables import Tables
from tuffy_tui.store import memories
from tuffy_tui.store.memories import scope_of
from tuffy_tui.store.store import RunOnStore

if TYPE_CHECKING:
    from tuffy_tui.retrieval.vectors import Vectors

_TABLES = Tables("memories", memories.INDEX, "memory_vectors", "memory")
_LONGEST_QUERY = 1000
_EMBEDDED_AT_ONCE, _LOADED_AT_ONCE = 4, 5000  # A message waits for one step at most.


class MemorySearch:
    def __init__(self, store: RunOnStore, embedder: Embedder) -> None:
        self._store = store
        self._embedder = embedder
        self._vectors: Vectors | None = None
        self._is_warm = False

    async def recall(self, query: str, folder: str, *, is_asked: bool, except_chat: str = "") -> list[Memory]:
        query = query[:_LONGEST_QUERY]
        found, is_fused = await self.search(query, folder, except_chat=except_chat)
        return ranking.above_threshold(found, query, ranking.FUSED if is_fused else ranking.BY_WORDS, is_asked=is_asked)

    async def search(self, query: str, folder: str, *, except_chat: str = "") -> tuple[list[Found], bool]:
        """Return the scored matches, and whether embeddings had a part in the scores."""
        embedded = await self._embedder.vectors([query]) if can_read(query) and await self._has_vectors() else []
        meaning = (await self._loaded(), embedded[0]) if embedded else None
        found = await self._read(lambda db: ranking.search(db, query, folder, meaning, except_chat=except_chat))
        return found, bool(meaning)

    async def look_up(self, query: str, folder: str, *, facts: bool | None, is_here: bool, limit: int) -> list[Memory]:
        """The user's search: keyword matches, in any folder unless `is_here`, and then what recall would find."""
        scope = folder if is_here else None
        found = await self._read(lambda db: memories.listed(db, query, facts=facts, folder=scope, limit=limit))
        if query and len(found) != limit:
            near = await self.recall(query, folder, is_asked=True)
            found += (each for each in near if facts in (None, each.kind == "fact"))
        return list({each.id: each for each in found}.values())[: limit if limit > 0 else None]

    async def warm_up(self) -> None:
        """Load the recall model and the vectors, so that the first search need not wait for them."""
        if self._is_warm or (await self._has_vectors() and await self._embedder.vectors(["warm"])):
            self._is_warm = True
            vectors = await self._loaded()
            while not await self._read(lambda db: vectors.catch_up(db, _LOADED_AT_ONCE)):
                pass

    async def embed_some(self) -> bool:
        """Embed a few memories, the newest first. Returns False if none are left, or there is no model."""
        query = (
            f"SELECT number, text FROM memories WHERE is_embedded = 0 ORDER BY number DESC LIMIT {_EMBEDDED_AT_ONCE}"
        )
        rows = await self._read(lambda db: db.execute(query).fetchall())
        if not (vectors := await self._embedder.vectors([text for _, text in rows])):
            return False

        def save(db: Connection) -> None:
            for (number, text), vector in zip(rows, vectors, strict=True):
                done = "UPDATE memories SET is_embedded = 1 WHERE number = ? AND text = ? RETURNING kind, folder"
                for kind, folder in db.execute(done, (number, text)).fetchall():
                    row = (number, scope_of(kind == "fact", folder), vector)
                    if can_read(text):
                        db.execute("INSERT OR IGNORE INTO memory_vectors VALUES (NULL, ?, ?, ?)", row)

        await self._store(lambda store: store.write(save))
        return True

    def _read(self, work: Callable[[Connection], Any]) -> Awaitable[Any]:
        return self._store(lambda store: store.read(work))

    async def _has_vectors(self) -> bool:
        return bool(await self._read(lambda db: db.execute("SELECT 1 FROM memory_vectors LIMIT 1").fetchall()))

    async def _loaded(self) -> "Vectors":
        if not self._vectors:  # Imported late, since it loads numpy.
            module = await asyncio.to_thread(import_module, "tuffy_tui.retrieval.vectors")
            self._vectors = self._vectors or module.Vectors(_TABLES)
        assert self._vectors
        return self._vectors
