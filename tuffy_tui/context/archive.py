"""Searching the messages that have left the context. It blocks, and holds its index in memory."""

import re
import sqlite3
import threading
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

from tuffy_tui.context.state import in_force, out_of_context, pinned
from tuffy_tui.core.entries import Entry, Prompt, Reply
from tuffy_tui.core.messages import ToolResult
from tuffy_tui.models.embedding_models import ENGLISH, MULTILINGUAL, RecallModel
from tuffy_tui.retrieval.passages import split_passages
from tuffy_tui.text.language import asks_about_oneself_in_another_language
from tuffy_tui.text.terms import all_terms_in

if TYPE_CHECKING:
    from tuffy_tui.retrieval.retriever import Retriever

RECALL = "recall"
SPEAKERS = ("User", "Assistant")
_PASSAGE_BYTES, _LONGEST_QUERY = 320, 4000
_SAID, _OF_TOOLS = "§said", "§tools"
# `priority` is the order of embedding: the user's first, then the model's, and a tool's never.
# The index has small pages, since each match reads a whole page of its scope's long list.
_SCHEMA = """
    CREATE TABLE passages (number INTEGER PRIMARY KEY, words TEXT, priority INTEGER, is_embedded INTEGER DEFAULT 0);
    CREATE INDEX to_embed ON passages (priority, number DESC) WHERE priority IS NOT NULL AND is_embedded = 0;
    CREATE VIRTUAL TABLE terms USING fts5(words, content = '', columnsize = 0, detail = none, tokenize = 'ascii');
    INSERT INTO terms (terms, rank) VALUES ('pgsz', 256);
    CREATE TABLE vectors (number INTEGER PRIMARY KEY, passage INTEGER UNIQUE, scope TEXT, vector BLOB);
"""
# Someone who asks about themselves or about the past is likely to mean something that they have said.
_LOOKS_BACK = r"(?i)\b(i|my|mine|we|us|our|you said|earlier|before|again|remember|remind)\b|我|私"
_ASKS = r"(?i)[?？؟]|\b(remind|what|which)\b"
_REQUEST = r"(?i)(please |can you )?(write|tell|give|suggest|explain|list|show|describe|draft|help)\b[^.]*\.?$"
_NEAR_THE_BEST, _LEAST_COSINE = 0.2, 0.18
_BEHIND_A_QUESTION, _BEHIND_OTHERS = 0.25, 0.15


class Thresholds(NamedTuple):
    """The least score of a clear match: for a question about the user or the past, another question, and the rest."""

    looking_back: float
    asking: float
    other: float


# By the model that took part in the scores.
THRESHOLDS: dict[RecallModel | None, Thresholds] = {
    None: Thresholds(0.2, 0.4, 0.58),
    ENGLISH: Thresholds(0.18, 0.35, 0.5),
    MULTILINGUAL: Thresholds(0.2, 0.4, 0.55),
}


class Passage(NamedTuple):
    entry: str
    speaker: str
    text: str

    def __str__(self) -> str:
        return f"{self.speaker}: {self.text}"


def _passages(entry: Entry) -> Iterator[Passage]:
    texts: list[tuple[str, str]] = []
    match body := entry.body:
        case Prompt(kind="" | "steer"):
            texts = [("User", body.sent_text)]
        case Reply():
            calls = (call for call in body.calls if call.name != RECALL)
            texts = [("Assistant", body.text)]
            texts += ((f"Call of {call.name}", "\n".join(map(str, (call.parsed or {}).values()))) for call in calls)
        case ToolResult() if body.name != RECALL:
            texts = [(f"Result of {body.name}", body.text)]
    for speaker, text in texts:
        pieces = filter(None, map(str.strip, split_passages(text, _PASSAGE_BYTES)))
        yield from (Passage(entry.id, speaker, piece) for piece in pieces)


class Archive:
    """An index of the entries that have left the context. `update` comes before all else."""

    def __init__(self) -> None:
        self.gone: set[str] = set()  # The entries that are out of the context now.
        self._passages: list[Passage] = []
        self._indexed: set[str] = set()
        self._state: object = None
        self._model: RecallModel | None = None  # Whose vectors it holds.
        self._lock = threading.Lock()  # A search that was cancelled may still be running.

    def update(self, entries: Sequence[Entry]) -> None:
        """Take in what has left the context of `entries`. That changes only with a compaction or a pin."""
        compaction = in_force(entries)
        marks = compaction.through, compaction.cleared_through, compaction.trimmed_through, compaction.held
        with self._lock:
            if self._state != (state := (marks, pinned(entries))):
                self._index(gone := out_of_context(entries))
                self._state, self.gone = state, {entry.id for entry in gone}

    def to_embed(self, model: RecallModel, most: int) -> dict[int, str]:
        """Some passages that have no vector by `model`, by number. Another model's vectors are dropped."""
        with self._lock:
            if self._model != model:
                self._db.executescript("DELETE FROM vectors; UPDATE passages SET is_embedded = 0")
                self._model = model
            due = "SELECT number FROM passages WHERE priority IS NOT NULL AND is_embedded = 0"
            rows = self._db.execute(f"{due} ORDER BY priority, number DESC LIMIT {most}")
            return {number: self._passages[number].text for (number,) in rows}

    def add_vectors(self, model: RecallModel, vectors: Mapping[int, bytes]) -> None:
        with self._lock:
            for number, vector in vectors.items() if self._model == model else ():
                self._db.execute("UPDATE passages SET is_embedded = 1 WHERE number = ?", (number,))
                if model.can_read(self._passages[number].text):
                    self._db.execute("INSERT OR IGNORE INTO vectors VALUES (NULL, ?, ?, ?)", (number, _SAID, vector))

    def search(self, query: str, meaning: tuple[RecallModel, bytes] | None, *, only_if_clear: bool) -> list[Passage]:
        """Best first, by words and by the query's vector in `meaning`."""
        # A tool's output goes stale, and is no part of what the user says.
        query, scopes = query[:_LONGEST_QUERY], (_SAID,) if only_if_clear else (_SAID, _OF_TOOLS)
        with self._lock:
            model, vector = meaning if meaning and meaning[0] == self._model else (None, None)
            matches = self._retriever.search(self._db, all_terms_in(query), vector, scopes)
        passages = self._passages
        scores = {
            match.number: match.score - _penalty(passages[match.number])
            for match in matches
            if passages[match.number].entry in self.gone and (match.words or (match.meaning or 0) > _LEAST_COSINE)
        }
        # Of two that match alike, the later may correct the earlier.
        ranked = sorted(scores, key=lambda row: (-scores[row], -row))
        if only_if_clear and ranked:
            floor = max(_threshold(query, THRESHOLDS[model]), scores[ranked[0]] - _NEAR_THE_BEST)
            ranked = [row for row in ranked if scores[row] >= floor]
            if not model and len(ranked) > min(max(5, len(passages) // 8), 100):  # Its words are all over the chat.
                ranked = []
        return list({passages[row].text: passages[row] for row in ranked}.values())

    @cached_property
    def _db(self) -> sqlite3.Connection:
        db = sqlite3.connect(":memory:", check_same_thread=False)
        db.executescript(_SCHEMA)
        return db

    @cached_property
    def _retriever(self) -> "Retriever":
        from tuffy_tui.retrieval.retriever import Retriever, Weights  # It loads numpy.
        from tuffy_tui.retrieval.tables import Tables

        return Retriever(Tables("passages", "terms", "vectors", "passage"), Weights(0.1, 12, 0.15))

    def _index(self, gone: Sequence[Entry]) -> None:
        for entry in (each for each in gone if each.id not in self._indexed):
            self._indexed.add(entry.id)
            for passage in _passages(entry):
                number, words = len(self._passages), " ".join(all_terms_in(passage.text))
                priority = SPEAKERS.index(passage.speaker) if passage.speaker in SPEAKERS else None
                scope = _OF_TOOLS if priority is None else _SAID
                self._passages.append(passage)
                self._db.execute("INSERT INTO passages VALUES (?, ?, ?, 0)", (number, words, priority))
                self._db.execute("INSERT INTO terms (rowid, words) VALUES (?, ?)", (number, f"{scope} {words}"))


def _threshold(query: str, thresholds: Thresholds) -> float:
    if not re.search(_ASKS, query):
        return thresholds.other
    looks_back = re.search(_LOOKS_BACK, query) or asks_about_oneself_in_another_language(query)
    return thresholds.looking_back if looks_back else thresholds.asking


def _penalty(passage: Passage) -> float:
    """What comes off a passage's score. What the user has stated is the likeliest to be asked for again."""
    is_only_a_question = passage.text.endswith(("?", "？")) and not re.search(r"[.!。]\s", passage.text)
    if is_only_a_question:
        return _BEHIND_A_QUESTION
    return _BEHIND_OTHERS if passage.speaker != "User" or re.match(_REQUEST, passage.text) else 0
