"""Describing a loaded table for a model: its columns, exact figures for them, and its first rows."""

import math
import sqlite3
from collections.abc import Sequence
from typing import NamedTuple

from tuffy_tui.documents.sql.results import number_text, value_text
from tuffy_tui.text.formatting import counted, one_line

_ROOM_FOR_FIGURES, _ROOM_FOR_NAMES, _ROOM_FOR_A_ROW = 2400, 800, 240
_SAMPLE_ROWS, _COMMONEST, _FEW_VALUES, _LONGEST_VALUE = 3, 3, 8, 40


class Field(NamedTuple):
    """A column in the database. `kind` is "number", "date" or "text", and `written` is its header in the file."""

    name: str
    kind: str
    written: str = ""
    unit: str = ""
    remarks: Sequence[str] = ()


def describe(connection: sqlite3.Connection, table: str, rows: int, fields: list[Field], remarks: list[str]) -> str:
    lines = [f"Table {table}: {counted(rows, 'row')}.", *remarks, "Columns:"]
    size = 0
    for index, field in enumerate(fields):
        if size > _ROOM_FOR_FIGURES:
            names = one_line(", ".join(each.name for each in fields[index:]), _ROOM_FOR_NAMES)
            lines.append(f"- and {len(fields) - index:,} more: {names}")
            break
        lines.append(_field_line(connection, table, rows, field))
        size += len(lines[-1])
    if rows:
        sample = connection.execute(f"SELECT * FROM {table} LIMIT {_SAMPLE_ROWS}")
        texts = [
            [field.name for field in fields],
            *([value_text(each, _LONGEST_VALUE) for each in row] for row in sample),
        ]
        lines += ["First rows:", *(one_line(" | ".join(row), _ROOM_FOR_A_ROW) for row in texts)]
    return "\n".join(lines)


def _field_line(connection: sqlite3.Connection, table: str, rows: int, field: Field) -> str:
    name, kind = field.name, {"date": "date as YYYY-MM-DD"}.get(field.kind, field.kind)
    is_renamed = field.written and "_".join(field.written.lower().split()) != name
    details = [kind, f"in {field.unit}" if field.unit else "", f'"{one_line(field.written, 80)}"' if is_renamed else ""]
    count, least, most = connection.execute(f"SELECT count({name}), min({name}), max({name}) FROM {table}").fetchone()
    figures = []
    if count and field.kind == "number":
        total = math.fsum(value for (value,) in connection.execute(f"SELECT {name} FROM {table}") if value)
        values = {"sum": total, "mean": total / count, "min": least, "max": most}
        figures = [f"{label} {number_text(value)}" for label, value in values.items()]
    elif count and field.kind == "date":
        figures = [f"from {least} to {most}"]
    elif count:
        figures = [_frequencies(connection, table, name)]
    if count < rows:
        figures.append(f"{rows - count:,} NULL")
    return " ".join(
        [f"- {name} ({', '.join(filter(None, details))}): {', '.join(figures) or 'empty'}.", *field.remarks]
    )


def _frequencies(connection: sqlite3.Connection, table: str, name: str) -> str:
    counts = f"SELECT {name} AS value, count(*) AS times FROM {table} WHERE {name} IS NOT NULL GROUP BY 1"
    query = f"SELECT value, times, count(*) OVER () FROM ({counts}) ORDER BY 2 DESC, 1 LIMIT {_FEW_VALUES}"
    found = connection.execute(query).fetchall()
    distinct = found[0][2]
    if distinct > _FEW_VALUES and found[0][1] == 1:
        return f"{distinct:,} distinct values, none repeated"
    shown = found if distinct <= _FEW_VALUES else found[:_COMMONEST]
    listed = ", ".join(f"'{one_line(value, _LONGEST_VALUE)}' ({times:,})" for value, times, _ in shown)
    return f"{counted(distinct, 'distinct value')}{'' if shown is found else ', commonest'}: {listed}"
