"""Removing memories, with every copy that could bring them back. The caller holds the transaction."""

import re
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from sqlite3 import Connection
from typing import NamedTuple

from tuffy_tui.core.entries import Body, Recalled
from tuffy_tui.core.memories import Memory
from tuffy_tui.core.messages import ToolResult
from tuffy_tui.core.pictures import text_of
from tuffy_tui.store import catalog, codec, index, memories, state
from tuffy_tui.store.memories import INDEX
from tuffy_tui.store.schema import HOLDS_MEMORIES
from tuffy_tui.store.terms import terms_in
from tuffy_tui.text.words import words_in

_LONGEST_TURN = 400
_LABEL = re.compile(r"^- (?:\(.*?\) )?…?|…$")


class Forgotten(NamedTuple):
    """`chats` still have it in their own messages. `rewritten` have lost a recalled copy, for which `is_copy` holds."""

    facts: int
    episodes: int
    chats: frozenset[str]
    rewritten: frozenset[str]
    is_copy: Callable[[str], bool]


class Trace(NamedTuple):
    """A text gives a fact away if it has all of the `value` and any of the `rest`."""

    spelled: str
    value: frozenset[str]
    rest: frozenset[str]

    @classmethod
    def of(cls, text: str, value: str) -> "Trace":
        words = [text[start:end] for _, start, end in words_in(text) if terms_in(text[start:end])]
        names = [word for word in words if not (word.islower() or text.startswith(word))]
        spelled = value if terms_in(value) else " ".join(names or words[-1:])
        return cls(spelled, own := frozenset(terms_in(spelled)), frozenset(terms_in(text)) - own)

    def is_in(self, text: str) -> bool:
        terms = set(terms_in(text))
        return bool(self.value) and self.value <= terms and not (self.rest and self.rest.isdisjoint(terms))


def forget(db: Connection, chosen: Sequence[Memory]) -> Forgotten:
    versions = [each for memory in chosen for each in (memory.as_earlier, *memory.history)]
    facts = [each for memory in chosen if memory.kind == "fact" for each in (memory.as_earlier, *memory.history)]
    traces = [Trace.of(each.text, each.value) for each in facts]
    turns = {(each.session, each.entry) for each in versions if each.entry}
    turns.update(turn for trace in traces for turn in _turns_with(db, trace))
    for session in {each.session for each in chosen if each.kind == "summary"}:
        turns.update(db.execute("SELECT session, id FROM entries WHERE session = ? AND kind = 'prompt'", (session,)))
    doomed = {each.id: each for each in (*chosen, *(each for trace in traces for each in _episodes_with(db, trace)))}
    doomed |= _episodes_of(db, turns)
    texts = [each.text for each in versions] + [each.text for each in doomed.values()]

    def is_copy(line: str) -> bool:
        said = _LABEL.sub("", line)
        return any(said in text for text in texts) or (line.startswith("- (") and any(t.is_in(said) for t in traces))

    answered = _rewrite(db, is_copy)  # An answer that had the memory at hand may repeat it.
    doomed |= _episodes_of(db, answered)
    turns |= answered
    memories.mark_forgotten(db, (entry for _, entry in turns))
    db.executemany("DELETE FROM chores WHERE session = ? AND entry = ?", turns)
    db.executemany("UPDATE chores SET queued = ? WHERE session = ?", [(time.time(), each) for each, _ in turns])
    memories.remove(db, doomed)
    memories.clear_index(db)
    count = sum(each.kind == "fact" for each in doomed.values())
    chats = frozenset(each for each, _ in turns if catalog.exists(db, each))
    return Forgotten(count, len(doomed) - count, chats, frozenset(each for each, _ in answered), is_copy)


def purge(db: Connection) -> Forgotten:
    facts, episodes = memories.counts(db)
    for table in ("memory_vectors", "memories", "chores", "forgotten"):
        db.execute(f"DELETE FROM {table}")
    db.execute(f"INSERT INTO {INDEX} ({INDEX}) VALUES ('delete-all')")
    state.put(db, memories.SINCE, repr(time.time()))
    rewritten = frozenset(session for session, _ in _rewrite(db, bool))
    return Forgotten(facts, episodes, frozenset(), rewritten, bool)


def forget_session(db: Connection, session: str) -> Forgotten:
    """All that Tuffy took from a chat by itself. A value that this had replaced holds again."""
    doomed = memories.where(db, "session = ? AND source IN ('chat', 'noticed')", session)
    texts = [each.text for each in doomed]
    memories.remove(db, [each.id for each in doomed])
    for fact in (*doomed, *memories.where(db, "kind = 'fact' AND instr(history, ?)", session)):
        versions = (*fact.history, fact.as_earlier)
        kept = [each for each in versions if each.session != session or each.source not in ("chat", "noticed")]
        if kept:
            memories.put(db, fact._replace(**kept[-1]._asdict(), history=tuple(kept[:-1])))
        texts += (each.text for each in fact.history if each not in kept)

    def is_copy(line: str) -> bool:
        return any(_LABEL.sub("", line) in text for text in texts)

    rewritten: frozenset[str] = frozenset()
    if texts:
        rewritten = frozenset(each for each, _ in _rewrite(db, is_copy))
        memories.clear_index(db)
    count = sum(each.kind == "fact" for each in doomed)
    return Forgotten(count, len(doomed) - count, frozenset(), rewritten, is_copy)


def without(body: Body, is_copy: Callable[[str], bool]) -> Body:
    """An entry less its copies of memories. In a result of the `recall` tool, they are the first paragraph."""
    if isinstance(body, Recalled):
        return replace(body, memories=tuple(line for line in body.memories if not is_copy(line)))
    if isinstance(body, ToolResult) and body.name == "recall" and body.text.startswith("- "):
        lines, gap, rest = body.text.partition("\n\n")
        kept = "\n".join(line for line in lines.split("\n") if not is_copy(line))
        return replace(body, text=f"{kept or '(Forgotten.)'}{gap}{rest}")
    return body


def _rewrite(db: Connection, is_copy: Callable[[str], bool]) -> set[tuple[str, str]]:
    """Returns the sessions and messages that had a copy."""
    turns = set()
    query = f"SELECT number, session, id, kind, body FROM entries WHERE {HOLDS_MEMORIES} AND instr(body, '\"- ')"
    for number, session, entry, kind, data in db.execute(query).fetchall():
        if (body := codec.decode(kind, data)) and (kept := without(body, is_copy)) != body:
            db.execute("UPDATE entries SET body = ? WHERE number = ?", (codec.encode(kept)[1], number))
            turns.add(
                (session, body.prompt if isinstance(body, Recalled) else _back_to_the_prompt(db, session, entry)[0])
            )
    return turns


def _episodes_of(db: Connection, turns: set[tuple[str, str]]) -> dict[str, Memory]:
    """Those turns' own, and their chats' summaries."""
    keys = {key for session, entry in turns for key in (f"turn {entry}", f"summary {session}")}
    return {each.id: each for key in keys for each in memories.where(db, "key = ? AND kind != 'fact'", key)}


def _episodes_with(db: Connection, trace: Trace) -> list[Memory]:
    if not trace.value:
        return []
    matching = f"kind != 'fact' AND number IN (SELECT rowid FROM {INDEX} WHERE {INDEX} MATCH ?)"
    found = memories.where(db, matching, " ".join(f'"{term}"' for term in trace.value))
    return [each for each in found if trace.is_in(each.text)]


def _turns_with(db: Connection, trace: Trace) -> Iterator[tuple[str, str]]:
    """The saved turns that tell it, which are not episodes yet but may become some."""
    match = " ".join(f'"{word}"' for word, _, _ in words_in(trace.spelled))
    for (shard,) in db.execute("SELECT number FROM shards").fetchall() if match else ():
        table = index.table_of(shard)
        numbers = f"SELECT rowid & {index.ENTRY_MASK} FROM {table} WHERE {table} MATCH ?"
        hits = db.execute(f"SELECT session, id FROM entries WHERE number IN ({numbers})", (match,)).fetchall()
        for session, entry in hits:
            prompt, text = _back_to_the_prompt(db, session, entry)
            if prompt and trace.is_in(text):
                yield session, prompt


def _back_to_the_prompt(db: Connection, session: str, entry: str | None) -> tuple[str, str]:
    """The prompt's id, and its text with the entry's."""
    texts: list[str] = []
    for _ in range(_LONGEST_TURN):
        query = "SELECT parent, kind, body FROM entries WHERE session = ? AND id = ?"
        if not (entry and (row := db.execute(query, (session, entry)).fetchone())):
            break
        if not texts or row[1] == "prompt":
            texts.append(text_of(codec.decode(*row[1:])))
        if row[1] == "prompt":
            return entry, "\n".join(texts)
        entry = row[0]
    return "", ""
