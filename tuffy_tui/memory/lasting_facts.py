"""Picking out the lasting facts about the user, which are at hand in every chat."""

import re
from functools import cache
from sqlite3 import Connection

from tuffy_tui.core.memories import Memory
from tuffy_tui.memory.ranking import is_overridden
from tuffy_tui.store import memories

_LONGEST, _MOST = 160, 12
_LEAD_IN = r"(?:(?:actually|also|by the way|btw|fyi|from now on|please|note that|bitte|пожалуйста)[,:]? )*"
_OFTEN = r"(?: (?:now|also|still|always|usually|generally|currently|really|mostly|only|just|recently))*"
_I = rf"(?:i|we|(?:the )?user)(?:'ve| have| has)?{_OFTEN}"
_I_AM = rf"(?:i'm|im|i am|we're|we are|(?:the )?user is){_OFTEN}(?: not| no longer)?(?: an?)?"
_MY = r"(?:my|(?:the )?user's)"
_I_AM_ELSEWHERE = r"(?:ich (?:bin|habe)|je suis|j'ai|soy|tengo|sono|sou|tenho|ik (?:ben|heb)|jestem|mam|я|у меня)"
_ANSWERS = r"(?:answers?|repl(?:y|ies)|responses?|explanations?|bullet points|emojis?|metric|imperial|celsius|spelling)"
# How a fact starts, by topic. The topics that it is worst to overlook come first, since the room is small.
_TOPICS = (
    (  # Allergies and health
        rf"{_I_AM} (?:[\w-]+ ){{0,3}}?(?:allergic|[\w-]*intolerant|diabetic|co?eliac|asthmatic|epileptic|pregnant|blind"
        r"|colou?r-?blind|deaf|dyslexic|autistic)\b",
        rf"{_I} (?:[\w-]+ ){{0,4}}?(?:allerg(?:y|ies)|intolerance|diabetes|asthma|epilepsy|co?eliac|adhd|dyslexia"
        r"|wheelchair|screen reader)\b",
        rf"{_MY} allerg",
        rf"{_I_AM_ELSEWHERE} (?:\w+ ){{0,2}}?\w*(?:all?[eé]rg|intol[eé]ran|diab[eèé]t|аллерг|диабет)",
        r"(?:我对|我對|私は).*(?:过敏|過敏|アレルギー)",
    ),
    (  # Diet
        rf"{_I_AM} (?:[\w-]+ ){{0,3}}?(?:vegetarian|vegan|pesc[ae]tarian|teetotal\w*|(?:gluten|dairy)[- ]free)\b",
        rf"{_I} (?:(?:never|do(?:es)?(?:n't| not)|can't|cannot) (?:eat|drink)s?|(?:eat|keep)s? (?:halal|kosher|no))\b",
        rf"{_I} (?:been|went|gone|became) (?:an? )?(?:vegetarian|vegan)\b",
        rf"{_I_AM_ELSEWHERE} (?:\w+ )?(?:[vw][eé]g[eé]tari|v[eé]gan|вегетариан|веган)|ich esse kein|я не ем",
        r"(?:我是|我吃|私は).{0,3}(?:素|ベジタリアン|ヴィーガン)",
    ),
    (  # How to answer
        rf"{_I} (?:prefers?|likes?|wants?|hates?|dislikes?|uses?|do(?:es)?(?:n't| not) (?:like|want)) .*\b{_ANSWERS}\b",
        rf"(?:always |never |don't |do not )?(?:keep|use|give|make|write|avoid) .*\b{_ANSWERS}\b",
        r"(?:always |never )?(?:(?:answer|reply|respond|speak|talk) (?:me |to me )?(?:in|with|\w+ly)"
        r"|be (?:brief|concise|direct|blunt))\b",
        r"antworte|réponds|responde|rispondi|отвечай|ich (?:mag|bevorzuge|möchte) .*antworten",
    ),
    (  # Name
        rf"{_MY} (?:(?:first |full |nick)?name(?: is|'s|:)|pronouns|(?:native|first) language)",
        rf"call me |{_I} go(?:es)? by ",
        rf"{_I_AM} (?:called|named) |(?:i'm|i am) (?-i:[A-Z][a-z]+)[.!]?$",
        r"ich hei(?:ß|ss)e|mein name|je m'appelle|me llamo|mi chiamo|meu nome|ik heet|меня зовут|我叫|私の名前",
    ),
    (  # Home
        rf"{_I} (?:lives? in|moved to) |{_I_AM} (?:based|living) in |{_MY} time ?zone",
        r"(?:ich|wir) (?:wohnen?|leben?) in|j'habite|vivo (?:en|a|in) |(?:eu )?moro em|ik woon",
        r"я живу|我住在|私は.*に住",
    ),
    (  # Work and age
        rf"{_I} works? as |{_MY} (?:job|profession) is |{_I_AM} \d+ years old",
        rf"{_I_AM} (?:[\w-]+ ){{0,2}}?(?:developer|programmer|engineer|student|teacher|nurse|doctor|lawyer|scientist"
        r"|researcher|designer|writer|retired)\b",
        r"ich arbeite als|je travaille comme|trabajo como|я работаю",
    ),
)


def topic_of(text: str) -> int | None:
    """The rank of a lasting fact's topic, or `None` for another kind of fact."""
    match = _pattern().match(text.replace("’", "'"))
    return match.lastindex if match else None


@cache
def _pattern() -> re.Pattern[str]:
    """A group for each topic. It is slow to compile, and a user with no facts never needs it."""
    topics = "|".join(f"({'|'.join(starts)})" for starts in _TOPICS)
    return re.compile(f"{_LEAD_IN}(?:{topics})", re.IGNORECASE)


class LastingFacts:
    """Reads the lasting facts. That happens at each message, so it caches the topics of the current facts."""

    def __init__(self) -> None:
        self._topics: dict[str, int | None] = {}

    def read(self, db: Connection, folder: str) -> list[Memory]:
        """Those that hold in `folder`, by topic and then the newest first. A folder's fact overrides a global one."""
        query = "SELECT text, number FROM memories WHERE kind = 'fact' AND folder IN ('', ?) AND length(text) <= ?"
        rows, known = db.execute(query, (folder, _LONGEST)).fetchall(), self._topics
        self._topics = {text: known[text] if text in known else topic_of(text) for text, _ in rows}
        order = sorted((topic, -number) for text, number in rows if (topic := self._topics[text]))
        numbers = [-negated for _, negated in order[:_MOST]]
        by_number = memories.numbered(db, numbers)
        return [by_number[number] for number in numbers if not is_overridden(db, by_number[number], folder)]
