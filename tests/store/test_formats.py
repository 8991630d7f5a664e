import sqlite3
import stat
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from typing import get_args

import pytest

from tests.store.sample import (
    AGENT_BODIES,
    DOCUMENTS,
    ENTRIES,
    MEMORIES,
    PICTURE,
    PICTURE_CHAT,
    PICTURE_DATA,
    TREE,
    TREE_INFO,
    UNFINISHED,
    WORK,
    WORK_DRAFT,
)
from tests.store.support import add, assert_sound, chain, files_in, found, sample, sql
from tests.support.sessions import open_store
from tuffy_tui.core.entries import Body
from tuffy_tui.core.errors import StoreError
from tuffy_tui.store import forgetting, index, memories, memory_jobs
from tuffy_tui.store.schema import FORMAT_VERSION
from tuffy_tui.store.store import Store

FORMATS = range(1, FORMAT_VERSION + 1)
NEWER = f"PRAGMA user_version = {FORMAT_VERSION + 1}"


def contents(path):
    with closing(sqlite3.connect(path)) as db:
        return [*db.execute("PRAGMA user_version"), *db.iterdump()]


def layout(path):
    with closing(sqlite3.connect(path)) as db:
        return {name: "".join(made.split()) for name, made in db.execute("SELECT name, sql FROM sqlite_master") if made}


@pytest.mark.parametrize("version", FORMATS)
def test_the_sample_of_each_format_opens_whole_and_can_be_used(store, version):
    sql(sample(version))
    assert list(store.load("abc123").entries) == ENTRIES
    assert [entry.body for entry in store.load("def456").entries] == AGENT_BODIES
    assert [draft.text for draft in store.drafts("abc123")] == ["Unsent"]
    assert (store.names("favourites"), store.names("grants:/somewhere")) == (["groq:m"], ["shell:git commit"])
    assert [found(store, query) for query in ("北京", "drop tab", "an agent")] == [["abc123"], ["abc123"], ["def456"]]
    assert store.append(store.info("abc123"), chain("Later", parent="e6")).id == "abc123"
    store.delete("def456")
    assert (found(store, "later"), found(store, "fix it")) == (["abc123"], [])
    assert_sound(store.path)


@pytest.mark.parametrize("version", FORMATS[:-1])
def test_an_older_sample_gets_the_tables_of_today(store, version):
    sql(sample(version))
    store.sessions()
    with closing(sqlite3.connect(today := store.path.with_name("today.db"))) as db:
        db.executescript(sample(FORMAT_VERSION))
    assert layout(store.path) == layout(today)


@pytest.mark.parametrize("version", FORMATS[1:])
def test_a_sample_keeps_its_branches_marks_and_unfinished_reply(store, version):
    sql(sample(version))
    saved = store.load(TREE_INFO.id)
    assert (saved.info, saved.entries, saved.others) == (TREE_INFO, (*TREE[:3], TREE[5]), tuple(TREE[3:5]))
    assert found(store, "cafe") == found(store, "parse_reply") == [TREE_INFO.id]
    assert store.load("0ff").entries[-1].body.text == UNFINISHED.body.text


@pytest.mark.parametrize("is_damaged", [False, True])
@pytest.mark.parametrize("version", FORMATS[2:])
def test_a_sample_keeps_its_memories_and_their_work_even_through_a_recovery(store, version, is_damaged):
    sql(sample(version))
    if is_damaged:
        store.path.write_bytes(bytes(4096) + store.path.read_bytes()[4096:])
    assert store.read(memories.listed) == MEMORIES
    assert store.read(lambda db: memories.listed(db, "zoe")) == MEMORIES[:1]
    assert [memory_job[:2] for memory_job in store.read(memory_jobs.due)] == [("abc123", "summary")]
    assert [store.read(lambda db, id=id: memories.is_forgotten(db, id, 1)) for id in ("a4", "e4")] == [True, False]
    assert sum("1 fact and 2 episodes" in notice.text for notice in store.take_notices()) == is_damaged
    assert store.state("memory:example.com") == "recalled"


@pytest.mark.parametrize("is_damaged", [False, True])
@pytest.mark.parametrize("version", FORMATS[2:])
def test_a_samples_pictures_and_recalled_copies_are_kept_until_they_are_deleted(store, version, is_damaged):
    sql(sample(version))
    if is_damaged:
        store.path.write_bytes(bytes(4096) + store.path.read_bytes()[4096:])
    store.pictures.sweep(own_too=True)
    assert list(store.load("5ee").entries) == PICTURE_CHAT
    assert store.pictures.get([PICTURE.digest]) == {PICTURE.digest: PICTURE_DATA}
    store.erase(lambda db: forgetting.forget(db, MEMORIES[:1]))
    assert "Zoë" not in str(store.load("5ee").entries)
    store.delete("5ee")
    assert store.pictures.get([PICTURE.digest]) == {}
    assert_sound(store.path)


@pytest.mark.parametrize("version", FORMATS[3:])
def test_a_sample_keeps_what_tuffy_did_by_itself_and_a_drafts_attachments(store, version):
    sql(sample(version))
    assert list(store.load("90b").entries) == WORK
    assert store.drafts("90b") == ([WORK_DRAFT] if version >= 5 else [])


@pytest.mark.parametrize("version", FORMATS[5:])
def test_a_sample_keeps_its_documents(store, version):
    sql(sample(version))
    assert list(store.load("d0c").entries) == DOCUMENTS


def test_the_latest_sample_has_every_kind_of_entry_and_the_tables_of_today(store, tmp_path):
    """If not, an older Tuffy would misread what this one writes: add a format, with its step and its sample."""
    sql(sample(FORMAT_VERSION))
    made = layout(store.path)
    tables = [name for name in made if made[name].startswith("CREATETABLE")]
    assert [name for name in tables if f"INTO {name} VALUES" not in sample(FORMAT_VERSION)] == []
    sessions = [store.load(info.id) for info in store.sessions()]
    assert {type(entry.body) for each in sessions for entry in (*each.entries, *each.others)} == set(get_args(Body))
    with closing(Store(tmp_path / "new.db")) as new:
        add(new, "a", "Hi")
    assert layout(new.path) == layout(store.path)
    assert (store.take_notices(), store.health().backups) == ([], ())


def test_a_migration_is_backed_up_first_and_told_of_once_however_many_windows_start(store):
    sql(sample(1))
    before = contents(store.path)

    def start(_):
        with open_store() as window:
            return len(window.sessions()), window.take_notices()

    with ThreadPoolExecutor(4) as pool:
        counts, notices = zip(*pool.map(start, range(4)), strict=True)
    ((notice,),) = filter(None, notices)
    (backup,) = map(Path, store.health().backups)
    assert (counts, backup.name in notice.remedy) == ((2,) * 4, True)
    assert (contents(backup), stat.S_IMODE(backup.stat().st_mode)) == (before, 0o600)


def test_a_migration_that_is_cut_short_changes_nothing_and_is_done_next_time(store, monkeypatch):
    sql(sample(1))
    before = contents(store.path)

    def stop(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(index, "add", stop)
        store.sessions()
    assert contents(store.path) == contents(store.health().backups[0]) == before
    assert found(store, "北京") == ["abc123"]


@pytest.mark.parametrize("has_crashed", [False, True])
def test_a_store_from_a_newer_version_is_refused_unchanged(store, has_crashed):
    add(store, "a", "Hi")
    sql(NEWER)
    with_log = files_in(store.path.parent)
    store.close()
    for name, data in with_log.items() if has_crashed else ():
        store.path.with_name(name).write_bytes(data)
    before = files_in(store.path.parent)
    for use in (store.sessions, lambda: add(store, "b", "Hi"), lambda: store.delete("a")):
        with pytest.raises(StoreError, match=r"newer Tuffy.*Update"):
            use()
    assert ("newer Tuffy" in store.health().problem, store.take_notices()) == (True, [])
    store.close()
    assert files_in(store.path.parent) == before


def test_an_open_window_stops_writing_when_a_newer_one_migrates(store):
    add(store, "a", "Hi")
    sql(NEWER)
    with pytest.raises(StoreError, match="newer Tuffy"):
        add(store, "b", "Hi")


def test_another_programs_database_is_left_alone(store):
    sql("CREATE TABLE recipes (name)")
    before = files_in(store.path.parent)
    with pytest.raises(StoreError, match="another program's"):
        store.sessions()
    assert files_in(store.path.parent) == before
