"""Names for tables and columns that need no quotation marks in SQL."""

import re
import sqlite3
import unicodedata
from contextlib import closing
from itertools import count

_LONGEST = 48
_WORDS = str.maketrans({"%": " percent ", "#": " number ", "$": " usd ", "€": " eur ", "£": " gbp ", "ß": "ss"})


def unique_name(written: str, prefix: str, taken: set[str]) -> str:
    """A plain name that is not yet in `taken`, and is added to it. `prefix` goes before one that is a number."""
    text = "".join(map(_without_accent, unicodedata.normalize("NFKC", written).lower().translate(_WORDS)))
    letters = (each if each.isalnum() or unicodedata.category(each).startswith("M") else " " for each in text)
    name = "_".join("".join(letters).split())[:_LONGEST].rstrip("_")
    if not name or re.match(r"\d|sqlite_", name):
        name = f"{prefix}_{name or len(taken) + 1}"
    elif _is_keyword(name):
        name += "_"
    if name in taken:
        name = next(numbered for number in count(2) if (numbered := f"{name.rstrip('_')}_{number}") not in taken)
    taken.add(name)
    return name


def _without_accent(letter: str) -> str:
    base = unicodedata.normalize("NFD", letter)[0]
    return base if base.isascii() else letter


def _is_keyword(name: str) -> bool:
    """Ask SQLite itself, which takes most of its keywords as names too."""
    with closing(sqlite3.connect(":memory:")) as connection:
        try:
            query = f"WITH {name} AS (SELECT 7 AS {name}) SELECT {name} FROM {name} WHERE ({name}) ORDER BY {name}"
            return connection.execute(query).fetchall() != [(7,)]
        except sqlite3.Error:
            return True
