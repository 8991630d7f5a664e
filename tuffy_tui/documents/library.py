"""Indexing, embedding and searching sets of documents, from the event loop."""

import asyncio
import sqlite3
from collections.abc import Callable, Sequence
from contextlib import aclosing, closing, suppress
from dataclasses import dataclass, field
from functools import partial
from typing import TypeVar

from tuffy_tui.core.errors import ChildDiedError
from tuffy_tui.core.events import Emit, Progress
from tuffy_tui.documents import index
from tuffy_tui.documents.index import Row, Summary
from tuffy_tui.documents.searching import Hit, Query, Searcher
from tuffy_tui.documents.sets import DocumentSet, SetRegistry
from tuffy_tui.engine.process import ChildProcess
from tuffy_tui.models.embedding import Embedder

T = TypeVar("T")
OnProgress = Callable[[Progress], object]
_EMBEDDED_AT_ONCE = 8  # A message waits for one step at most.
_LONGEST_QUERY = 1000


@dataclass
class _Update:
    task: asyncio.Task[None] = field(init=False)
    listeners: list[OnProgress] = field(default_factory=list)


class Library:
    """The indexes that a process uses."""

    def __init__(self, registry: SetRegistry, embedder: Embedder) -> None:
        self.registry = registry
        self._embedder = embedder
        self._searchers: dict[DocumentSet, Searcher] = {}
        self._updates: dict[DocumentSet, _Update] = {}
        self._idle_indexer: ChildProcess | None = None
        self._damaged: set[DocumentSet] = set()

    async def update(self, documents: DocumentSet, show: OnProgress = lambda _: None, *, rebuild: bool = False) -> None:
        """Bring an index's words up to date. Callers share one update, which goes on if they are cancelled."""
        if self._is_read_only(documents):
            return
        if rebuild:
            self._damaged.add(documents)
        if not (update := self._updates.get(documents)) or update.task.done():
            update = self._updates[documents] = _Update()
            update.task = asyncio.create_task(self._update(documents, update.listeners))
            update.task.add_done_callback(lambda task: task.cancelled() or task.exception())  # Nobody may be waiting.
        update.listeners.append(show)
        try:
            await asyncio.wait([update.task])
        finally:
            update.listeners.remove(show)
        if not update.task.cancelled():
            update.task.result()

    async def fetch_model(self, documents: DocumentSet, emit: Emit) -> None:
        """Download the recall model if the set needs it, and the settings allow that."""
        if (await self.summary(documents)).without_vectors:
            await self._embedder.ensure(" ".join(row.text for row in await self.rows(documents, 3)), emit)

    async def embed(self, documents: DocumentSet, show: OnProgress) -> None:
        """Give each passage its vector, if the recall model is there. What is done outlasts a cancel."""
        if self._is_read_only(documents) or not (model := await self._embedder.model_id()):
            return
        next_rows = partial(index.to_embed, model=model, most=_EMBEDDED_AT_ONCE)
        if not (rows := await self._use(documents, next_rows, list[Row]())):
            return
        summary = await self.summary(documents)
        done = summary.passages - summary.without_vectors
        while rows:
            show(Progress("embedding", documents.name, min(done, summary.passages), summary.passages))
            texts = {row: text for row in rows if self._embedder.can_read(text := f"{row.heading}\n{row.text}")}
            if len(vectors := await self._embedder.vectors(list(texts.values()), model)) != len(texts):
                return
            embedded = dict.fromkeys(rows, b"") | dict(zip(texts, vectors, strict=True))

            def save(db: sqlite3.Connection, embedded: dict[Row, bytes] = embedded) -> list[Row]:
                index.save_vectors(db, model, list(embedded.items()))
                return next_rows(db)

            done, rows = done + len(rows), await self._use(documents, save, list[Row]())

    async def search(self, sets: Sequence[DocumentSet], text: str, most: int) -> list[Hit]:
        """The best passages of all the sets. A text that several files have comes once."""
        text, model = text[:_LONGEST_QUERY], await self._embedder.model()
        query = Query(text)
        if model and model.can_read(text) and (vectors := await self._embedder.vectors([text], model.repo)):
            query = Query(text, model.repo, vectors[0], model.understands(text))
        hits: list[Hit] = []
        for documents in sets:
            hits += await self._use(
                documents, partial(self._searcher(documents).search, query=query, most=most), list[Hit]()
            )
        distinct: dict[str, Hit] = {}
        for hit in sorted(hits, key=lambda hit: -hit.match.score):
            distinct.setdefault(hit.row.text.strip(), hit)
        return list(distinct.values())[:most]

    async def summary(self, documents: DocumentSet) -> Summary:
        summary = await self._use(documents, index.summary, Summary(is_partial=True))
        return summary._replace(is_missing=await asyncio.to_thread(documents.is_missing))

    async def rows(self, documents: DocumentSet, most: int = -1) -> list[Row]:
        """All passages, or the first `most`."""
        return await self._use(documents, partial(self._searcher(documents).all_rows, most=most), [])

    async def tables(self, documents: DocumentSet) -> list[Row]:
        """The first passage of each CSV file and spreadsheet."""
        return await self._use(documents, self._searcher(documents).tables, [])

    async def around(self, documents: DocumentSet, file: str, text: str) -> tuple[list[Row], list[Row]]:
        """The passages before and after one. There are none if its file has changed."""
        return await self._use(
            documents, partial(self._searcher(documents).around, file=file, text=text), ([], list[Row]())
        )

    async def remove(self, documents: DocumentSet) -> None:
        """Stop indexing a set, and delete its index."""
        if update := self._updates.pop(documents, None):
            update.task.cancel()
            await asyncio.wait([update.task])
        self._searchers.pop(documents, None)
        await asyncio.to_thread(self.registry.remove, documents)

    async def close(self) -> None:
        if tasks := [update.task for update in self._updates.values() if update.task.cancel()]:
            await asyncio.wait(tasks)
        if self._idle_indexer:
            await self._idle_indexer.stop()

    async def _update(self, documents: DocumentSet, listeners: Sequence[OnProgress]) -> None:
        paths, child, self._idle_indexer = self.registry.paths, self._idle_indexer, None
        if not (child and child.is_alive):
            child = await ChildProcess.start(f"{__package__}.indexer", "The indexer", paths.logs / "indexer.log")
        own = [str(each) for each in (paths.settings, *paths)]
        args = {"set": [str(documents.home), *documents[1:]], "own": own, "rebuild": documents in self._damaged}
        self._damaged.discard(documents)
        try:
            async with aclosing(child.stream("update", args)) as messages:
                async for message in messages:
                    for show in listeners if "total" in message else ():
                        show(Progress("indexing", documents.name, message["done"], message["total"]))
            self._idle_indexer, child = child, self._idle_indexer
        finally:
            if child:
                with suppress(ChildDiedError):
                    await child.stop()

    async def _use(self, documents: DocumentSet, work: Callable[[sqlite3.Connection], T], if_missing: T) -> T:
        """Run `work` on an index, in a thread. A damaged index counts as missing, and the next update remakes it."""

        def run() -> T:
            # The connection is new each time, since another window may have removed or rebuilt the index.
            with closing(index.connect(documents, is_read_only=self._is_read_only(documents))) as db:
                return work(db)

        try:
            return await asyncio.to_thread(run)
        except sqlite3.Error as error:
            if getattr(error, "sqlite_errorcode", 0) & 0xFF in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
                self._damaged.add(documents)
            return if_missing

    def _searcher(self, documents: DocumentSet) -> Searcher:
        if documents not in self._searchers:
            self._searchers[documents] = Searcher(documents)
        return self._searchers[documents]

    def _is_read_only(self, documents: DocumentSet) -> bool:
        return self.registry.is_incognito and documents.is_a_collection
