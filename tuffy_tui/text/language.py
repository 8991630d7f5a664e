"""Rough tests of a message's language, and of whether it asks about its writer."""

import re
from functools import cache

# Common words of other languages in Latin script, without those that English or code has too.
_FOREIGN = (
    "der das und ist ich nicht ein eine einen mein meine meinen meiner meinem wie wo wann welche welcher welchen mit "
    "auf zu von im wir habe bin sind bitte auch den dem du je le les des une est et pas pour dans avec mon mes ma "
    "suis quel quelle vous nous que qui el la los las una es mi mis por para con como cual donde de un soy tengo il "
    "di che non sono mio mia della gli uma meu minha eu sou qual em het een ik mijn niet wat hoe van voor zijn jag "
    "jeg och og det inte ikke att har jest nie czy jak na mam bir ve bu benim ne saya yang dan apa ini itu tidak"
)
_ENGLISH = (
    "the and is are was of to in for with that this it what how why which you your my we our have has can does not"
)
# Possessives and "we", then the words for "I" and "how": "How do I boil an egg?" is not about the one who asks.
_MINE = (
    r"(?i)\b(?:mein\w{0,2}|unser\w{0,2}|wir|mon|ma|mes|notre|nos|mis?|nuestr[oa]s?|mi[oa]|miei|nostr[oaie]|meus?"
    r"|minhas?|noss[oa]s?|mijn|onze|m[oó]j\w{0,3}|nasz\w{0,3}|benim|saya|мо[йяёеию]\w{0,2}|мій|наш\w{0,3}|мы|меня"
    r"|μου|שלי)\b|我|私|僕|うちの|\b[내제] |나의|우리|मेर[ाीे]|ของฉัน|của tôi"
)
_I, _HOW = r"(?i)\b(?:ich|je|j'ai|yo|io|eu|ik|я|мне)\b", r"(?i)\W*(?:wie|comment|cómo|come|como|hoe|как|як) \w+[ -]"


def is_mostly_latin(text: str) -> bool:
    return sum(character < "\u0250" for character in text) > 0.8 * len(text)


def is_another_language(text: str) -> bool:
    """Whether the text is clearly not English. Code, and a few words that could be anything, are not."""
    words = re.findall(r"[^\W\d_]+", text[:2000])
    letters = "".join(words)
    other_script = sum(letter >= "\u0370" and not "\u1e00" <= letter <= "\u1eff" for letter in letters)
    if other_script >= 4 and 3 * other_script > len(letters):
        return True
    foreign = {word.lower() for word in words if word.lower() in _set_of(_FOREIGN) or not word.isascii()}
    english = sum(word.lower() in _set_of(_ENGLISH) for word in words)
    return len(foreign) >= max(2, min(len(words), 100) // 10) and len(foreign) > 2 * english


def asks_about_oneself_in_another_language(text: str) -> bool:
    if not (re.search("[?？؟]", text) and is_another_language(text)):
        return False
    how = re.match(_HOW, text)
    return bool(re.search(_MINE, text) or (re.search(_I, text) and not (how and re.match(_I, text[how.end() :]))))


@cache
def _set_of(words: str) -> frozenset[str]:
    return frozenset(words.split())
