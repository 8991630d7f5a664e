"""Seeded ways to cut up and to damage what a parser is given."""

import copy
import tracemalloc
from contextlib import contextmanager

ODD_VALUES = (None, 0, -1, 1.5, 1e400, 10**30, True, "", "x", "\ud800", [], [None], [[]], [{}], {}, {"text": {}})
_HARD_TEXT = (
    "a",
    "word",
    " ",
    "\n",
    "\r\n",
    '"',
    "'",
    "\\",
    "{",
    "}]",
    ",",
    "é",
    "北",
    "🙂",
    "\u2028",
    "data: ",
    "[DONE]",
)


def hard_text(chance, most=12):
    """With a letter at each end, since blanks there may be dropped."""
    return f"A{''.join(chance.choices(_HARD_TEXT, k=chance.randrange(most)))}z"


def cut_up(data, chance):
    largest, start = chance.choice([2, 9, 80, 5000]), 0
    while start < len(data):
        yield data[start : (start := start + chance.randint(1, largest))]


def spoiled(data, chance):
    """Bytes or text with a stretch that is lost, repeated, moved here from elsewhere or, in bytes, overwritten."""
    start, size, elsewhere = (
        chance.randrange(len(data)),
        chance.choice([1, 1, 2, 4, 8, 50]),
        chance.randrange(len(data)),
    )
    fillings = [data[:0], data[start : start + size] * 2, data[elsewhere : elsewhere + size]]
    if isinstance(data, bytes):
        fillings += [chance.randbytes(size), b"\0" * size, b"\xff" * size]
    return data[:start] + chance.choice(fillings) + data[start + size :]


def _places_in(value):
    for key in list(value) if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, key
        yield from _places_in(value[key])


def with_odd_values(document, chance, count):
    document = copy.deepcopy(document)
    for holder, key in chance.choices(list(_places_in(document)), k=count):
        holder[key] = copy.deepcopy(chance.choice(ODD_VALUES))
    return document


@contextmanager
def allocating_under(size):
    tracemalloc.start()
    try:
        yield
        assert tracemalloc.get_traced_memory()[1] < size
    finally:
        tracemalloc.stop()
