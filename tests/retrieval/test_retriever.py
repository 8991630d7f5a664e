"""The retriever, on tables of its own and made-up vectors."""

import random
import sqlite3

import numpy as np
import pytest

from tuffy_tui.retrieval.keywords import Depth
from tuffy_tui.retrieval.passages import split_passages
from tuffy_tui.retrieval.retriever import Retriever, Weights
from tuffy_tui.retrieval.tables import Tables
from tuffy_tui.text.terms import all_terms_in, terms_in, with_word_starts

TABLES, WEIGHTS = Tables("texts", "terms", "vectors", "owner"), Weights(0.5, 2, 0.75)


@pytest.fixture
def db():
    db = sqlite3.connect(":memory:")
    db.executescript("""
        CREATE TABLE texts (number INTEGER PRIMARY KEY, words TEXT);
        CREATE VIRTUAL TABLE terms USING fts5(words, content = '', detail = none, tokenize = 'ascii');
        CREATE TABLE vectors (number INTEGER PRIMARY KEY, owner INTEGER UNIQUE, scope TEXT, vector BLOB);
    """)
    yield db
    db.close()


def vector(seed):
    return np.random.default_rng(seed).integers(-127, 128, 384, np.int8).tobytes()


def add(db, text, vector=None, scope=""):
    words = " ".join(all_terms_in(text))
    number = db.execute("INSERT INTO texts VALUES (NULL, ?)", (words,)).lastrowid
    db.execute("INSERT INTO terms (rowid, words) VALUES (?, ?)", (number, f"{scope} {words}"))
    if vector:
        db.execute("INSERT INTO vectors VALUES (NULL, ?, ?, ?)", (number, scope, vector))
    return number


def found(db, query, vector=None, scopes=("",), retriever=None):
    matches = (retriever or Retriever(TABLES, WEIGHTS)).search(db, terms_in(query), vector, scopes)
    return [match.number for match in matches]


def test_nothing_matches_in_an_empty_table_or_with_no_terms(db):
    assert found(db, "otter", vector(0)) == []
    add(db, "otter")
    assert (found(db, "the"), found(db, "heron")) == ([], [])


def test_a_score_is_the_cosine_plus_a_share_of_bm25_and_words_stand_in_for_a_missing_vector(db):
    embedded, bare = add(db, "otter river", vector(1)), add(db, "otter river")
    first, second = Retriever(TABLES, WEIGHTS).search(db, ["otter", "river"], vector(1))
    assert first == pytest.approx((embedded, 1.5, 1, 1), abs=1e-4)
    assert (second[:3], second.meaning) == (pytest.approx((bare, 1.2, 1)), None)


def test_rare_words_short_rows_and_then_new_rows_come_first(db):
    long, rare = add(db, "otter " + "filler " * 20), add(db, "otter bank")
    common = [add(db, "river bank") for _ in range(60)]
    assert found(db, "otter") == [rare, long]
    assert found(db, "otter river")[:3] == [rare, common[-1], common[-2]]


def test_an_old_row_is_found_by_a_rare_word_or_by_all_its_common_ones(db):
    with_rare, with_all = add(db, "river otter"), add(db, "river bank")
    for _ in range(30):
        add(db, "river"), add(db, "bank")
    shallow = Retriever(TABLES, WEIGHTS, Depth(rows=5, shortlist=3))
    assert [found(db, query, retriever=shallow)[0] for query in ("river otter", "river bank")] == [with_rare, with_all]


def test_only_the_scopes_asked_for_are_searched(db):
    here, there = add(db, "otter", vector(1), "§here"), add(db, "otter", vector(1), "§there")
    assert found(db, "otter", vector(1), ["§here"]) == [here]
    assert found(db, "", vector(1), ["§here", "§there"]) == [there, here]


def test_the_nearest_of_many_vectors_is_found_and_a_damaged_one_is_near_nothing(db):
    numbers = [add(db, "row", vector(seed)) for seed in range(600)]
    damaged = add(db, "otter", b"short")
    noisy = (np.frombuffer(vector(7), np.int8) // 2 + np.frombuffer(vector(999), np.int8) // 2).tobytes()
    matches = Retriever(TABLES, Weights(0, 2, 0)).search(db, ["otter"], noisy)
    assert (matches[0].number, {each.number: each.meaning for each in matches}[damaged]) == (numbers[7], 0)


def test_the_index_in_memory_follows_vectors_that_are_deleted_or_made_again(db):
    retriever, first, second = Retriever(TABLES, WEIGHTS), add(db, "a", vector(1)), add(db, "b", vector(2))
    assert found(db, "", vector(1), retriever=retriever) == [first, second]
    db.execute("DELETE FROM vectors WHERE owner = ?", (first,))
    assert found(db, "", vector(1), retriever=retriever) == [second]
    db.execute("DELETE FROM vectors")
    add(db, "c", vector(3)), add(db, "d", vector(4))
    assert found(db, "", vector(3), retriever=retriever) == [3, 4]


@pytest.mark.parametrize(
    ("text", "query"),
    [("我住在北京", "北京"), ("Le café", 'CAFE" OR (*'), ("parseConfigFile", "parse_config"), ("Моя такса", "ТАКСА")],
)
def test_words_match_in_any_script_and_are_never_syntax(db, text, query):
    add(db, "Something else")
    assert [add(db, text)] == found(db, query)


def test_the_starts_of_words_match_other_forms():
    one, other = (set(with_word_starts(terms_in(word))) for word in ("Verteidigung", "verteidigen"))
    assert one & other == {"vertei§"}


def test_passages_add_up_to_the_text_and_keep_to_their_size():
    chance, parts = random.Random(0), ["word ", "Sentence. ", "\n", "\n\n", "x" * 90, "   "]
    for _ in range(300):
        text, size = "".join(chance.choices(parts, k=chance.randrange(80))), chance.randrange(20, 200)
        passages = list(split_passages(text, size, by_lines=chance.random() < 0.5))
        assert "".join(passages) == text
        assert all(0 < len(each) <= size for each in passages)


def test_passages_end_at_paragraphs_and_else_at_sentences_in_any_script():
    paragraph = "One sentence here. Another one there.\n\n"
    assert list(split_passages(paragraph * 3, 60)) == [paragraph] * 3
    assert list(split_passages("我的猫叫小白。" * 4, 48)) == ["我的猫叫小白。" * 2] * 2
