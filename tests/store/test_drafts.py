import random

import pytest

from tests.store.sample import PICTURE, PICTURE_DATA
from tests.store.support import add, assert_sound, files_in, sample, sql
from tuffy_tui.core.attachments import Attachment, joined, merge_messages
from tuffy_tui.core.paths import Paths
from tuffy_tui.core.pictures import as_attachment
from tuffy_tui.store import opening
from tuffy_tui.store.deleting import delete_session
from tuffy_tui.store.store import Draft

PASTE = Attachment("paste", "", "xylophone 北京\n" * 110_000)
FILE = Attachment("file", "a.py", "marimba = 1\n" * 2000)
DOT = as_attachment("dot.gif", PICTURE)


def draft(typed, *attachments, place="a"):
    return Draft(place, joined(attachments, typed))


def is_on_disk(store, words):
    return any(words in data for data in files_in(store.path.parent).values())


def test_an_attachment_is_written_once_whatever_is_typed_or_attached_beside_it(store):
    store.read(lambda db: db.execute("PRAGMA wal_autocheckpoint = 0").fetchall())  # The log then keeps every write.
    log = opening.beside(store.path, "-wal")
    before, saved = opening.size_of(log), []
    typing = [draft("k" * keys, PASTE) for keys in range(28)]
    for each in [*typing, draft("", PASTE), draft("k", FILE, PASTE), draft("k", PASTE, FILE), draft("k", PASTE)]:
        store.replace_drafts(saved, [each])
        saved = [each]
        assert store.drafts("a") == saved
    assert 1 < (opening.size_of(log) - before) / len(PASTE.text.encode()) < 1.3


def test_any_text_comes_back_exactly_and_leaves_no_row_behind(store):
    pieces = ["<paste>\n", "<paste-2>\n", "\n</paste>", "\n</paste-2>", "\n\n", "\\", "\0", "<file>\na\n</file>"]
    chance, saved = random.Random(4), []
    for _ in range(300):
        new = [Draft(place, "".join(chance.choices([*pieces, *pieces[-1:] * 3, "\n\n"], k=5))) for place in "ab"]
        store.replace_drafts(saved, new)
        saved = new
        assert store.drafts("a") + store.drafts("b") == saved
    store.replace_drafts(saved, [])
    assert store.read(lambda db: db.execute("SELECT * FROM drafts").fetchall()) == []


def test_two_windows_drafts_keep_an_attachment_that_both_have(store):
    mine, theirs = draft("Mine", FILE), draft("Theirs", FILE, FILE)
    store.replace_drafts([], [mine])
    store.replace_drafts([], [theirs])
    assert store.drafts("a") == [mine, theirs]
    store.replace_drafts([mine], [moved := draft("Mine", FILE, place="b")])
    assert (store.drafts("a"), store.drafts("b")) == ([theirs], [moved])


def test_a_deleted_chat_takes_its_drafts_attachments_and_pictures_along(store):
    for session in "ab":
        add(store, session, "Hi")
    store.pictures.put({PICTURE.digest: PICTURE_DATA})
    store.replace_drafts([], [draft("One", FILE, DOT), draft("Two", DOT, place="b")])
    store.pictures.sweep(own_too=True)
    store.delete("a")
    assert (is_on_disk(store, b"marimba"), is_on_disk(store, PICTURE_DATA.encode())) == (False, True)
    store.delete("b")
    assert not is_on_disk(store, PICTURE_DATA.encode())


@pytest.mark.parametrize("is_damaged", [False, True])
def test_a_draft_of_format_3_keeps_its_attachment_until_it_is_replaced_or_deleted(store, is_damaged):
    old, new = draft("Old", FILE, place="abc123"), draft("New", FILE, place="abc123")
    sql(sample(3) + f"UPDATE drafts SET text = '{old.text}';")
    if is_damaged:
        store.path.write_bytes(bytes(4096) + store.path.read_bytes()[4096:])
    assert store.drafts("abc123") == [old]
    store.replace_drafts([old], [new])
    assert store.drafts("abc123") == [new]
    delete_session(store, Paths.for_user(), "abc123")
    assert is_on_disk(store, b"marimba") == is_damaged  # The damaged store is set aside unchanged.


@pytest.mark.parametrize(
    ("lost", "left"),
    [
        ("0", [draft("Typed", FILE, DOT).text]),
        ("id = ''", [draft("", FILE).text, draft("", DOT).text]),
        ("instr(text, 'marimba')", [draft("Typed", DOT).text]),
    ],
    ids=["nothing", "the draft", "an attachment"],
)
def test_a_recovery_keeps_each_part_of_a_draft_that_is_left(store, lost, left):
    add(store, "a", "Hi")
    store.replace_drafts([], [draft("Typed", FILE, DOT)])
    store.close()
    sql(f"PRAGMA secure_delete = ON; DELETE FROM drafts WHERE {lost}")
    store.path.write_bytes(bytes(4096) + store.path.read_bytes()[4096:])
    assert [each.text for each in store.drafts("a")] == left
    store.replace_drafts(store.drafts("a"), [whole := Draft("a", merge_messages(*left))])
    assert store.drafts("a") == [whole]
    assert_sound(store.path)


def test_an_attachment_that_is_cut_short_keeps_its_start_and_what_was_typed(store):
    store.replace_drafts([], [draft("Typed", PASTE, place="/somewhere")])
    store.close()
    data = store.path.read_bytes()
    middle = len(data) // 8192 * 4096
    store.path.write_bytes(data[:middle] + bytes(4096) + data[middle + 4096 :])
    (left,) = store.drafts("/somewhere")
    assert left.text.startswith("<paste>\nxylophone 北京") and left.text.endswith("\n\nTyped")
    assert "Drafts, favourites and permissions may be incomplete" in store.take_notices()[0].text
