import sqlite3
import stat
from contextlib import closing
from pathlib import Path
from typing import get_args

import pytest

from tests.store.sample import AGENT_BODIES
from tests.support.sessions import open_store
from tuffy_tui.core.entries import Body, Compaction, Entry, Note, Prompt, Reply, SessionInfo, Setup, Switch
from tuffy_tui.core.errors import StoreError, UsageError
from tuffy_tui.core.messages import Usage
from tuffy_tui.core.paths import Paths
from tuffy_tui.store.export import as_markdown
from tuffy_tui.store.schema import FORMAT_VERSION

INFO = SessionInfo("abc123", "A title", "/somewhere", "alpha", 1.0, 1.0)
BODIES = [
    Setup("Be brief.", "2026-01-01"),
    Prompt("'; DROP TABLE entries; -- 北京\0"),
    Reply("One.", "Hm.", "alpha", "local:a.gguf", usage=Usage(9, 3, 2), first_token_seconds=0.5),
    Switch("beta"),
    Prompt("Two?", (Note("switch", "[Switched.]"),)),
    Compaction("- One.", "e2", 2, 900, 200),
    Reply("Tw", model="beta", outcome="failed", problem="It broke.", remedy="Mend it."),
]
ENTRIES = [Entry(body, f"e{n - 1}" if n else None, f"e{n}", float(n)) for n, body in enumerate(BODIES)]


def sql(script):
    with closing(sqlite3.connect(Paths.for_user().store)) as db:
        db.executescript(script)


@pytest.fixture
def store():
    with open_store() as store:
        store.append(INFO, ENTRIES)
        yield store


def test_every_kind_of_entry_comes_back_as_it_went_in(store):
    session = store.load("ABC")
    assert (list(session.entries), session.skipped, session.info.messages) == (ENTRIES, 0, 4)


def test_a_store_of_format_1_opens_whole():
    Paths.for_user().data.mkdir()
    sql(Path(__file__).with_name("format-1.sql").read_text(encoding="utf-8"))
    with open_store() as store:
        assert list(store.load("abc123").entries) == ENTRIES
        assert [draft.text for draft in store.drafts("abc123")] == ["Unsent"]
        assert [entry.body for entry in store.load("def456").entries] == AGENT_BODIES
        assert (store.names("favourites"), store.names("grants:/somewhere")) == (["groq:m"], ["shell:git commit"])


def test_the_samples_hold_every_kind_of_entry():
    assert {type(body) for body in (*BODIES, *AGENT_BODIES)} == set(get_args(Body))


def test_the_files_are_private(store):
    files = list(Paths.for_user().data.iterdir())
    assert len(files) == 3
    assert {stat.S_IMODE(file.stat().st_mode) for file in files} == {0o600}


def test_a_stale_window_gets_a_branch_and_overwrites_nothing(store):
    ours, theirs = Entry(Prompt("Ours"), "e6"), Entry(Prompt("Theirs"), "e6")
    assert store.append(INFO, [theirs]).id == INFO.id
    branch = store.append(INFO, [ours])
    assert list(store.load(INFO.id).entries) == [*ENTRIES, theirs]
    assert list(store.load(branch.id).entries) == [*ENTRIES, ours]


def test_a_late_save_does_not_reopen_a_reply_that_is_sealed(store):
    store.save_pending(INFO.id, ENTRIES[-1])
    assert not store.load(INFO.id).is_being_answered


def test_a_pending_reply_is_recovered_only_once_its_writer_is_dead(store):
    store.save_pending(INFO.id, Entry(Reply("Half an ans"), "e6"))
    assert len(store.load(INFO.id).entries) == len(ENTRIES)
    sql("UPDATE pending SET owner = '1:0'")
    for _ in range(2):
        (reply,) = (entry.body for entry in store.load(INFO.id).entries[len(ENTRIES) :])
        assert (reply.text, reply.outcome) == ("Half an ans", "interrupted")


@pytest.mark.parametrize(
    "damage",
    [
        "UPDATE entries SET body = zeroblob(40) WHERE id = 'e2'",
        "UPDATE entries SET body = '' WHERE id = 'e2'",
        "UPDATE entries SET body = '{\"text\": 5}' WHERE id = 'e2'",
        "UPDATE entries SET kind = 'unheard of' WHERE id = 'e2'",
        "DELETE FROM entries WHERE id = 'e2'",
    ],
)
def test_a_damaged_record_costs_only_itself(store, damage):
    sql(damage)
    session = store.load(INFO.id)
    assert (list(session.entries), session.skipped) == (ENTRIES[:2] + ENTRIES[3:], 1)


def test_a_field_that_makes_no_sense_does_not_cost_the_words(store):
    sql("""UPDATE entries SET body = '{"text": "Kept", "outcome": "new", "usage": 7, "more": 1}' WHERE id = 'e2'""")
    assert store.load(INFO.id).entries[2].body == Reply("Kept")


def test_a_store_from_a_newer_version_is_refused_unchanged(store):
    store.close()
    sql(f"PRAGMA user_version = {FORMAT_VERSION + 1}")
    before = Paths.for_user().store.read_bytes()
    with pytest.raises(StoreError, match="newer Tuffy"):
        store.sessions()
    assert Paths.for_user().store.read_bytes() == before


def test_an_id_must_name_exactly_one_session(store):
    store.append(SessionInfo("abd", "", "", "", 0, 0), ENTRIES[:1])
    for wanted, cause in (("ab", "Several"), ("%", "No session"), ("zz", "No session")):
        with pytest.raises(UsageError, match=cause):
            store.load(wanted)


def test_the_export_holds_the_whole_chat(store):
    markdown = as_markdown(store.load(INFO.id))
    for part in ("# A title", "## You\n\nTwo?", "## alpha", "Hm.", "One.", "Switched to beta", "900 → 200", "It broke"):
        assert part in markdown
