"""Scoring rows by a query's words, with BM25."""

import json
import math
from collections import Counter
from collections.abc import Collection, Sequence
from sqlite3 import Connection
from typing import Any, NamedTuple

import numpy as np

from tuffy_tui.retrieval.tables import Tables

_FEWEST_ROWS = 100  # In a small table every word is rare, and its rarity says little.
_SATURATION = 1.2  # BM25's k1.
_WEIGHT_IF_ABSENT = 1 / 3  # A word that is nowhere may be a synonym of one that is there.


class Depth(NamedTuple):
    """How much a query reads: its longest `terms`, and in each scope the newest `rows` of each, for a `shortlist`."""

    terms: int = 40
    rows: int = 8000
    shortlist: int = 200


class KeywordQuery:
    """One query's terms, weighted by their rarity. `shortlist` has the rows of each scope that have most of them.

    Only the newest rows are read for a common term, so the time does not grow with the table. Older ones are found by
    a rarer term, or by having all of them.
    """

    def __init__(
        self, db: Connection, tables: Tables, terms: Sequence[str], scopes: Sequence[str], depth: Depth
    ) -> None:
        self._db, self._tables = db, tables
        self._weights: dict[str, float] = {}
        self._whole = 0.0
        self.shortlist: set[int] = set()
        first, last = db.execute(
            f"SELECT (SELECT min(number) FROM {tables.rows}), (SELECT max(number) FROM {tables.rows})"
        ).fetchone()
        if last is None:
            return
        total = last - first + 1
        found: dict[str, list[tuple[Any, float]]] = {scope: [] for scope in scopes}
        for term in sorted(dict.fromkeys(terms), key=len, reverse=True)[: depth.terms]:
            rows = {scope: self._rows_with([term], scope, depth.rows) for scope in scopes}
            count = sum(_estimated_count(each, depth.rows, total, last) for each in rows.values())
            weight = math.log(1 + max(total, _FEWEST_ROWS) / max(count, 1))
            self._whole += weight if count else weight * _WEIGHT_IF_ABSENT
            if count:
                self._weights[term] = weight
                for scope, own in rows.items():
                    found[scope].append((own, weight))
        for scope, lists in found.items() if self._weights else ():
            with_all = self._rows_with(self._weights, scope, depth.shortlist)
            self.shortlist.update(_heaviest(lists, depth.shortlist), with_all.tolist())

    def scores(self, rows: Collection[int], usual_terms: int, length_discount: float) -> dict[int, float]:
        """BM25, scaled so that a row of the usual length with each term once scores 1. The discount is BM25's b."""
        query = f"SELECT number, words FROM {self._tables.rows} WHERE number IN (SELECT value FROM json_each(?))"
        scores = {}
        for number, words in self._db.execute(query, (json.dumps(list(rows)),)) if self._weights else ():
            terms = words.split()
            damping = _SATURATION * (1 - length_discount + length_discount * len(terms) / usual_terms)
            counts = Counter(filter(self._weights.__contains__, terms))
            weight = sum(self._weights[term] * count / (count + damping) for term, count in counts.items())
            scores[number] = weight * (_SATURATION + 1) / self._whole
        return scores

    def _rows_with(self, terms: Collection[str], scope: str, most: int) -> Any:
        """The newest rows that have all the terms. They cross as one string, which is far faster than row by row."""
        index, wanted = self._tables.index, " AND ".join(f'"{term}"' for term in (*terms, scope) if term)
        newest = f"SELECT rowid AS number FROM {index} WHERE {index} MATCH ? ORDER BY rowid DESC LIMIT {most}"
        (numbers,) = self._db.execute(f"SELECT group_concat(number) FROM ({newest})", (wanted,)).fetchone()
        return np.fromstring(numbers or "", np.int64, sep=",")


def _estimated_count(rows: Any, most: int, total: int, last: int) -> float:
    """How many rows have a term, given the newest ones that do, up to `most`."""
    return float(len(rows) if len(rows) < most else len(rows) * total / (last - rows.min() + 1))


def _heaviest(lists: Sequence[tuple[Any, float]], most: int) -> list[int]:
    """The rows whose terms weigh most, given each term's rows and weight. Of equal ones, the newest."""
    rows, places = np.unique(np.concatenate([own for own, _ in lists]), return_inverse=True)
    sums = np.bincount(places, np.concatenate([np.full(len(own), weight) for own, weight in lists]))
    return list(rows[np.argsort(sums, kind="stable")[-most:]].tolist())
