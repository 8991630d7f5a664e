import pytest

from tuffy_tui.agent.documents.questions import is_a_follow_up, query_in, scope_of, subjects_of
from tuffy_tui.core.attachments import Attachment, joined
from tuffy_tui.core.passages import Passage
from tuffy_tui.documents.citations import attribute, citations_in

PDF = Attachment("file", "a.pdf", "Text.")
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
                        "How many times is Rome mentioned?", "Read all of it: who died?", "review this",
                        "What are all the deadlines?"]),
        ("passages", ["Who rebuilt the kiln?", "What is the refund policy about shoes?", "Explain the warranty terms",
                      "Which of the two teams won?", "What is it made of?", "When does play resume after rain?",
                      "What does the executive summary say of costs?", "What is the test for summary judgment?",
                      "Summarise your answer", "Summarise that in a line", "What file formats does it take?",
                      "What documents do I need for a visa?", "Is Java on my résumé?", "Resume the work"]),
    ],
)  # fmt: skip
def test_the_scope_of_a_question(scope, questions):
    scopes = {each: scope_of(query_in(joined([PDF], each)), has_documents=True) for each in questions}
    assert scopes == dict.fromkeys(questions, scope)


def test_it_means_the_last_answer_unless_documents_came_with_the_question():
    assert [scope_of("Explain it", has_documents=each) for each in (False, True)] == ["passages", "summary"]


def test_only_the_mentions_that_attached_something_leave_the_query():
    typed = "Does @./a.pdf#3-5, @~/*.pdf or @A.pdf explain @dataclass and @gmail.com?"
    assert query_in(joined([PDF, PDF._replace(name="~/b.pdf")], typed)) == "Does or explain @dataclass and @gmail.com?"


def test_follow_ups_and_subjects():
    assert [is_a_follow_up(each) for each in ("And when did she die?", "Why?", "Who rebuilt the kiln?")] == [
        True,
        True,
        False,
    ]
    assert subjects_of('Which of these mention "Marsh End" or Rome? Be brief.') == ["Marsh End", "Rome"]
