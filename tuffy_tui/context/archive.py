"""Searching the messages that have left the context. It blocks, and holds its index in memory."""

import math
import re
import sqlite3
import threading
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from tuffy_tui.context.state import in_force, out_of_context, pinned
from tuffy_tui.core.entries import Entry, Prompt, Reply
from tuffy_tui.core.messages import ToolResult

RECALL = "recall"
SPEAKERS = ("User", "Assistant")
_PASSAGE = 320
_MOST_TERMS = 40
_IDEOGRAPHS = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
# As text, since compiling these would add to every launch.
_WORD = f"[{_IDEOGRAPHS}]+|[^\\W_{_IDEOGRAPHS}]+"
_CAMEL = "(?<=[a-z])(?=[A-Z])"
_COMMON = frozenset(
    "a about again all also am an and any are as at back be been before but by call called can could d did do does "  # noqa: SIM905
    "earlier for from get give go going good got had has have he her here him his how i if in into is it its just know "
    "let like ll m make me mention mentioned more much my name named need no not now of ok on one or our out please re "
    "remember remind s said say she should so some t tell than thank thanks that the their them then there these they "
    "this to told up us use ve want was we well were what when where which who why will with would yes you your "
    "above across after against along already always among another anything around because behind being below beside "
    "best better between both down during each either else even ever every few less many may might most must never off "
    "often once only onto other over own really same shall since something still such those though three through too "
    "two under until upon very way whether while whose within without yet".split()
)
# Someone who asks about themselves or about the past is likely to mean something that they have said.
_LOOKS_BACK = r"(?i)\b(i|my|mine|we|us|our|you said|earlier|before|again|remember|remind)\b|我|私"
_ASKS = r"(?i)[?？]|\b(remind|what|which)\b"
_REQUEST = r"(?i)(please |can you )?(write|tell|give|suggest|explain|list|show|describe|draft|help)\b[^.]*\.?$"
# A score is a cosine, or a share of the query's words on about that scale.
_FLOOR, _FLOOR_ASKING, _FLOOR_LOOKING_BACK, _NEAR_THE_BEST = 0.5, 0.35, 0.18, 0.2
_ALL_WORDS, _BOTH_WAYS = 0.7, 0.25
_BEHIND_A_QUESTION, _BEHIND_OTHERS = 0.25, 0.15


class Passage(NamedTuple):
    entry: str
    speaker: str
    text: str

    def __str__(self) -> str:
        return f"{self.speaker}: {self.text}"


def _terms(text: str) -> list[str]:
    """The search terms of a text. A script without spaces is taken two characters at a time."""
    words = re.findall(_WORD, re.sub(_CAMEL, " ", text).casefold())
    unspaced = re.compile(f"[{_IDEOGRAPHS}]")
    return [
        term
        for word in words
        for term in ([word[at : at + 2] for at in range(max(1, len(word) - 1))] if unspaced.match(word) else [word])
    ]


def _passages(entry: Entry) -> Iterator[Passage]:
    texts: list[tuple[str, str]] = []
    match body := entry.body:
        case Prompt(kind="" | "steer"):
            texts = [("User", body.text)]
        case Reply():
            calls = (call for call in body.calls if call.name != RECALL)
            texts = [("Assistant", body.text)]
            texts += ((f"Call of {call.name}", "\n".join(map(str, (call.parsed or {}).values()))) for call in calls)
        case ToolResult() if body.name != RECALL:
            texts = [(f"Result of {body.name}", body.text)]
    for speaker, text in texts:
        yield from (Passage(entry.id, speaker, piece) for piece in _pieces(text))


def _pieces(text: str) -> Iterator[str]:
    """Cut a text into passages: whole sentences where they fit, else whole words."""
    piece, some = "", f".{{1,{_PASSAGE}}}"
    for part in re.findall(rf"{some}?(?:[.!?](?=\s)|[。\n]|$)|{some}(?:\s|\b)|{some}", text, re.DOTALL):
        if len(piece) + len(part) > _PASSAGE and piece.strip():
            yield piece.strip()
            piece = ""
        piece += part
    if piece.strip():
        yield piece.strip()


class Archive:
    """A full-text index of the entries that have left the context. `update` comes before a search."""

    def __init__(self) -> None:
        self.gone: set[str] = set()  # The entries that are out of the context now.
        self.texts: list[str] = []  # Worth matching by meaning: the user's words and then the model's, newest first.
        self._passages: list[Passage] = []
        self._handicaps: list[float] = []
        self._rows_of_text: dict[str, list[int]] = defaultdict(list)
        self._indexed: set[str] = set()
        self._state: object = None
        self._lock = threading.Lock()  # A search that was cancelled may still be running.
        self._db: sqlite3.Connection | None = None

    def update(self, entries: Sequence[Entry]) -> None:
        """Take in what has left the context of `entries`. That changes only with a compaction or a pin."""
        compaction = in_force(entries)
        marks = compaction.through, compaction.cleared_through, compaction.trimmed_through, compaction.held
        with self._lock:
            if self._state != (state := (marks, pinned(entries))):
                self._index(gone := out_of_context(entries))
                self._state, self.gone = state, {entry.id for entry in gone}
                said = (each.text for who in SPEAKERS for each in reversed(self._passages) if each.speaker == who)
                self.texts = list(dict.fromkeys(said))

    def search(self, query: str, cosines: Mapping[str, float], *, only_if_clear: bool) -> list[Passage]:
        """Best first, by words and by the `cosines` of passages that are near in meaning."""
        with self._lock:
            shares = self._shares_of_words(self._db, query, only_if_clear) if self._db else {}
            near = [row for text in cosines for row in self._rows_of_text.get(text, ())]
        passages, scores = self._passages, dict[int, float]()
        least = _FLOOR_LOOKING_BACK / _ALL_WORDS if only_if_clear else 0  # A smaller share passes no floor.
        for row in {*(row for row, share in shares.items() if share >= least), *near}:
            passage = passages[row]
            by_words, by_meaning = shares.get(row, 0) * _ALL_WORDS, cosines.get(passage.text, 0)
            # A tool's output goes stale, and is no part of what the user says.
            is_eligible = passage.entry in self.gone and (passage.speaker in SPEAKERS or not only_if_clear)
            if is_eligible and (by_words or by_meaning > _FLOOR_LOOKING_BACK):
                both = by_meaning + _BOTH_WAYS * by_words
                scores[row] = max(both, by_words / 2 if cosines else by_words) - self._handicaps[row]
        # Of two that match alike, the later may correct the earlier.
        ranked = sorted(scores, key=lambda row: (-scores[row], -row))
        if only_if_clear and ranked:
            floor = (
                (_FLOOR_LOOKING_BACK if re.search(_LOOKS_BACK, query) else _FLOOR_ASKING)
                if re.search(_ASKS, query)
                else _FLOOR
            )
            ranked = [row for row in ranked if scores[row] >= max(floor, scores[ranked[0]] - _NEAR_THE_BEST)]
        return list({passages[row].text: passages[row] for row in ranked}.values())

    def _shares_of_words(self, db: sqlite3.Connection, query: str, only_if_clear: bool) -> dict[int, float]:
        """The share of the query's words that each passage has, weighted by rarity.

        A clear match needs a rare word. One that is nowhere counts for little, since it may be a synonym.
        """
        terms = [term for term in dict.fromkeys(_terms(query[:4000])) if term not in _COMMON][:_MOST_TERMS]
        weights, whole, telling = defaultdict[int, float](float), 0.0, set[int]()
        for term in terms:
            rows = [row for (row,) in db.execute("SELECT rowid FROM passages WHERE passages MATCH ?", (f'"{term}"',))]
            rarity = math.log(1 + len(self._passages) / max(1, len(rows)))
            whole += rarity if rows else rarity / 3
            telling.update(rows if len(rows) <= max(5, len(self._passages) // 8) or not only_if_clear else ())
            for row in rows:
                weights[row] += rarity
        return {row: weights[row] / whole for row in telling}

    def _index(self, gone: Sequence[Entry]) -> None:
        if self._db is None:
            self._db = sqlite3.connect(":memory:", check_same_thread=False)
            tokeniser = "porter unicode61 remove_diacritics 2"
            self._db.execute(f"CREATE VIRTUAL TABLE passages USING fts5(words, content='', tokenize='{tokeniser}')")
        for entry in (each for each in gone if each.id not in self._indexed):
            self._indexed.add(entry.id)
            for passage in _passages(entry):
                row = (len(self._passages), " ".join(_terms(passage.text)))
                self._rows_of_text[passage.text].append(len(self._passages))
                self._handicaps.append(_handicap(passage))
                self._passages.append(passage)
                self._db.execute("INSERT INTO passages (rowid, words) VALUES (?, ?)", row)


def _handicap(passage: Passage) -> float:
    """What comes off a passage's score. What the user has stated is the likeliest to be asked for again."""
    is_only_a_question = passage.text.endswith(("?", "？")) and not re.search(r"[.!。]\s", passage.text)
    if is_only_a_question:
        return _BEHIND_A_QUESTION
    return _BEHIND_OTHERS if passage.speaker != "User" or re.match(_REQUEST, passage.text) else 0
