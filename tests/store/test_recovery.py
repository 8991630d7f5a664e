import random
import sqlite3
import stat
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest

from tests.store.support import add, assert_sound, chain, files_in, found, sample, sql, texts_of
from tests.support.sessions import open_store
from tuffy_tui.core.entries import Entry, Reply
from tuffy_tui.core.errors import StoreError
from tuffy_tui.core.paths import Paths
from tuffy_tui.store import recovery
from tuffy_tui.store.store import Draft, SessionGoneError

PAGE = 4096
TEXTS = {
    f"s{session}": [f"said{session}x{n} " + "北京 words " * (2000 if n == 5 else 20) + "end" for n in range(12)]
    for session in range(6)
}


@pytest.fixture
def path():
    with open_store() as store:
        for session, texts in TEXTS.items():
            add(store, session, *texts, title=f"Title {session}")
        store.set_pinned("s1", True)
        store.replace_drafts([], [Draft("s1", "Unsent"), Draft("/somewhere", "New")])
        store.set_state("last_model", "alpha")
    return Paths.for_user().store


def overwrite(path, start, data):
    """From another process, since closing the file in this one would drop the locks of its connections."""
    script = "import sys; f = open(sys.argv[1], 'r+b'); f.seek(int(sys.argv[2])); f.write(sys.stdin.buffer.read())"
    subprocess.run([sys.executable, "-ISc", script, path, str(start)], input=data, check=True)


def root_of(path, name):
    with closing(sqlite3.connect(path)) as db:
        return (db.execute("SELECT rootpage FROM sqlite_master WHERE name = ?", (name,)).fetchone()[0] - 1) * PAGE


def page_with(path, words):
    return path.read_bytes().index(words) // PAGE * PAGE


def read_all(store):
    """Twice, as what was read before the damage was met may have been wrong."""
    for _ in range(2):
        store.search("words")
        store.drafts("s1"), store.state("last_model"), store.recent_prompts(99), store.latest("/somewhere")
        library = {info.id: texts_of(store.load(info.id).entries) for info in store.sessions()}
    return library


HARMLESS = {
    "the header": lambda path: overwrite(path, 0, b"This is no database" * 5),
    "the application's id": lambda path: overwrite(path, 68, bytes(4)),
    "the version": lambda path: overwrite(path, 60, bytes(4)),
    "the first page": lambda path: overwrite(path, 0, bytes(PAGE)),
    "a table's definition": lambda path: overwrite(path, path.read_bytes().index(b"TABLE entries"), b"\xff\xfe"),
    "the root of the entries": lambda path: overwrite(path, root_of(path, "entries"), bytes(PAGE)),
    "an index": lambda path: overwrite(path, root_of(path, "entries_by_session"), b"\x55" * PAGE),
    "the search index": lambda path: overwrite(path, root_of(path, "words_1_data"), bytes(PAGE)),
    "the search index's own records": lambda _: sql("UPDATE words_1_data SET block = x'ffffffffffffffff'"),
}


@pytest.mark.parametrize("part", HARMLESS)
def test_damage_to_all_but_the_records_loses_nothing(path, store, part):
    HARMLESS[part](path)
    damaged = path.read_bytes()
    assert read_all(store) == TEXTS
    (notice,) = store.take_notices()
    (aside,) = map(Path, store.health().set_aside)
    assert "6 chats, 72 messages. No message is known to be missing" in notice.text
    assert (aside.name in notice.remedy, aside.read_bytes() == damaged, store.take_notices()) == (True, True, [])
    assert (store.info("s1").is_pinned, found(store, "said3x4"), store.state("last_model")) == (True, ["s3"], "alpha")
    assert [draft.text for draft in store.drafts("s1") + store.drafts("/somewhere")] == ["Unsent", "New"]
    assert {stat.S_IMODE(file.stat().st_mode) for file in path.parent.iterdir()} == {0o600}
    assert_sound(path)


def test_a_zeroed_page_costs_its_own_records_which_are_counted_and_named(path, store):
    start = page_with(path, b'"said2x8 ')
    page = path.read_bytes()[start : start + PAGE]
    overwrite(path, start, bytes(PAGE))
    left = {
        key: [text for text in texts if f'"{text.split()[0]} '.encode() not in page] for key, texts in TEXTS.items()
    }
    assert read_all(store) == left
    text = store.take_notices()[0].text
    assert f"at least {72 - sum(map(len, left.values()))} records of" in text
    assert [key for key in TEXTS if f"Title {key}" in text] == [key for key in TEXTS if left[key] != TEXTS[key]]
    assert store.load("s2").skipped == 0


def test_a_long_message_keeps_its_start(path, store):
    overwrite(path, page_with(path, "北京 words ".encode() * 300), bytes(PAGE))
    cut = read_all(store)["s0"][5]
    assert cut.startswith("said0x5 北京") and cut.endswith("lost to damage.]")
    assert "the end of 1 message" in store.take_notices()[0].text


def test_sessions_are_rebuilt_from_their_messages(path, store):
    overwrite(path, root_of(path, "sessions"), bytes(PAGE))
    assert read_all(store) == TEXTS
    assert store.info("s4").title.startswith("said4x0")
    assert "the title, folder and model of 6 chats" in store.take_notices()[0].text


def test_a_truncated_store_keeps_its_start(path, store):
    path.write_bytes(path.read_bytes()[: page_with(path, b'"said4x8 ') + 100])
    library = read_all(store)
    assert (library["s2"], library["s5"]) == (TEXTS["s2"], [])
    assert "Title s5" in store.take_notices()[0].text


def test_a_file_of_something_else_is_set_aside(store):
    store.path.parent.mkdir()
    store.path.write_text("Notes\n" * 999)
    assert store.sessions() == []
    assert "Not recovered: any chat" in store.take_notices()[0].text


def test_a_damaged_store_of_format_1_is_recovered(store):
    sql(sample(1))
    overwrite(store.path, 100, bytes(PAGE - 100))
    assert (len(store.load("abc123").entries), len(store.load("def456").entries)) == (7, 19)
    assert (found(store, "drop table"), store.names("favourites")) == (["abc123"], ["groq:m"])


@pytest.mark.parametrize("size_left", [None, 0])
def test_the_log_is_read_and_set_aside_too(path, store, size_left):
    (first,) = add(store, "late", "Only in the log")
    store.save_pending("late", Entry(Reply("Half"), first.id))
    crashed = files_in(path.parent)
    store.close()
    crashed[path.name] = bytes(len(crashed[path.name]))[:size_left]
    for name, data in crashed.items():
        path.with_name(name).write_bytes(data)
    read_all(store)
    saved = store.load("late")
    assert (texts_of(saved.entries), saved.is_being_answered) == (["Only in the log"], True)
    (aside,) = store.health().set_aside
    assert [Path(aside + suffix).read_bytes() for suffix in ("", "-wal")] == list(map(crashed.get, sorted(crashed)))


def test_other_windows_move_on_to_the_recovered_store(path, store):
    start = root_of(path, "words_1_idx")
    with open_store() as other, open_store() as idle:
        idle.sessions()
        leaf = other.load("s0").leaf
        other.set_state("written", "just before")
        overwrite(path, start, bytes(PAGE))
        before = files_in_another_process(path)
        assert found(store, "said3x4") == ["s3"]
        assert other.append(other.info("s0"), chain("After", parent=leaf)).id == "s0"
    assert (texts_of(store.load("s0").entries)[-1], store.state("written")) == ("After", "just before")
    (aside,) = store.health().set_aside
    assert files_in_another_process(Path(aside)) == before
    assert_sound(path)


def files_in_another_process(path):
    script = "import sys; [sys.stdout.buffer.write(open(sys.argv[1] + end, 'rb').read()) for end in ('', '-wal')]"
    return subprocess.run([sys.executable, "-ISc", script, path], capture_output=True, check=True).stdout


def test_a_window_whose_last_words_were_lost_is_asked_for_its_copy(path, store):
    saved = store.load("s5")
    store.close()
    overwrite(path, page_with(path, b'"said5x11 '), bytes(PAGE))
    read_all(store)
    with pytest.raises(SessionGoneError):
        store.append(saved.info, chain("More", parent=saved.leaf))


def test_windows_that_start_at_once_recover_once(path):
    overwrite(path, 0, bytes(PAGE))

    def start(_):
        with open_store() as store:
            return len(store.sessions()), len(store.take_notices()), len(store.health().set_aside)

    with ThreadPoolExecutor(4) as pool:
        assert sorted(pool.map(start, range(4))) == [(6, 0, 1)] * 3 + [(6, 1, 1)]


@pytest.mark.parametrize("moves", range(3))
def test_a_recovery_that_is_cut_short_is_finished_next_time(path, store, monkeypatch, moves):
    overwrite(path, 0, bytes(PAGE))
    allowed, rename = iter(range(moves)), Path.rename

    def rename_or_stop(source, target):
        if next(allowed, None) is None:
            raise KeyboardInterrupt
        return rename(source, target)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Path, "rename", rename_or_stop)
        store.sessions()
    assert (read_all(store), len(store.health().set_aside)) == (TEXTS, 1)


def test_with_no_room_to_recover_nothing_is_moved(path, store, monkeypatch):
    overwrite(path, 0, bytes(PAGE))
    before = files_in(path.parent)
    usage = recovery.shutil.disk_usage(path.parent)._replace(free=0)
    monkeypatch.setattr(recovery.shutil, "disk_usage", lambda _: usage)
    with pytest.raises(StoreError, match=r"damaged.*Free some disk space"):
        store.sessions()
    assert files_in(path.parent) == before


@pytest.mark.parametrize("seeds", [range(15), pytest.param(range(15, 400), marks=pytest.mark.slow)])
def test_a_run_of_noise_anywhere_costs_only_the_messages_near_it(path, seeds):
    sound = path.read_bytes()
    for seed in seeds:
        pick = random.Random(seed)
        for file in path.parent.iterdir():
            file.unlink()
        noise = pick.randbytes(pick.choice((8, 200, PAGE)))
        start = pick.randrange(72, pick.choice((PAGE * 16, len(sound))))
        path.write_bytes(sound[:start] + noise + sound[start + len(noise) :])
        with open_store() as store:
            add(store, "new", "Still writing")
            kept = {text for texts in read_all(store).values() for text in texts}
        lost = [text for texts in TEXTS.values() for text in texts if text not in kept]
        assert ("Still writing" in kept, len(lost) <= 22) == (True, True), seed
