"""Finding facts in what a user typed. A model only judges and labels a sentence: the sentence itself is kept."""

import json
import re
from collections.abc import Iterator

from tuffy_tui.core.attachments import split
from tuffy_tui.core.messages import Message
from tuffy_tui.text.terms import terms_in

MOST_TOKENS = 24
_LONGEST_MESSAGE, _LONGEST_SENTENCE, _MOST_SENTENCES, _MOST_WORDS_OF_A_VALUE = 1500, 200, 3, 3
_QUOTED = re.compile(r"```.*?(?:```|\Z)|^(?:>|    |\t)[^\n]*|:[ \t]*\n.*", re.DOTALL | re.MULTILINE)
_TASK_ON_A_TEXT = re.compile(
    r"(?i)\b(?:translate|proofread|rewrite|rephrase|summari[sz]e|pretend|imagine|suppose|role-?play|"
    r"(?:he|she|they) (?:wrote|said|says)|(?:this|the following) (?:text|email|message|letter|sentence))\b"
)
_SENTENCE = re.compile(r"(?:[^.!?\n]|[.!?](?!\s|$))+[.!?]*")
_QUESTION_AFTER = re.compile(r"(?i)[,;] +(?:so |and |but )?(?:what|how|which|where|why|can|could|do|is|any|should)\b.*")
_LEAD_IN = re.compile(r"(?i)^(?:(?:hi|hello|hey|ok|okay|so|well|please|remember that|remember|note that)\b[,:!]? +)+")
_IN_THE_FIRST_PERSON = re.compile(r"(?i)^(?:[\w']+,? ){0,4}?(?:i|we|my|our|call me|this (?:project|repo|codebase))\b")
_DOUBTFUL = re.compile(
    r"(?i)[?\"“”]|^(?:what|how|why|when|who|can|could|do|should|write|tell|give|show|help|fix|make|explain|check|list"
    r"|read|run|open|find|add|change|update|delete|remove|create|forget|don't|thanks?)\b"
    r"|\b(?:if|maybe|perhaps|might|would|wish|wonder\w*|guess|not sure|today|tonight|right now|this morning|yesterday"
    r"|tomorrow|errors?|bugs?|you|your|password|passphrase|secret|token|api key|pin|ssn|card number)\b"
    r"|\b(?:i|we)(?:'m|'re| am| are| just| really| still| also| don't| do not)* (?:need|want|think|mean|see|agree|hope"
    r"|understand|know|feel\w*|try\w*|tried|get\w*|got|looking|asking|can't|cannot|will|should)\b|\bi'(?:d|ll)\b"
    r"|\b(?:it|that|this|these|those)[.!]*$"
)
_ASKS_TO_REMEMBER = re.compile(r"(?i)\b(?:remember|memori[sz]e|keep in mind|note that|make a note|from now on)\b")
_NEGATION = re.compile(r"(?i)\b(?:not|no|never|without)\b|n['’]t\b")
_INSTRUCTION = (
    "Label each sentence. If it tells a lasting fact about the speaker's life, tastes or work, answer with "
    '"topic: value". If it is a passing state, a reaction or a remark, answer "none".'
)
_EXAMPLES = (
    ("Our tortoise answers to Pickle.", "tortoise name: Pickle"),
    ("I'm a bit bored.", "none"),
    ("I never eat shellfish.", "diet: shellfish"),
    ("My screen just froze again.", "none"),
    ("We ship with Docker.", "shipping tool: Docker"),
    ("I have a quick question.", "none"),
)


def statements(message: str) -> list[str]:
    """The sentences that may state a lasting fact. Attachments, quotations, questions and secrets never do."""
    typed = split(message)[1]
    if len(typed) > _LONGEST_MESSAGE or _TASK_ON_A_TEXT.search(typed):
        return []
    sentences = (_LEAD_IN.sub("", _QUESTION_AFTER.sub(".", each)) for each in _sentences(typed))
    return [
        sentence
        for sentence in sentences
        if len(sentence) <= _LONGEST_SENTENCE
        and _IN_THE_FIRST_PERSON.match(plain := sentence.replace("’", "'"))
        and not _DOUBTFUL.search(plain)
        and len(terms_in(sentence)) >= (2 if plain.lower().startswith(("my ", "our ")) else 1)  # "My dog" is no fact.
    ][:_MOST_SENTENCES]


def question(sentence: str) -> list[Message]:
    """Few-shot messages that ask for a sentence's label. They start and end with the user, to follow any prefix."""
    messages = []
    for index, (example, label) in enumerate((*_EXAMPLES, (sentence, ""))):
        start = "" if index else f"{_INSTRUCTION}\n\n"
        messages += [Message("user", f"{start}Sentence: {example}"), Message("assistant", label)]
    return messages[:-1]


def grammar(sentence: str) -> str:
    """A GBNF grammar for the label, whose value can only be words from the sentence."""
    words = [match.span() for match in re.finditer(r"\w(?:[^\s,;]*[\w+#])?", sentence)]
    spans = (
        sentence[start:end]
        for first, (start, _) in enumerate(words)
        for _, end in words[first : first + _MOST_WORDS_OF_A_VALUE]
    )
    values = [json.dumps(span, ensure_ascii=False) for span in dict.fromkeys(spans) if span.isprintable()]
    choice = " | ".join(values) or '"none"'
    return f'root ::= "none" | word (" " word){{0,2}} ": " ({choice})\nword ::= [a-z]{{2,14}}'


def verified(sentence: str, answer: str) -> tuple[str, str] | None:
    """The subject and the value, unless the model found none or made one up."""
    subject, _, value = (part.strip(" \"'*.") for part in answer.strip().partition("\n")[0].partition(":"))
    start = sentence.lower().find(value.lower())
    if subject.lower().startswith("none") or not terms_in(value) or start < 0 or len(subject.split()) > 4:
        return None
    return subject, sentence[start : start + len(value)]


def is_in_own_words(text: str, message: str) -> bool:
    """Whether the user stated the text or asked to have it remembered. A mere task must not become a standing rule."""
    typed = list(_sentences(split(message)[1]))
    requests = [index for index, each in enumerate(typed) if _ASKS_TO_REMEMBER.search(each)]
    requested = [typed[index] for index in requests]
    # "Remember that." has no terms of its own, and means a sentence beside it.
    requested += (each for at in requests if not terms_in(typed[at]) for each in typed[max(at - 1, 0) : at + 2])
    return any(says(each, text) for each in (*requested, *statements(message)))


def says(sentence: str, text: str) -> bool:
    """Whether the sentence has every term of `text`, and either both or neither are negated."""
    wanted = set(terms_in(text))
    is_as_negative = bool(_NEGATION.search(sentence)) == bool(_NEGATION.search(text))
    return bool(wanted) and wanted <= set(terms_in(sentence)) and is_as_negative


def _sentences(typed: str) -> Iterator[str]:
    return filter(None, map(str.strip, _SENTENCE.findall(_QUOTED.sub("\n", typed))))
