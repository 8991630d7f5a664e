"""Embedding search. Only each vector's sign bits are held in memory, and the nearest vectors are then read in full."""

import json
from collections.abc import Collection, Sequence
from sqlite3 import Connection
from typing import Any

import numpy as np

from tuffy_tui.retrieval.tables import Tables

_WIDTH, _SHORTLIST, _AT_ONCE = 384, 150, 8192


def _matrix(vectors: Sequence[bytes]) -> Any:
    """The vectors as rows of a matrix. A damaged one becomes zeros, which are near nothing."""
    valid = (each if isinstance(each, bytes) and len(each) == _WIDTH else bytes(_WIDTH) for each in vectors)
    return np.frombuffer(b"".join(valid), np.int8).reshape(-1, _WIDTH)


def _signs(vectors: Sequence[bytes]) -> Any:
    """The packed sign bits: a row for each 64 dimensions, and a column for each vector."""
    return np.ascontiguousarray(np.packbits(_matrix(vectors) > 0, axis=1).view(np.uint64).T)


class Vectors:
    """The in-memory index. A deleted vector stays in it, but is dropped when read in full."""

    def __init__(self, tables: Tables) -> None:
        self._table, self._owner = tables.vectors, tables.owner
        self._last: tuple[Any, ...] = (0,)
        self._scopes: dict[str, tuple[Any, Any]] = {}

    def catch_up(self, db: Connection, most: int = -1) -> bool:
        """Load up to `most` new vectors from the store. Returns True once all are loaded."""
        query = f"SELECT number, {self._owner}, scope, vector FROM {self._table} WHERE number"
        if db.execute(f"{query} = ?", self._last[:1]).fetchone() != self._last:  # Its number may be in use again.
            self._last, self._scopes = (0,), {}
        cursor, count = db.execute(f"{query} > ? ORDER BY number LIMIT ?", (self._last[0], most)), 0
        while rows := cursor.fetchmany(_AT_ONCE):
            by_scope: dict[str, list[Any]] = {}
            for row in rows:
                by_scope.setdefault(row[2], []).append(row)
            for scope, own in by_scope.items():
                numbers, signs = self._scopes.get(scope) or (np.empty(0, np.int64), _signs([]))
                self._scopes[scope] = (
                    np.concatenate([numbers, [row[1] for row in own]]),
                    np.concatenate([signs, _signs([row[3] for row in own])], axis=1),
                )
            self._last, count = rows[-1], count + len(rows)
        return count != most

    def cosines(self, db: Connection, query: bytes, scopes: Sequence[str], also: Collection[int]) -> dict[int, float]:
        """Cosine similarities to the query, by row: for the nearest in each scope, and for `also`."""
        self.catch_up(db)
        wanted, own = set(also), _signs([query])
        for numbers, signs in filter(None, map(self._scopes.get, scopes)):
            distances = np.bitwise_count(signs ^ own).sum(axis=0, dtype=np.int16)
            nearest = np.argpartition(distances, min(_SHORTLIST, len(numbers) - 1))[:_SHORTLIST]
            wanted.update(numbers[nearest].tolist())
        rows = db.execute(
            f"SELECT {self._owner}, vector FROM {self._table} WHERE {self._owner} IN (SELECT value FROM json_each(?))",
            (json.dumps(list(wanted)),),
        ).fetchall()
        matrix = _matrix([query, *(vector for _, vector in rows)]).astype(np.float32)
        matrix /= np.linalg.norm(matrix, axis=1, keepdims=True) + 1e-9
        return dict(zip((number for number, _ in rows), (matrix[1:] * matrix[0]).sum(axis=1).tolist(), strict=True))
