"""The search terms of a text: its words, folded and stemmed, without stop words.

Stems are stored in memories' keys and in their index, so a change to the rules needs a migration.
"""

import re
from collections.abc import Sequence
from functools import lru_cache

from tuffy_tui.text.words import is_open_ended, parts_of, words_in

_STOP_WORDS = frozenset(
    "a about after again all also always am an and any anything are aren as at back be because been before being but "  # noqa: SIM905
    "by can could d did didn do does doesn doing don earlier for from get gets getting give go goes going good got had "
    "has have having he hello her here hers hey hi him his how i if in into is isn it its just kind know let like ll m "
    "make many me mention mentioned might mine more most much must my myself need no not now of off ok okay on one or "
    "our ours out over please re really recall remember remind s said say she should so some something still t tell "
    "than thank thanks that the their them then there these they thing this those to told too up us user ve very want "
    "was we well were what when where which while who whom whose why will with won would yes you your".split()
)
_SYNONYMS = {"called": "name", "call": "name", "favorite": "favourite", "color": "colour", "children": "child"}
_SYNONYMS |= dict.fromkeys(("live", "lives", "lived", "living"), "home")
_ENDING = re.compile(r"(?<=[a-z]{3})(?:ing|ed|(?<![su])s)$")
_START_LETTERS = 6
_DOUBLED = re.compile(r"(?<=..)([b-df-hj-np-tv-z])\1$")


@lru_cache(maxsize=16384)
def _stem(word: str) -> str:
    word = _SYNONYMS.get(word, word)
    if not (word.isascii() and word.isalpha()) or len(word) < 4:
        return word
    stem = _DOUBLED.sub(r"\1", _ENDING.sub("", _ENDING.sub("", word)))
    return re.sub("(?<=...)(?:ie|y)$", "i", stem) if stem.endswith(("ie", "y")) else re.sub("(?<=...)e$", "", stem)


def terms_in(text: str) -> list[str]:
    """A text's distinct terms, in order."""
    return list(dict.fromkeys(all_terms_in(text)))


def with_word_starts(terms: Sequence[str]) -> list[str]:
    """The terms, and then the start of each long one, which matches other forms of a word in any language."""
    starts = (f"{term[:_START_LETTERS]}§" for term in terms if len(term) >= _START_LETTERS and term.isalpha())
    return [*terms, *starts]


def all_terms_in(text: str) -> list[str]:
    """A text's terms, with repeats. A script without spaces gives single characters and pairs."""
    terms, previous, previous_end = [], "", -1
    for word, start, end in words_in(text):
        if not (word.isascii() or is_open_ended(word)):
            terms += [word, previous + word] if start == previous_end else [word]
            previous, previous_end = word, end
        elif word not in _STOP_WORDS:
            parts = (part for part, _, _ in parts_of(text[start:end]) if part not in _STOP_WORDS)
            terms += map(_stem, (word, *parts))
    return terms
