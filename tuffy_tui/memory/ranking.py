"""Ranking memories against a text by keywords and embeddings, and choosing those that score high enough."""

import json
import math
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from datetime import date
from sqlite3 import Connection
from typing import TYPE_CHECKING, NamedTuple

from tuffy_tui.core.memories import Memory
from tuffy_tui.store import memories
from tuffy_tui.store.forgetting import Trace
from tuffy_tui.store.memories import INDEX, scope_of
from tuffy_tui.text.terms import terms_in

if TYPE_CHECKING:
    from tuffy_tui.retrieval.vectors import Vectors

EXCERPT = 360
_MOST_TERMS, _NEWEST_OF_A_TERM, _SHORTLIST, _MOST_FOUND = 12, 200, 120, 24
_FEWEST_ROWS = 100  # In a small memory every word is rare, and its rarity says little.
_USUAL_TERMS = 12
_IS_PERSONAL = re.compile(
    r"(?i)\b(my|mine|our|we|us|(am|do|did|was|have|will|should|who|where|when) i|i (told|said|mentioned|asked)"
    r"|about me|you (said|told|suggested)|earlier|last (time|week|chat)|remember|remind|this (project|repo))\b|我|私"
)
_ANYONE = re.compile(r"(?i)\bhow (do|can|should) (i|we)\b")  # As in "How do I boil an egg?"
_IS_A_QUESTION = re.compile(r"(?i)[?？]|^(what|which|who|where|when|how)\b|\b(remind|recall|tell me|remember)\b")
_IS_ABOUT_ONESELF = re.compile(r"(?i)\b(know|remember|recall) about (me|myself)\b|\bwho am i\b")


class Thresholds(NamedTuple):
    """Score thresholds: for a question about the user or the past, for other messages, and the gap below the best."""

    personal: float
    other: float
    near_the_best: float


# Chosen on the tuning set by `benchmarks/remembering.py tune`.
BY_WORDS, FUSED = Thresholds(0.15, 0.6, 0.15), Thresholds(0.25, 0.65, 0.15)
WEIGHT_OF_WORDS = 0.3
_WEIGHT_WITH_NO_VECTOR, _BEHIND_FACTS = 0.9, 0.1


class Found(NamedTuple):
    memory: Memory
    score: float


def search(
    db: Connection, query: str, folder: str, meaning: "tuple[Vectors, bytes] | None" = None, *, except_chat: str = ""
) -> list[Found]:
    """Memories that match, best first. Episodes of the chat `except_chat` are left out: it searches its own past."""
    scopes = [scope_of(True, ""), scope_of(True, folder), scope_of(False, folder)]
    scores = keyword_scores = _keyword_scores(db, terms_in(query), scopes)
    if meaning:
        cosines = meaning[0].cosines(db, meaning[1], scopes, keyword_scores)
        scores = {number: share * _WEIGHT_WITH_NO_VECTOR for number, share in keyword_scores.items()}
        scores |= {
            number: cosine + WEIGHT_OF_WORDS * keyword_scores.get(number, 0) for number, cosine in cosines.items()
        }
    rows = memories.numbered(db, sorted(scores, key=scores.__getitem__, reverse=True)[:_SHORTLIST])
    found = [
        Found(memory, scores[number] - _BEHIND_FACTS * (memory.kind != "fact"))
        for number, memory in rows.items()
        if memory.folder in ("", folder) and (memory.kind == "fact" or memory.session != except_chat)
    ]
    if _IS_ABOUT_ONESELF.search(query):
        known = memories.listed(db, facts=True, folder=folder, limit=_MOST_FOUND)
        found = [Found(memory, 1) for memory in known] or found
    found.sort(key=lambda each: (-each.score, -each.memory.updated))
    found = [each for each in found[:_MOST_FOUND] if not _is_overridden(db, each.memory, folder)]
    changed = [each.memory for each in found if each.memory.value and each.memory.history]
    return [each for each in found if not any(_is_outdated(each.memory, fact) for fact in changed)]


def above_threshold(found: Sequence[Found], query: str, floors: Thresholds, *, is_asked: bool) -> list[Memory]:
    """Keep those that pass the thresholds. Unless `is_asked`, episodes need a question about the user or the past."""
    is_personal = is_asked or bool(_IS_PERSONAL.search(_ANYONE.sub("", query)) and _IS_A_QUESTION.search(query))
    eligible = [each for each in found if is_personal or each.memory.kind == "fact"]
    below_the_best = max((each.score for each in eligible), default=0) - floors.near_the_best * (1 + is_asked)
    floor = max(floors.personal if is_personal else floors.other, below_the_best)
    return [each.memory for each in eligible if each.score >= floor]


def line_for(memory: Memory, query: str, longest: int = EXCERPT) -> str:
    """A memory as the model and the transcript show it. `store/forgetting.py` finds copies by this format."""
    if memory.kind == "fact":
        return f"- {memory.text}"
    text, wanted = memory.text, set(terms_in(query))
    starts = [0, *(match.end() for match in re.finditer(r"[.!?。] ", text[: -longest // 2]))] if text[longest:] else [0]
    start = max(starts, key=lambda at: len(wanted.intersection(terms_in(text[at : at + longest // 2]))))
    excerpt = text[start : start + longest].rpartition(" ")[0] + "…" if text[start + longest :] else text[start:]
    excerpt = excerpt if excerpt != "…" else text[start : start + longest] + "…"
    return f"- (a chat on {date.fromtimestamp(memory.updated)}) {'…' * bool(start)}{excerpt}"


def _is_overridden(db: Connection, memory: Memory, folder: str) -> bool:
    return not memory.folder and bool(folder and memories.where(db, "key = ? AND folder = ?", memory.key, folder))


def _is_outdated(memory: Memory, fact: Memory) -> bool:
    """Whether the memory is an episode that gives an earlier value of the fact, and not the current one."""
    earlier = (Trace.of(each.text, each.value) for each in fact.history if each.value)
    has_old_value = memory.kind != "fact" and any(trace.is_in(memory.text) for trace in earlier)
    return has_old_value and not set(terms_in(fact.value)) <= set(terms_in(memory.text))


def _keyword_scores(db: Connection, terms: Sequence[str], scopes: Sequence[str]) -> dict[int, float]:
    """Score memories by the share of the query's terms that they have, with rare terms counting most.

    Only the newest rows are read for a common term, so the time does not grow with the store. Older ones are found by a
    rarer term, or by having all of them.
    """
    (rows,) = db.execute("SELECT ifnull(max(number), 0) FROM memories").fetchone()
    terms = sorted(terms, key=len, reverse=True)[:_MOST_TERMS] if rows else []
    filters = (f'("{scopes[0]}" OR "{scopes[1]}")', f'"{scopes[2]}"')
    query = f"SELECT rowid FROM {INDEX} WHERE {INDEX} MATCH ? ORDER BY rowid DESC LIMIT {_NEWEST_OF_A_TERM}"
    weights, whole, rough = dict[str, float](), 0.0, [defaultdict[int, float](float) for _ in filters]
    for term in terms:
        hits = [[row for (row,) in db.execute(query, (f'"{term}" AND {scope_filter}',))] for scope_filter in filters]
        count = sum(len(each) * (rows / (rows - each[-1] + 1) if each[_NEWEST_OF_A_TERM - 1 :] else 1) for each in hits)
        weight = math.log(1 + max(rows, _FEWEST_ROWS) / max(count, 1))
        whole += weight
        weights |= {term: weight} if count else {}
        for own, scores in zip(hits, rough, strict=True):
            for row in own:
                scores[row] += weight
    for scope_filter, scores in zip(filters, rough, strict=True) if len(weights) > 1 else ():
        with_all = " AND ".join([*(f'"{term}"' for term in weights), scope_filter])
        scores.update((row, whole) for (row,) in db.execute(query, (with_all,)))
    shortlist = [row for each in rough for _, row in sorted(zip(each.values(), each, strict=True))[-_SHORTLIST:]]
    words = db.execute(
        "SELECT number, words FROM memories WHERE number IN (SELECT value FROM json_each(?))", (json.dumps(shortlist),)
    )
    return {number: _weight_in(text, weights) / whole for number, text in words}


def _weight_in(words: str, weights: Mapping[str, float]) -> float:
    """The total weight of the terms in a text, discounted if it is long, since long texts match by chance."""
    words += " "
    weight = sum(weight for term, weight in weights.items() if f" {term} " in words)
    return weight / (1 + 0.15 * math.log(max(words.count(" ") / _USUAL_TERMS, 1)))
