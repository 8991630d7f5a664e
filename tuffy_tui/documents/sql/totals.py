"""Removing the rows that only add up others, and that would make every sum too large."""

import math
import re
import sqlite3
from collections.abc import Sequence

from tuffy_tui.documents.sql.outline import TOTAL_WORD
from tuffy_tui.text.formatting import counted

_LONGEST_LABEL = 60
_HINTS = ("tota", "sum", "somme", "gesamt", "razem", "celkem", "toplam", "того", "сего", "计", "計", "합계")
_MOST_CANDIDATES = 50_000


def remove_subtotals(connection: sqlite3.Connection, table: str, numbers: list[str], others: list[str]) -> list[str]:
    """Delete rows that both look like totals and hold the sum of the rows above. Returns remarks on that."""
    if not (numbers and others):
        return []
    candidates = _candidates(connection, table, others)
    matched = _adding_up(connection, table, numbers, set(candidates)) if candidates else []
    labelled = [row for row, label in candidates.items() if label]
    if len(set(matched).intersection(labelled)) * 2 < len(labelled):  # The word is part of the data.
        matched = [row for row in matched if not candidates[row] or row == max(candidates)]
    connection.executemany(f"DELETE FROM {table} WHERE _rowid_ = ?", ([row] for row in matched))
    remarks = [f"Left out: {counted(len(matched), 'row')} with totals of the rows above."] if matched else []
    removed = set(matched)
    if kept := [label for row, label in candidates.items() if label and row not in removed and _is_just_a_total(label)]:
        remarks.append(f"Kept: {counted(len(kept), 'row')} named {kept[0]!r}. If those are totals, sums count twice.")
    return remarks


def _is_just_a_total(label: str) -> bool:
    return not re.search(r"\w", TOTAL_WORD.sub("", label))


def _candidates(connection: sqlite3.Connection, table: str, others: list[str]) -> dict[int, str]:
    """Rows with a word for "total" and their labels, and the last row if it has only numbers."""
    found: dict[int, str] = {}
    for column in others[:4]:
        hinted = " OR ".join(f"{column} LIKE '%{hint}%'" for hint in _HINTS)
        query = f"SELECT _rowid_, {column} FROM {table} WHERE length({column}) <= ? AND ({hinted}) LIMIT ?"
        rows = connection.execute(query, [_LONGEST_LABEL, _MOST_CANDIDATES])
        found |= {row: label for row, label in rows if TOTAL_WORD.search(label)}
    last = connection.execute(f"SELECT _rowid_, {', '.join(others)} FROM {table} ORDER BY 1 DESC LIMIT 1").fetchone()
    return found | {last[0]: ""} if last and not any(last[1:]) else found


def _adding_up(connection: sqlite3.Connection, table: str, numbers: list[str], candidates: set[int]) -> list[int]:
    """The candidates that hold the sum since the one before them, or since the table's start."""
    numbers = numbers[:20]
    matched, since_last, since_start = [], [0.0] * len(numbers), [0.0] * len(numbers)
    query = f"SELECT _rowid_, {', '.join(numbers)} FROM {table} WHERE _rowid_ <= ? ORDER BY 1"
    for row, *values in connection.execute(query, [max(candidates)]):
        if row in candidates and (_holds(values, since_last) or _holds(values, since_start)):
            matched.append(row)
            since_last = [0.0] * len(numbers)
            continue
        for index, value in enumerate(values):
            if value:
                since_last[index] += value
                since_start[index] += value
    return matched


def _holds(values: Sequence[float | None], sums: Sequence[float]) -> bool:
    """Whether at least half of the values are the sums. Others may be averages or shares."""
    pairs = [(value, total) for value, total in zip(values, sums, strict=True) if value]
    equal = sum(math.isclose(value, total, rel_tol=1e-9, abs_tol=0.011) for value, total in pairs)
    return equal > 0 and equal * 2 >= len(pairs)
