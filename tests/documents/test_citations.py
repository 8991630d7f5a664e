import pytest

from tuffy_tui.agent.documents.questions import is_a_follow_up, query_in, scope_of, subject_of
from tuffy_tui.core.passages import Passage
from tuffy_tui.documents.citations import attribute, citations_in

PASSAGES = [
    Passage("a.pdf", "page 1", "The heron colony at Marsh End counted 412 nests in spring.", number=4),
    Passage("a.pdf", "page 2", "The brick kiln was rebuilt by Ottoline Verga after the great flood.", number=5),
    Passage("a.pdf", "page 3", "Nests of the heron colony are checked each week.", number=6),
]


@pytest.mark.parametrize(
    ("answer", "numbers"),
    [
        ("So [4]. And [5, 7][9]", {4, 5, 7, 9}),
        ("See [2-4] and passage 8, or 【1】 and [^6]", {1, 2, 3, 4, 6, 8}),
        ("`a [1]` and items[2]\n```\nx = [3]\n```", set()),
    ],
)
def test_citations_are_read_outside_code(answer, numbers):
    assert citations_in(answer) == numbers


@pytest.mark.parametrize(
    ("answer", "uses"),
    [
        ("There were 412 [4].", "cited sent sent"),
        ("The heron colony had 412 nests, which is a great many for a place of that size.", "used sent sent"),
        ("Ottoline Verga.", "sent used sent"),
        ("It was rebuilt by Ottoline Verga, who was widely admired in her day [6].", "sent used cited"),
        ("I do not know how many nests the heron colony has [9].", "sent sent sent"),
    ],
)
def test_only_what_the_question_did_not_say_shows_a_use(answer, uses):
    sources = attribute(answer, "How many nests has the heron colony?", PASSAGES)
    assert " ".join(source.use for source in sources) == uses


@pytest.mark.parametrize(
    ("scope", "questions"),
    [
        ("summary", ["Summarise this", "@a.pdf tl;dr", "What is @a.pdf about?", "what's this document about",
                     "Give me the key points",
                     "Fasse das Dokument zusammen", "Résume ce texte", "总结一下", "explain @a.pdf"]),
        ("every part", ["Which of these mention the merger?", "List all the deadlines", "which files talk about tax",
                        "How many times is Rome mentioned?", "Read all of it: who died?", "review this"]),
        ("passages", ["Who rebuilt the kiln?", "What is the refund policy about shoes?", "Explain the warranty terms",
                      "Which of the two teams won?", "What is it made of?", "When does play resume after rain?"]),
    ],
)  # fmt: skip
def test_the_scope_of_a_question(scope, questions):
    assert {each: scope_of(query_in(each)) for each in questions} == dict.fromkeys(questions, scope)


def test_follow_ups_and_subjects():
    assert [is_a_follow_up(each) for each in ("And when did she die?", "Why?", "Who rebuilt the kiln?")] == [
        True,
        True,
        False,
    ]
    assert subject_of('Which of these mention "Marsh End"? Be brief.') == "Marsh End"
