"""Searching memory from the event loop, with embeddings if the recall model is there, and keeping those up to date."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from sqlite3 import Connection
from typing import TYPE_CHECKING, TypeVar

from tuffy_tui.core.errors import StoreError
from tuffy_tui.core.memories import Memory
from tuffy_tui.memory import ranking
from tuffy_tui.memory.lasting_facts import LastingFacts
from tuffy_tui.memory.ranking import Found
from tuffy_tui.models.embedding import Embedder
from tuffy_tui.models.embedding_models import RecallModel
from tuffy_tui.store import memories, memory_vectors
from tuffy_tui.store.store import RunOnStore
from tuffy_tui.text.terms import terms_in

if TYPE_CHECKING:
    from tuffy_tui.retrieval.retriever import Retriever

T = TypeVar("T")
_LONGEST_QUERY = 1000
_EMBEDDED_AT_ONCE, _LOADED_AT_ONCE = 4, 5000  # A message waits for one step at most.
_SECONDS_TO_CATCH_UP = 2.0


class MemorySearch:
    def __init__(self, store: RunOnStore, embedder: Embedder) -> None:
        self._store = store
        self._embedder = embedder
        self._retriever: Retriever | None = None
        self._lasting = LastingFacts()
        self._caught_up: RecallModel | None = None

    async def has_something(self, query: str, folder: str, *, is_asked: bool, except_chat: str = "") -> bool:
        """Whether there is any memory that a search for `query` would look at."""
        scopes = ranking.scopes_for(query[:_LONGEST_QUERY], folder, is_asked=is_asked)
        return await self._read(lambda db: memories.has_any(db, scopes, except_chat))

    async def recall(self, query: str, folder: str, *, is_asked: bool, except_chat: str = "") -> list[Memory]:
        query = query[:_LONGEST_QUERY]
        found, model = await self.search(query, folder, is_asked=is_asked, except_chat=except_chat)
        return ranking.above_threshold(found, query, ranking.THRESHOLDS[model], is_asked=is_asked)

    async def search(
        self, query: str, folder: str, *, is_asked: bool, except_chat: str = ""
    ) -> tuple[list[Found], RecallModel | None]:
        """The scored matches, and the model that had a part in the scores, if one did."""
        if not await self.has_something(query, folder, is_asked=is_asked, except_chat=except_chat):
            return [], None
        model, retriever = await self._embedder.model(), await self._loaded()
        embedded = await self._embedder.vectors([query], model.repo) if model and model.understands(query) else []
        if embedded and self._caught_up != model:
            await self._catch_up()
            self._caught_up = model

        def find(db: Connection) -> tuple[list[Found], RecallModel | None]:
            vector = embedded[0] if model and embedded and memory_vectors.model_of(db) == model.repo else None
            scopes = ranking.scopes_for(query, folder, is_asked=is_asked)
            matches = retriever.search(db, terms_in(query), vector, scopes)
            return ranking.ranked(db, matches, query, folder, except_chat), model if vector else None

        return await self._read(find)

    async def lasting_facts(self, folder: str) -> list[Memory]:
        return await self._read(lambda db: self._lasting.read(db, folder))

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
        has_memories = await self._read(lambda db: bool(db.execute("SELECT 1 FROM memories LIMIT 1").fetchall()))
        if not has_memories:
            return
        vectors = (await self._loaded()).vectors
        if await self._embedder.vectors(["warm"]):
            while not await self._read(lambda db: vectors.catch_up(db, _LOADED_AT_ONCE)):
                pass

    async def embed_some(self) -> bool:
        """Embed a few memories. Returns False if none are left, or there is no model."""
        if not (model := await self._embedder.model()):
            return False
        due = await self._read(lambda db: memory_vectors.due(db, model.repo, _EMBEDDED_AT_ONCE))
        if not (vectors := await self._embedder.vectors([text for _, text in due], model.repo)):
            return False
        rows = [
            (number, text, vector if model.can_read(text) else None)
            for (number, text), vector in zip(due, vectors, strict=True)
        ]
        await self._store(lambda store: store.write(lambda db: memory_vectors.save(db, model.repo, rows)))
        return True

    async def _catch_up(self) -> None:
        """Embed what is due, for a moment. The model may have just come, and a script has no pauses to do it in."""
        deadline = time.monotonic() + _SECONDS_TO_CATCH_UP
        with suppress(StoreError):  # A store that cannot be written can still be searched.
            while time.monotonic() < deadline and await self.embed_some():
                pass

    def _read(self, work: Callable[[Connection], T]) -> Awaitable[T]:
        return self._store(lambda store: store.read(work))

    async def _loaded(self) -> "Retriever":
        if not self._retriever:
            made = await asyncio.to_thread(ranking.new_retriever)
            self._retriever = self._retriever or made
        return self._retriever
