"""Splits text in any script into the words that search compares, ignoring case and accents."""

import re
import unicodedata
from collections.abc import Callable, Iterator
from functools import lru_cache

Word = tuple[str, int, int]

GAP = "¦"
"""Separates identifiers in the index, so that no phrase matches across two. It is not a letter, so never a word."""

_LONGEST_IDENTIFIER = 80
# Thai, Lao, Tibetan, Myanmar, Hangul, Khmer, kana, Han and emoji: with no spaces to go by, each character is a word.
_UNSPACED = (
    (0x0E00, 0x109F), (0x1100, 0x115F), (0x1780, 0x17FF), (0x2600, 0x27BF), (0x2E80, 0x9FFF), (0xAC00, 0xD7A3),
    (0xF900, 0xFAFF), (0xFF66, 0xFFDC), (0x1F000, 0x1FAFF), (0x20000, 0x3FFFF),
)  # fmt: skip
# Accents, Hebrew and Arabic vowel points, and invisible characters. Other scripts' marks are part of the spelling.
_IGNORED = (
    (0x00AD, 0x00AD), (0x0300, 0x036F), (0x0591, 0x05BD), (0x05BF, 0x05C2), (0x05C7, 0x05C7), (0x0640, 0x0640),
    (0x064B, 0x065F), (0x0670, 0x0670), (0x1AB0, 0x1AFF), (0x1DC0, 0x1DFF), (0x200C, 0x200D), (0xFE00, 0xFE0F),
    (0xE0100, 0xE01EF),
)  # fmt: skip
# The later letters of a decomposed Hangul syllable, and the voicing marks of kana.
_JOINING = ((0x1160, 0x11FF), (0x3099, 0x309A), (0xFF9E, 0xFF9F))
_PLAIN_LETTERS = {"ø": "o", "ł": "l", "đ": "d", "ħ": "h", "ı": "i", "æ": "ae", "œ": "oe"}

_WORD = re.compile("[aA0][aA0m]*|cm*")
_PART = re.compile("(?:Am*)+0*(?![am])|A?[am]+0*|0+")
_ASCII_WORD = re.compile("[a-zA-Z0-9]+")


class TranslationTable(dict[int, str]):
    """For `str.translate`, filled as characters are met."""

    def __init__(self, translate: Callable[[str], str]) -> None:
        self._translate = translate

    def __missing__(self, code: int) -> str:
        return self.setdefault(code, self._translate(chr(code)))


def _is_in(ranges: tuple[tuple[int, int], ...], character: str) -> bool:
    return any(first <= ord(character) <= last for first, last in ranges)


def _shape(character: str) -> str:
    """A character's class: `A` capital, `a` other letter, `0` digit, `m` mark, `c` a word by itself, or a space."""
    category = unicodedata.category(character)
    if _is_in(_IGNORED + _JOINING, character):
        return "m"
    if _is_in(_UNSPACED, character) and (category[0] in "LMN" or category in ("So", "Cn")):
        return "c"
    return "A" if category in ("Lu", "Lt") else {"L": "a", "N": "0", "M": "m"}.get(category[0], " ")


def _plain(character: str) -> str:
    is_dropped = _is_in(_IGNORED, character) or (character.isascii() and not character.isalnum())
    return "" if is_dropped else _PLAIN_LETTERS.get(character, character)


_SHAPES, _PLAIN = TranslationTable(_shape), TranslationTable(_plain)


def folded(text: str) -> str:
    if text.isascii():
        return text.lower()
    return _folded_word(text) if len(text) < 16 else _folded_word.__wrapped__(text)


@lru_cache(maxsize=8192)
def _folded_word(word: str) -> str:
    return unicodedata.normalize("NFC", unicodedata.normalize("NFKD", word).casefold().translate(_PLAIN))


def words_in(text: str) -> list[Word]:
    """Each word, folded, with where it starts and ends in `text`."""
    if text.isascii():
        return [(match[0], *match.span()) for match in _ASCII_WORD.finditer(text.lower())]
    spans = map(re.Match.span, _WORD.finditer(text.translate(_SHAPES)))
    return [(word, start, end) for start, end in spans if (word := folded(text[start:end]))]


def parts_of(original: str, offset: int = 0) -> list[Word]:
    """The parts of a word such as `parseHTTPReply`. Empty for a word that has only one."""
    if original[1:].islower() or not 1 < len(original) <= _LONGEST_IDENTIFIER:
        return []
    spans = map(re.Match.span, _PART.finditer(original.translate(_SHAPES)))
    parts = [(part, offset + start, offset + end) for start, end in spans if (part := folded(original[start:end]))]
    return parts if len(parts) > 1 else []


def is_open_ended(text: str) -> bool:
    """Whether the next letter typed would lengthen the last word."""
    return text[-8:].translate(_SHAPES).rstrip("m").endswith(("a", "A", "0"))


def searchable(text: str) -> str:
    """The text to index: the words in order, then the parts of each identifier, with a space around each."""
    if text.isascii():
        original = _ASCII_WORD.findall(text)
        words = " ".join(original).lower()
    else:
        original = [text[match.start() : match.end()] for match in _WORD.finditer(text.translate(_SHAPES))]
        words = " ".join(filter(None, map(folded, original)))
    return " ".join(("", words, *_identifiers(original), ""))


def _identifiers(original: list[str]) -> Iterator[str]:
    for each in dict.fromkeys(word for word in original if not word.islower()):
        if parts := parts_of(each):
            yield " ".join((GAP, *(part for part, _, _ in parts)))
