"""A store that is locked, full or read-only is sound, and works again as soon as it can."""

import os
import resource
import shutil
import sqlite3
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from pathlib import Path

import pytest

from tests.store.support import add, assert_sound, chain, files_in, found, sample, sql, texts_of
from tests.support.sessions import open_store
from tuffy_tui.core.entries import Entry, Reply
from tuffy_tui.core.errors import StoreError
from tuffy_tui.store import opening
from tuffy_tui.store.store import Store

NOBODY = 65534
LOCKS = {"a writer": "BEGIN IMMEDIATE", "the whole file": "PRAGMA locking_mode = EXCLUSIVE; BEGIN EXCLUSIVE"}


@contextmanager
def locked(path, how):
    with closing(sqlite3.connect(path, isolation_level=None)) as db:
        db.executescript(LOCKS[how])
        yield


@contextmanager
def room_for(size):
    """No file may be written beyond this size."""
    usual = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, usual[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, usual)


@pytest.fixture
def plain_store(monkeypatch):
    """The store of a user whom permissions bind, as they do not bind root."""
    with open_store() as store:  # Imports what that user may not be able to read.
        store.save_pending("a", Entry(Reply(), add(store, "a", "Hi")[0].id))
        store.search("hi"), store.health()
    is_root = os.getuid() == 0
    if is_root:
        os.setresuid(NOBODY, NOBODY, 0)
    try:
        with tempfile.TemporaryDirectory(dir="/tmp") as home:
            monkeypatch.setenv("TUFFY_HOME", home)
            with open_store() as store:
                yield store
    finally:
        if is_root:
            os.setresuid(0, 0, 0)


def set_writable(folder, is_writable):
    for path in (folder, *folder.iterdir()):
        path.chmod((0o500 if path.is_dir() else 0o400) | 0o200 * is_writable)


@pytest.mark.parametrize("how", LOCKS)
def test_a_lock_is_waited_for(store, how):
    add(store, "a", "Hi")
    store.close()

    def write():
        with open_store() as window:
            add(window, "b", "Waited")

    with ThreadPoolExecutor(1) as pool:
        with locked(store.path, how):
            writing = pool.submit(write)
            with pytest.raises(TimeoutError):
                writing.result(0.2)
        writing.result()
    assert found(store, "waited") == ["b"]


@pytest.mark.parametrize("how", LOCKS)
@pytest.mark.parametrize("version", [1, 2])
def test_a_lock_that_stays_is_reported_and_never_taken_for_damage(store, monkeypatch, how, version):
    monkeypatch.setattr(opening, "BUSY_SECONDS", 0.02)
    sql(sample(version) + "PRAGMA journal_mode = WAL;")
    with locked(store.path, how):
        with pytest.raises(StoreError, match=r"locked.*Wait for"):
            add(store, "b", "Hi")
        assert "damaged" not in store.health().problem
    add(store, "b", "Hi")
    assert (len(store.load("abc123").entries), store.health().set_aside) == (7, ())


def test_reading_does_not_wait_for_a_writer(store):
    add(store, "a", "Hi")
    with locked(store.path, "a writer"), open_store() as window:
        assert (texts_of(window.load("a").entries), found(window, "hi")) == (["Hi"], ["a"])


def test_a_full_disk_is_named_and_costs_only_the_write_that_failed(store):
    (first,) = add(store, "a", "Hi")
    more = chain("Long " * 9000, parent=first.id)
    store.read(lambda db: db.execute("PRAGMA max_page_count = 1").fetchall())
    with pytest.raises(StoreError, match=r"full.*Free some disk space"):
        store.append(store.info("a"), more)
    assert (store.load("a").entries, found(store, "long")) == ((first,), [])
    store.read(lambda db: db.execute("PRAGMA max_page_count = 99999").fetchall())
    assert (store.append(store.info("a"), more).id, store.load("a").entries) == ("a", (first, *more))
    assert_sound(store.path)


@pytest.mark.parametrize("size", [0, 5000, 40_000])
@pytest.mark.parametrize("version", [1, 2])
def test_with_no_room_at_launch_nothing_is_harmed(store, size, version):
    sql(sample(version) + "PRAGMA journal_mode = WAL;")
    with room_for(size):
        assert (len(store.load("abc123").entries), found(store, "北京")) == (7, ["abc123"])
        with pytest.raises(StoreError, match="space"):
            add(store, "b", "Long " * 9000)
    add(store, "b", "Long " * 9000)
    assert (found(store, "long"), found(store, "北京"), store.health().set_aside) == (["b"], ["abc123"], ())
    assert_sound(store.path)


def test_a_disk_too_full_to_open_the_store_on_is_named(store, monkeypatch):
    sql(sample(2) + "PRAGMA journal_mode = WAL;")
    usage = shutil.disk_usage(store.path)._replace(free=0)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage)
    with room_for(0), pytest.raises(StoreError, match=r"the disk is full.*Free some"):
        add(store, "b", "Hi")


@pytest.mark.parametrize("version", [1, 2])
@pytest.mark.parametrize("has_log", [False, True])
def test_a_read_only_store_is_read_and_is_written_again_once_it_can_be(plain_store, version, has_log):
    store, folder = plain_store, plain_store.path.parent
    sql(sample(version) + "PRAGMA journal_mode = WAL;")
    with closing(sqlite3.connect(store.path)) as db:
        db.executescript("INSERT INTO state VALUES ('last', 'words')")
        crashed = files_in(folder)
    for name, data in crashed.items() if has_log else ():
        (folder / name).write_bytes(data)
    set_writable(folder, False)
    before = files_in(folder)
    assert (len(store.load("abc123").entries), found(store, "北京"), store.state("last")) == (7, ["abc123"], "words")
    with pytest.raises(StoreError, match=r"read-only.*can be written"):
        add(store, "b", "Later")
    assert (store.health().problem, files_in(folder)) == ("", before)
    set_writable(folder, True)
    add(store, "b", "Later")
    assert (found(store, "later"), store.state("last"), store.health().set_aside) == (["b"], "words", ())


def test_a_folder_in_which_no_store_can_be_made_is_reported(plain_store):
    home = plain_store.path.parent.parent
    set_writable(home, False)
    with pytest.raises(StoreError, match=r"Permission denied.*can be written"):
        add(plain_store, "a", "Hi")
    set_writable(home, True)
    add(plain_store, "a", "Hi")
    assert found(plain_store, "hi") == ["a"]


def test_a_store_in_a_folder_of_any_name_opens(tmp_path):
    with closing(Store(Path(tmp_path, "a?mode=ro#b %41 é[1]", "sessions.db"))) as store:
        add(store, "a", "Hi")
        assert (found(store, "hi"), store.health().sessions) == (["a"], 1)
