"""Is this a good moment to compact? Four questions, after SelfCompact (Li et al., arXiv 2606.23525)."""

import re

from tuffy_tui.core.messages import Request

RUBRIC = """Pause the work, and answer four questions about our conversation, one line each.
C1: Has the latest step finished, with no thought left hanging?
C2: Would three to five plain facts be enough to carry on from here?
C3: Has something new been learnt since the last summary?
N1: Did three of the last four attempts bring nothing new?
Back each yes to C1, C2 or C3 with a short exact quotation from the conversation, like this:
C1: yes "the quotation"
N1: no"""
GRAMMAR = r"""root ::= "C1: " answer "\nC2: " answer "\nC3: " answer "\nN1: " ("yes" | "no")
answer ::= "no" | "yes \"" [^"\n]{8,80} "\""
"""
_SHORTEST_QUOTATION = 8


def says_compact(answer: str, chat: Request) -> bool:
    """Whether the answers say to compact.

    A yes counts only with words that are really in the chat. N1 has to be no, since a summary hides being stuck.
    """
    texts = (text for message in chat.messages[1:] for text in (message.text, *(each.text for each in message.results)))
    history = _plain(" ".join(texts))

    def is_backed(question: str) -> bool:
        match = re.search(rf"{question}\W+yes\b[^\"“\n]*[\"“]([^\"”\n]+)", answer, re.IGNORECASE)
        return bool(match and len(quoted := _plain(match[1])) >= _SHORTEST_QUOTATION and quoted in history)

    return all(map(is_backed, ("C1", "C2", "C3"))) and bool(re.search(r"N1\W+no\b", answer, re.IGNORECASE))


def _plain(text: str) -> str:
    return " ".join(text.casefold().split()).strip(".… ")
