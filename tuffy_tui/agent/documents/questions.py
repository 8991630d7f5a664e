"""Reading from a message's words what it wants of the documents."""

import re
from typing import Literal

from tuffy_tui.core.mentions import without_mentions
from tuffy_tui.text.terms import terms_in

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
    rf"(?i)^{READ_ALL}|\b(?:which|how many|any|each|every one) of (?:these|them|those|(?:the|my) (?:\w+ )?\w+s\b(?= "
    r"(?:mentions?|contains?|discuss|refers?|talks?|covers?|says?|ha(?:s|ve))))"
    r"|\b(?:which|what|how many|each|every) (?:files?|doc(?:ument)?s?|pages|chapters|sections|slides|pdfs?|papers)\b"
    r"|\b(?:list|find|extract|name|show|give|collect)(?: me)? (?:all|every|each)\b|\bhow (?:many times|often) .*"
    r"(?:mention|appear|occur)|\b(?:whole|entire) (?:doc\w*|file|pdf|book|paper|report|text|folder|thing)\b"
    rf"|^\W*(?:please |can you )?(?:review|proofread|check|critique|analy[sz]e) *{_THE_WHOLE}?\W*(?:$|for\b)"
    r"|\bwelche\w* (?:dieser|dateien|dokumente)|\b(?:lesquels|quels fichiers|cuáles de est)|哪些文[件档]|どのファイル"
)
_REFERS_BACK = re.compile(
    r"(?i)\b(?:he|she|it|they|him|his|her|its|their|them|that|those|there)\b|^(?:and|what about)\b"
)
_SUBJECT = re.compile(
    r"(?i)\b(?:mention\w*|contain\w*|discuss\w*|refer\w* to|talks? about|cover\w*|include\w*|erwähn\w*)"
    r" +(?:of |the word )?(.+)"
)
_FEW_TERMS = 5


def query_in(typed: str) -> str:
    """The message without the mentions that attached its files."""
    return " ".join(without_mentions(typed).split())


def scope_of(query: str) -> Literal["summary", "every part", "passages"]:
    """What a question needs: a summary of the whole, a look at every part, or only the passages that match it."""
    query = query if len(query) <= 600 else f"{query[:300]} {query[-300:]}"
    return "summary" if _SUMMARY.search(query) else "every part" if _EVERY_PART.search(query) else "passages"


def is_a_follow_up(query: str) -> bool:
    """Whether the question leans on the one before it, as "And when did he die?" does."""
    count = len(terms_in(query))
    return (count <= _FEW_TERMS and bool(_REFERS_BACK.search(query))) or (count <= 1 and query.endswith("?"))


def subject_of(query: str) -> str:
    """What is sought in a question such as "Which of these mention the merger?" Empty for another kind."""
    found = _SUBJECT.search(query)
    return re.split(r"[?!]|\. ", found[1])[0].strip(" .\"'“”") if found else ""
