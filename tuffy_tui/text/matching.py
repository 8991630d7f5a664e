"""Parses a search query, and finds where it matches a text."""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

from tuffy_tui.text.formatting import printable
from tuffy_tui.text.words import Word, folded, is_open_ended, parts_of, words_in

Marks = tuple[tuple[int, int], ...]

_LONGEST_QUERY, _MOST_TERMS = 500, 16
_PIECE = re.compile('["“”„]([^"“”„]*)(["“”„]?)|([^\\s"“”„]+)')
_SNIPPET, _LEAD = 160, 24
_STRIDE = 100


class Term(NamedTuple):
    """A term that a text must contain. Each of its `spellings` is a sequence of words, and any one will do."""

    spellings: tuple[tuple[str, ...], ...]
    is_prefix: bool


@lru_cache(maxsize=8)
def terms_of(query: str) -> tuple[Term, ...]:
    """Split a query at spaces, keeping quoted phrases whole. The last term is a prefix, unless it is closed."""
    pieces = _PIECE.findall(query.strip()[:_LONGEST_QUERY])
    terms = []
    for place, (quoted, closing, bare) in enumerate(pieces, 1):
        piece = quoted or bare
        if words := words_in(piece):
            whole = tuple(word for word, _, _ in words)
            split = tuple(part[0] for word in words for part in parts_of(piece[word[1] : word[2]]) or [word])
            is_prefix = place == len(pieces) and not closing and is_open_ended(piece)
            terms.append(Term(tuple(dict.fromkeys((whole, split))), is_prefix))
    return tuple(dict.fromkeys(terms))[:_MOST_TERMS]


def marks_in(text: str, query: str) -> Marks:
    """The ranges of `text` that match a term of `query`, sorted and merged."""
    return _marks(text, terms_of(query))


def snippet_of(text: str, query: str) -> tuple[str, Marks]:
    """One printable line from around a match, and the marks in it."""
    terms = terms_of(query)
    longest_first = sorted(terms, key=lambda term: -sum(map(len, term.spellings[0])))
    found = next((place for term in longest_first if (place := _first_match(text, term)) is not None), 0)
    start = max(0, found - _LEAD)
    if start and (space := re.search(r"\s", text[start:found])):
        start += space.end()
    end = found + _SNIPPET
    line = printable(" ".join(text[start:end].split()))
    snippet = f"{'…' if start else ''}{line}{'…' if end < len(text) else ''}"
    return snippet, _marks(snippet, terms)


def _first_match(text: str, term: Term) -> int | None:
    """Where a term first matches. A message can be huge, so only stretches with its letters are tokenised."""
    overlap = 40 + 2 * sum(len(word) + 1 for word in term.spellings[0])
    letters = re.compile("|".join(r"[\W_]*".join(map(re.escape, spelling)) for spelling in term.spellings))
    for stride in range(0, len(text), _STRIDE):
        start, end = max(0, stride - 1), stride + _STRIDE + overlap
        if letters.search(folded(text[start:end])):
            for first, last in _marks(text[start:end], [term]):
                if start + first >= stride and start + last < end:  # At an edge it may be half a word.
                    return start + first
    return None


def _marks(text: str, terms: Sequence[Term]) -> Marks:
    words = words_in(text) if terms else []
    runs = [words, *filter(None, (parts_of(text[start:end], start) for _, start, end in words if end - start > 1))]
    marks: list[tuple[int, int]] = []
    for start, end in sorted(span for term in terms for run in runs for span in _matches(text, run, term)):
        if marks and start <= marks[-1][1]:
            marks[-1] = (marks[-1][0], max(end, marks[-1][1]))
        else:
            marks.append((start, end))
    return tuple(marks)


def _matches(text: str, run: list[Word], term: Term) -> Iterator[tuple[int, int]]:
    for *before, last in term.spellings:
        for place in range(len(before), len(run)):
            word, start, end = run[place]
            if word == last or (term.is_prefix and word.startswith(last)):
                first = place - len(before)
                if [each[0] for each in run[first:place]] == before:
                    yield run[first][1], end if word == last else _end_of_prefix(text, start, end, last)


def _end_of_prefix(text: str, start: int, end: int, prefix: str) -> int:
    """Where a folded prefix ends in the text. Folding changes lengths, and an accent may follow its letter."""
    stop = start + 1
    while stop < end and (len(folded(text[start:stop])) < len(prefix) or not folded(text[stop])):
        stop += 1
    return stop
