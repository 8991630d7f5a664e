"""Deletes memories, and every copy that could bring them back. The caller holds the transaction."""

import re
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from sqlite3 import Connection
from typing import NamedTuple

from tuffy_tui.core.entries import Body, Recalled, new_id
from tuffy_tui.core.memories import LASTING, Memory
from tuffy_tui.core.messages import ToolResult
from tuffy_tui.core.pictures import text_of
from tuffy_tui.store import catalog, codec, index, memories, state
from tuffy_tui.store.memories import INDEX
from tuffy_tui.store.schema import HOLDS_MEMORIES
from tuffy_tui.text.terms import terms_in
from tuffy_tui.text.words import words_in

_LAST_FORGETTING = "forgetting"
_MOST_ENTRIES_IN_A_TURN = 400
_LABEL = re.compile(r"^- (?:\(.*?\) )?…?|…$")


class Forgotten(NamedTuple):
    """What was deleted. `chats` are the sessions whose own messages still hold it.

    `rewritten` are the sessions that lost a recalled copy, and `is_copy` tests whether a recalled line is such a copy.
    """

    facts: int
    episodes: int
    chats: frozenset[str]
    rewritten: frozenset[str]
    is_copy: Callable[[str], bool]


class Trace(NamedTuple):
    """The search terms of a fact. A text reveals the fact if it has every `value` term and one of the `rest`."""

    value_text: str
    value: frozenset[str]
    rest: frozenset[str]

    @classmethod
    def of(cls, text: str, value: str) -> "Trace":
        """A fact with no `value` is known by the names in its text, or else by its last word."""
        words = [text[start:end] for _, start, end in words_in(text) if terms_in(text[start:end])]
        names = [word for word in words if not (word.islower() or text.startswith(word))]
        value_text = value if terms_in(value) else " ".join(names or words[-1:])
        return cls(value_text, own := frozenset(terms_in(value_text)), frozenset(terms_in(text)) - own)

    def is_in(self, text: str) -> bool:
        terms = set(terms_in(text))
        return bool(self.value) and self.value <= terms and not (self.rest and self.rest.isdisjoint(terms))


def forget(db: Connection, chosen: Sequence[Memory]) -> Forgotten:
    """Delete these memories, the episodes that reveal them and their recalled copies, and block relearning them."""
    versions = [each for memory in chosen for each in (memory.as_earlier, *memory.history)]
    facts = [each for memory in chosen if memory.kind == "fact" for each in (memory.as_earlier, *memory.history)]
    traces = [Trace.of(each.text, each.value) for each in facts]
    turns = {(each.session, each.entry) for each in versions if each.entry}
    turns.update(turn for trace in traces for turn in _turns_with(db, trace))
    for session in {each.session for each in chosen if each.kind == "summary"}:
        turns.update(db.execute("SELECT session, id FROM entries WHERE session = ? AND kind = 'prompt'", (session,)))
    deleted = {each.id: each for each in (*chosen, *(each for trace in traces for each in _episodes_with(db, trace)))}
    deleted |= _episodes_of(db, turns)
    texts = [each.text for each in versions] + [each.text for each in deleted.values()]

    def is_copy(line: str) -> bool:
        bare = _LABEL.sub("", line)
        return any(bare in text for text in texts) or (line.startswith("- (") and any(t.is_in(bare) for t in traces))

    # Every chat is given the lasting facts, so that alone must not cost a chat its episodes.
    given = {each for each, _ in _remove_copies(db, lambda line: line.startswith(LASTING) and is_copy(line))}
    recalling = _remove_copies(db, is_copy)  # A reply that was given the memory may repeat it.
    deleted |= _episodes_of(db, recalling)
    turns |= recalling
    memories.mark_forgotten(db, (entry for _, entry in turns))
    db.executemany("DELETE FROM chores WHERE session = ? AND entry = ?", turns)
    db.executemany("UPDATE chores SET queued = ? WHERE session = ?", [(time.time(), each) for each, _ in turns])
    memories.remove(db, deleted)
    memories.compact_index(db)
    count = sum(each.kind == "fact" for each in deleted.values())
    rewritten = frozenset(each for each, _ in recalling) | given
    chats = frozenset(each for each, _ in turns if catalog.exists(db, each)) | given
    return Forgotten(count, len(deleted) - count, chats, rewritten, is_copy)


def purge(db: Connection) -> Forgotten:
    """Delete all memories and their recalled copies. Nothing more is learned from the messages saved so far."""
    facts, episodes = memories.counts(db)
    for table in ("memory_vectors", "memories", "chores", "forgotten"):
        db.execute(f"DELETE FROM {table}")
    db.execute(f"INSERT INTO {INDEX} ({INDEX}) VALUES ('delete-all')")
    state.put(db, memories.SINCE, repr(time.time()))
    rewritten = frozenset(session for session, _ in _remove_copies(db, bool))
    return Forgotten(facts, episodes, frozenset(), rewritten, bool)


def forget_session(db: Connection, session: str) -> Forgotten:
    """Delete what was learned automatically from a session. A fact that it changed gets its old value back."""
    deleted = memories.where(db, "session = ? AND source IN ('chat', 'noticed')", session)
    texts = [each.text for each in deleted]
    memories.remove(db, [each.id for each in deleted])
    for fact in (*deleted, *memories.where(db, "kind = 'fact' AND instr(history, ?)", session)):
        versions = (*fact.history, fact.as_earlier)
        kept = [each for each in versions if each.session != session or each.source not in ("chat", "noticed")]
        if kept:
            memories.put(db, fact._replace(**kept[-1]._asdict(), history=tuple(kept[:-1])))
        texts += (each.text for each in fact.history if each not in kept)

    def is_copy(line: str) -> bool:
        return any(_LABEL.sub("", line) in text for text in texts)

    rewritten: frozenset[str] = frozenset()
    if texts:
        rewritten = frozenset(each for each, _ in _remove_copies(db, is_copy))
        memories.compact_index(db)
    count = sum(each.kind == "fact" for each in deleted)
    return Forgotten(count, len(deleted) - count, frozenset(), rewritten, is_copy)


def copies_since(db: Connection, session: str, seen: str) -> tuple[str, dict[str, Body]] | None:
    """The mark of the latest forgetting, and the session's entries that can hold memories. `None` if it is `seen`."""
    if (latest := state.get(db, _LAST_FORGETTING)) == seen:
        return None
    rows = db.execute(f"SELECT id, kind, body FROM entries WHERE {HOLDS_MEMORIES} AND session = ?", (session,))
    return latest, {id: body for id, kind, data in rows if (body := codec.decode(kind, data))}


def without_copies(body: Body, is_copy: Callable[[str], bool], stub: str = "(Forgotten.)") -> Body:
    """An entry without its copies of memories. In a result of the `recall` tool, those are the first paragraph."""
    if isinstance(body, Recalled):
        return replace(body, memories=tuple(line for line in body.memories if not is_copy(line)))
    if isinstance(body, ToolResult) and body.name == "recall" and body.text.startswith("- "):
        lines, gap, rest = body.text.partition("\n\n")
        kept = "\n".join(line for line in lines.split("\n") if not is_copy(line))
        return replace(body, text=f"{kept or stub}{gap}{rest}")
    return body


def _remove_copies(db: Connection, is_copy: Callable[[str], bool]) -> set[tuple[str, str]]:
    """Remove recalled copies from all entries. Returns the turns that had one, as session and prompt ids."""
    turns = set()
    state.put(db, _LAST_FORGETTING, new_id())
    query = f"SELECT number, session, id, kind, body FROM entries WHERE {HOLDS_MEMORIES} AND instr(body, '\"- ')"
    for number, session, entry, kind, data in db.execute(query).fetchall():
        if (body := codec.decode(kind, data)) and (kept := without_copies(body, is_copy)) != body:
            db.execute("UPDATE entries SET body = ? WHERE number = ?", (codec.encode(kept)[1], number))
            turns.add((session, body.prompt if isinstance(body, Recalled) else _prompt_of(db, session, entry)[0]))
    return turns


def _episodes_of(db: Connection, turns: set[tuple[str, str]]) -> dict[str, Memory]:
    """The episodes of these turns, and the summaries of their sessions."""
    keys = {key for session, entry in turns for key in (f"turn {entry}", f"summary {session}")}
    return {each.id: each for key in keys for each in memories.where(db, "key = ? AND kind != 'fact'", key)}


def _episodes_with(db: Connection, trace: Trace) -> list[Memory]:
    if not trace.value:
        return []
    matching = f"kind != 'fact' AND number IN (SELECT rowid FROM {INDEX} WHERE {INDEX} MATCH ?)"
    found = memories.where(db, matching, " ".join(f'"{term}"' for term in trace.value))
    return [each for each in found if trace.is_in(each.text)]


def _turns_with(db: Connection, trace: Trace) -> Iterator[tuple[str, str]]:
    """The saved turns that reveal a fact. They may not be episodes yet, but could become some."""
    match = " ".join(f'"{word}"' for word, _, _ in words_in(trace.value_text))
    for (shard,) in db.execute("SELECT number FROM shards").fetchall() if match else ():
        table = index.table_of(shard)
        numbers = f"SELECT rowid & {index.ENTRY_MASK} FROM {table} WHERE {table} MATCH ?"
        hits = db.execute(f"SELECT session, id FROM entries WHERE number IN ({numbers})", (match,)).fetchall()
        for session, entry in hits:
            prompt, text = _prompt_of(db, session, entry)
            if prompt and trace.is_in(text):
                yield session, prompt


def _prompt_of(db: Connection, session: str, entry: str | None) -> tuple[str, str]:
    """The id of the prompt that began an entry's turn, and the text of both."""
    texts: list[str] = []
    for _ in range(_MOST_ENTRIES_IN_A_TURN):
        query = "SELECT parent, kind, body FROM entries WHERE session = ? AND id = ?"
        if not (entry and (row := db.execute(query, (session, entry)).fetchone())):
            break
        if not texts or row[1] == "prompt":
            texts.append(text_of(codec.decode(*row[1:])))
        if row[1] == "prompt":
            return entry, "\n".join(texts)
        entry = row[0]
    return "", ""
