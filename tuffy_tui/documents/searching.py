"""Searching the index of one set of documents. Everything here blocks."""

import sqlite3
import threading
from typing import NamedTuple

from tuffy_tui.core.passages import Passage
from tuffy_tui.documents import index
from tuffy_tui.documents.index import Row
from tuffy_tui.documents.sets import DocumentSet
from tuffy_tui.retrieval.retriever import Match, Retriever, Weights
from tuffy_tui.text.terms import terms_in, with_word_starts

_WEIGHTS = Weights(words=0.75, usual_terms=110, length_discount=0.75)
_ROWS_AROUND = 3
_LEAST_SCORE, _CLEAR_SCORE = 0.3, 0.85
_LEAST_WORDS, _CLEAR_WORDS = 0.12, 0.8


class Query(NamedTuple):
    """A text with its `vector` by `model`. Unless it `is_understood`, any text in its language has a high cosine."""

    text: str
    model: str = ""
    vector: bytes | None = None
    is_understood: bool = False


class Hit(NamedTuple):
    """A passage that was found. Unless it `has_meaning`, a cosine that can be trusted, words alone judge it."""

    documents: DocumentSet
    row: Row
    match: Match
    has_meaning: bool

    @property
    def is_a_match(self) -> bool:
        return self.match.score >= _LEAST_SCORE if self.has_meaning else self.match.words >= _LEAST_WORDS

    @property
    def is_worth_listing(self) -> bool:
        """Whether to show it to someone who searches: a match, or any passage with one of their words."""
        return self.is_a_match or bool(self.match.words)

    @property
    def is_clear(self) -> bool:
        """Whether it is worth sending although nobody has asked for its documents."""
        return self.match.score >= _CLEAR_SCORE if self.has_meaning else self.match.words >= _CLEAR_WORDS

    @property
    def file(self) -> str:
        return self.documents.shown_name(self.row.file)

    @property
    def passage(self) -> Passage:
        return passage_of(self.documents, self.row)


def passage_of(documents: DocumentSet, row: Row) -> Passage:
    text = row.text.strip() if row.heading in ("", row.place) else f"{row.heading}\n{row.text.strip()}"
    return Passage(documents.shown_name(row.file), row.place, text, documents.key, documents.is_a_collection)


class Searcher:
    """Reads one index, and gives nothing from a file that has changed or gone since it was indexed."""

    def __init__(self, documents: DocumentSet) -> None:
        self._documents = documents
        self._retriever = Retriever(index.TABLES, _WEIGHTS)
        self._lock = threading.Lock()  # A search that was cancelled may still be running.

    def search(self, db: sqlite3.Connection, query: Query, most: int) -> list[Hit]:
        db.execute("BEGIN")
        vector = query.vector if index.state(db, "model") == query.model else None
        with self._lock:
            matches = self._retriever.search(db, with_word_starts(terms_in(query.text)), vector)[: 2 * most + 20]
        rows = index.numbered(db, (match.number for match in matches))
        hits = (
            Hit(self._documents, rows[it.number], it, query.is_understood and it.meaning is not None)
            for it in matches
            if it.number in rows
        )
        return [hit for hit in hits if self.is_current(hit.row)][:most]

    def all_rows(self, db: sqlite3.Connection, most: int) -> list[Row]:
        """The passages, or the first `most`, in the order of their files' names."""
        first = "SELECT number FROM passages ORDER BY number LIMIT ?"
        return self._current(index.rows(db, f"passages.number IN ({first})", most))

    def tables(self, db: sqlite3.Connection) -> list[Row]:
        """The first passage of each CSV file and spreadsheet."""
        first = "SELECT (SELECT min(number) FROM passages WHERE file = files.number) FROM files WHERE is_a_table"
        return self._current(index.rows(db, f"passages.number IN ({first})"))

    def around(self, db: sqlite3.Connection, file: str, text: str) -> tuple[list[Row], list[Row]]:
        """The passages before and after the one that ends `text`, in the file that is shown as `file`."""
        for row in index.rows(db, "instr(text, ?)", text.rpartition("\n")[2]):
            if self._documents.shown_name(row.file) == file and row.text.strip() in text and self.is_current(row):
                near = index.numbered(db, range(row.number - _ROWS_AROUND, row.number + _ROWS_AROUND + 1)).values()
                own = [each for each in near if each.file == row.file]
                return own[: own.index(row)], own[own.index(row) + 1 :]
        return [], []

    def is_current(self, row: Row) -> bool:
        return row.signature == index.signature_of(self._documents.path_of(row.file))

    def _current(self, rows: list[Row]) -> list[Row]:
        one_of_each_file = {row.file: row for row in rows}
        current = {file for file, row in one_of_each_file.items() if self.is_current(row)}
        return sorted((row for row in rows if row.file in current), key=lambda row: row.file)
