"""Reading from a message's words what it wants of the documents."""

import re
from collections.abc import Sequence
from typing import Literal, NamedTuple

from tuffy_tui.context.branch import newest_first
from tuffy_tui.core.attachments import split
from tuffy_tui.core.entries import Entry, Prompt
from tuffy_tui.core.mentions import without_mentions
from tuffy_tui.text.terms import terms_in

Scope = Literal["summary", "every part", "passages"]
READ_ALL = "Read all of it:"
_THE_WHOLE = (
    r"(?:this|these|it|them|all|everything|(?:the|this|these|my|both) (?:\w+ )?"
    r"(?:doc\w*|files?|pdfs?|books?|papers?|reports?|texts?|folder|notes|articles?|contracts?|slides|deck|diff|code))"
)
_SUMMARY = re.compile(
    r"(?i)\bsumm?ar[iy]|\btl;?dr\b|\b(?:overview|outline|synopsis|gist|recap|takeaways?|sum (?:\w+ )?up)\b"
    r"|\b(?:main|key|major|important) (?:points?|ideas?|themes?|topics?|findings|arguments?|conclusions)\b"
    rf"|\bwhat(?:'s| is| are) {_THE_WHOLE}? ?(?:all )?about\W*$|\bwhat(?:'s| is) (?:in )?{_THE_WHOLE}?\W*$"
    rf"|^\W*(?:please |can you )?(?:describe|explain|tell me about) *{_THE_WHOLE}?\W*$"
    r"|zusammenfass|\bfass\w* .*zusammen|worum geht|résum|\bresum(?:en|ir)\b|^\W*resum[aeo]\b|riassum|samenvat"
    r"|podsum|streś|sammanfatt|özet|резюм|кратко|перескаж|总结|總結|概括|摘要|要約|まとめ|요약"
)
_EVERY_PART = re.compile(
    r"(?i)\b(?:which|how many|any|each|every one) of (?:these|them|those|(?:the|my) (?:\w+ )?\w+s\b(?= "
    r"(?:mentions?|contains?|discuss|refers?|talks?|covers?|says?|ha(?:s|ve))))"
    r"|\b(?:which|what|how many|each|every) (?:files?|doc(?:ument)?s?|pages|chapters|sections|slides|pdfs?|papers)\b"
    r"|\b(?:list|find|extract|name|show|give|collect)(?: me)? (?:all|every|each)\b|\bhow (?:many times|often) .*"
    r"(?:mention|appear|occur)|\b(?:whole|entire) (?:doc\w*|file|pdf|book|paper|report|text|folder|thing)\b"
    rf"|^\W*(?:please |can you )?(?:review|proofread|check|critique|analy[sz]e) *{_THE_WHOLE}?\W*(?:$|for\b)"
    r"|\b(?:what|who|which) (?:are|were) all\b"
    r"|\bwelche\w* (?:dieser|dateien|dokumente)|\b(?:lesquels|quels fichiers|cuáles de est)|哪些文[件档]|どのファイル"
)
# Phrases that have the words of a question about the whole, and mean something else.
_LOOKALIKES = re.compile(
    r"(?i)\b(?:in|from|under|does|did|according to) (?:the|its|your|that|this) (?:\w+ )?(?:summary|overview|outline)\b"
    r"|\b(?:your|that) (?:summary|overview|outline|recap)\b|\bsummary (?:judge?ment|offen[cs]e|dismissal|statistics)"
    r"|\b(?:summari[sz]e|recap|(?:summary|recap) of) (?:that\b(?! (?:doc|file|pdf|book|paper|report))"
    r"|your\b|our (?:chat|conv|disc)|what (?:you|we|I)\b|(?:the|this) (?:above|chat|conversation|answer)\b)"
    r"|\b(?:which|what|how many) (?:files?|doc(?:ument)?s?|papers) (?:formats?|types?|names?|sizes?|numbers?|must"
    r"|should|(?:do|can|will) (?:I|we|you)|(?:is|are) (?:needed|required))\b"
    r"|\b(?:my|the|this|his|her|your|their|a) résumés?\b|^\W*resume (?:the|where|from|our|work\w*)\b"
)
# Unless documents came with it, such a question is about the last answer.
_ABOUT_IT = re.compile(
    r"(?i)\W*(?:please |can you )?(?:what(?:'s| is)|describe|explain|tell me about|check|review)(?: it| them)?\W*"
)
_REFERS_BACK = re.compile(
    r"(?i)\b(?:he|she|it|they|him|his|her|its|their|them|that|those|there)\b|^(?:and|what about)\b"
)
_SUBJECT = re.compile(
    r"(?i)\b(?:mention\w*|contain\w*|discuss\w*|refer\w* to|talks? about|cover\w*|include\w*|erwähn\w*)"
    r" +(?:of |the word )?(.+)"
)
_FEW_TERMS = 5


class Question(NamedTuple):
    entry: str
    query: str


def query_in(message: str) -> str:
    """What was typed of a message, without the mentions that attached its files."""
    attachments, typed = split(message)
    names = [each.name.casefold() for each in attachments]

    def is_attached(path: str) -> bool:
        """Whether a name has the path's last plain part. The rest may be spelled otherwise, or be a glob or a range."""
        parts = re.findall(r"[^/\\]+", re.split("[*#:]", path)[0].rstrip(".,;!?)]'\"").casefold())
        return any(not parts or parts[-1] in name for name in names)

    return " ".join(without_mentions(typed, is_attached).split())


def last_question(entries: Sequence[Entry], *, before: str = "") -> Question | None:
    """The user's latest question, or the latest `before` the entry of that id."""
    for entry in newest_first(entries, Prompt):
        if isinstance(entry.body, Prompt) and not entry.body.is_automatic and entry.id != before:
            return Question(entry.id, query_in(entry.body.sent_text).removeprefix(READ_ALL).strip())
    return None


def scope_of(query: str, *, has_documents: bool = False) -> Scope:
    """What a question needs: a summary of the whole, a look at every part, or only the passages that match it.

    It `has_documents` if they came with it, and not with an earlier message.
    """
    if query.startswith(READ_ALL):
        return "summary" if _SUMMARY.search(query[:600]) else "every part"
    if _ABOUT_IT.fullmatch(query) and not has_documents:
        return "passages"
    query = _LOOKALIKES.sub("…", query if len(query) <= 600 else f"{query[:300]} {query[-300:]}")
    return "summary" if _SUMMARY.search(query) else "every part" if _EVERY_PART.search(query) else "passages"


def is_a_question(query: str) -> bool:
    """Whether it asks for anything, as "Thanks!" does not."""
    return bool(terms_in(query)) or query.endswith("?")


def is_a_follow_up(query: str) -> bool:
    """Whether the question leans on the one before it, as "And when did he die?" does."""
    count = len(terms_in(query))
    return (count <= _FEW_TERMS and bool(_REFERS_BACK.search(query))) or (count <= 1 and query.endswith("?"))


def subjects_of(query: str) -> list[str]:
    """What is sought in a question such as "Which of these mention Rome or Paris?" Empty for another kind."""
    if not (found := _SUBJECT.search(query)):
        return []
    subjects = re.split(r",? (?:and|or) |, ", re.split(r"[?!]|\. ", found[1])[0])
    return [each.strip(" .\"'“”") for each in subjects]
