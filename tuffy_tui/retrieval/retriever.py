"""Hybrid search: a row's score is its cosine similarity to the query, plus a share of its BM25 score."""

from collections.abc import Sequence
from sqlite3 import Connection
from typing import NamedTuple

from tuffy_tui.retrieval.keywords import Depth, KeywordQuery
from tuffy_tui.retrieval.tables import Tables
from tuffy_tui.retrieval.vectors import Vectors

# About the cosine of a row that has all of the query's words. It stands in while a row has no vector.
_COSINE_OF_ALL_WORDS = 0.7
_USUAL_DEPTH = Depth()


class Weights(NamedTuple):
    """`words` is BM25's share of the score. A row with more than `usual_terms` loses by `length_discount`, 0 to 1."""

    words: float
    usual_terms: int
    length_discount: float


class Match(NamedTuple):
    """A row that matches. `meaning` is `None` if the row or the query has no vector."""

    number: int
    score: float
    words: float
    meaning: float | None


class Retriever:
    """Searches one set of tables. It blocks, and keeps an index of the vectors in memory."""

    def __init__(self, tables: Tables, weights: Weights, depth: Depth = _USUAL_DEPTH) -> None:
        self.vectors = Vectors(tables)
        self._tables, self._weights, self._depth = tables, weights, depth

    def search(
        self, db: Connection, terms: Sequence[str], vector: bytes | None, scopes: Sequence[str] = ("",)
    ) -> list[Match]:
        """The rows of `scopes` that match a query's terms or its vector, best first, and of equal ones the newest."""
        weights, query = self._weights, KeywordQuery(db, self._tables, terms, scopes, self._depth)
        cosines = self.vectors.cosines(db, vector, scopes, query.shortlist) if vector else {}
        rows = query.shortlist | cosines.keys()
        by_words = query.scores(rows, weights.usual_terms, weights.length_discount)
        matches = []
        for row in rows:
            words, meaning = by_words.get(row, 0.0), cosines.get(row)
            cosine = _COSINE_OF_ALL_WORDS * min(words, 1) if meaning is None else meaning
            matches.append(Match(row, cosine + weights.words * words, words, meaning))
        return sorted(matches, key=lambda match: (-match.score, -match.number))
