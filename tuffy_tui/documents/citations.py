"""Finding which of the passages that a model was given its answer cites, or shows that it has used."""

import re
from collections.abc import Sequence

from tuffy_tui.core.passages import Passage, Source
from tuffy_tui.text.terms import all_terms_in, terms_in

_CODE = re.compile(r"```.*?(?:```|\Z)|`[^`\n]*`", re.DOTALL)
_NUMBERS = r"\d{1,6}(?:\s*(?:[,;–-]|and|&)\s*\d{1,6})*"
# Not `items[1]`, though "as it says[1]" is lost with it.
_CITATION = re.compile(
    rf"(?i)(?<![a-z_])[\[【]\^?({_NUMBERS})(?:[,:†][^\]】\n]*)?[\]】]|\b(?:passage|source)s? #?({_NUMBERS})"
)
_RUN = 3  # Of terms, which leave out the commonest words.
_SHORT_ANSWER = 4


def citations_in(answer: str) -> set[int]:
    numbers: set[int] = set()
    for match in _CITATION.finditer(_CODE.sub("", answer)):
        for first, last in re.findall(r"(\d+)(?:\s*[–-]\s*(\d+))?", match[1] or match[2]):
            numbers.update(range(int(first), min(int(last or first), int(first) + 100) + 1))
    return numbers


def attribute(answer: str, question: str, passages: Sequence[Passage]) -> list[Source]:
    """What the answer made of each passage.

    A passage is used if the answer has a run of its words that is not in the question and not in a cited passage, or
    a figure that only this passage has. A short answer uses the first passage that has all of its new words.
    """
    numbers, asked = citations_in(answer), set(terms_in(question))
    said = all_terms_in(_CITATION.sub(" ", answer))
    new = set(said) - asked
    terms = {each.number: all_terms_in(each.text) for each in passages}
    cited, used = [number for number in terms if number in numbers], list[int]()
    runs = {run for run in _runs(said) if len(set(run) - asked) > 1}.difference(*(_runs(terms[each]) for each in cited))
    figures = {term for term in new if term.isdigit() and len(term) > 2}
    for number in (each for each in terms if each not in cited):
        others = {term for other, own in terms.items() if other != number for term in own}
        is_only_source = 0 < len(new) <= _SHORT_ANSWER and new <= set(terms[number]) and not (cited or used)
        if (shared := runs & _runs(terms[number])) or (figures - others).intersection(terms[number]) or is_only_source:
            used.append(number)
            runs -= shared
    return [
        Source(each, "cited" if each.number in cited else "used" if each.number in used else "sent")
        for each in passages
    ]


def _runs(terms: Sequence[str]) -> set[tuple[str, ...]]:
    return set(zip(*(terms[start:] for start in range(_RUN)), strict=False))
