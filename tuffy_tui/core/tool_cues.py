"""Guesses from a message's words which built-in tools it needs. The guess only sways an undecided local model."""

import re

_FILE = (
    r"(?:(?<![\w/.:-])[\w./~-]*\w\.(?!com\b|org\b|net\b|io\b|g\.|e\.)[a-z]\w{0,4}\b(?![(.]\w|\()|(?<!\S)\.[a-z]{3,}\b"
    r"|\b(?:readme|license|makefile|dockerfile|changelog)\b|\b(?:the|a|new|that|this) file\b)"
)
_FOLDER = (
    r"(?:\b(?:(?:sub)?folders?|(?:sub)?director(?:y|ies)|dir)\b|\w/(?!\w)"
    r"|\b(?:in|under|inside) [\w.~-]+/[\w/-]+(?![\w/-]|\.\w))"
)
_THIS_PROJECT = (
    r"\b(?:(?:in|from) here|codebase|anywhere|do we|we (?:still )?(?:use|call|import)"
    r"|(?:this|my|our|the|current) (?:\w+ )?(?:project|repo\w*|code|folder|dir\w*|files|sources?|notes|docs|logs))\b"
)
_PROGRAM = r"(?:npm|npx|pnpm|yarn|pip3?|uv|cargo|docker|kubectl|pytest|mvn|gradle|dotnet|git|ls|du|df|ping|chmod|tar)"
_RUN = (
    r"(?:(?:re)?run|execute|(?:un)?install|kick off|kill|(?:un)?zip|compress|extract|pack|restart|compile|lint|stash)"
)
_FIND = (
    r"\b(?:search|find|locate|hunt|track (?:\w+ )?down|look (?:for|thr\w+)|mention\w*|contain\w*|refer\w*|occur\w*"
    r"|uses?|calls?|imports?|the (?:word|phrase|string)|talks? about|where|which part)\b"
)
_LATELY = (
    r"\b(?:today|tomorrow|tonight|yesterday|right now|at the moment|currently|these days|newest|recent\w*"
    r"|(?:this|last|next) (?:week\w*|night|month|year|morning|season))"
)


def _all(*patterns: str) -> str:
    """Matches a text that has each of them, in any order."""
    return "^" + "".join(f"(?=.*(?:{each}))" for each in patterns)


# The most specific come first.
_CUES = {
    "fetch_url": [r"https?://|\bwww\."],
    "run_python": [
        r"\b(?:use|using|with|via) python\b",
        _all(r"\bpython\b|\bprint\(", r"\b(?:run\w*|execute|evaluate|compute|calculate|simulate|work out)\b"),
    ],
    "run_shell": [
        rf"(?:^(?:\w+ ){{0,3}}|\b(?:please|and|so|then|you) |\. ){_RUN} \S",
        rf"^(?:\w+ ){{0,2}}{_PROGRAM} [\w-]|^(?:please )?(?:build|commit|push|pull)\b",
        r"\binstalled\b|\bexecutable\b|\buncommitted\b|\bbranch\b.*\bi\b|\b(?:last|recent) (?:\w+ ){0,2}commits?\b",
        r"\b(?:make|create|delete|remove) (?:\w+ ){0,2}(?:folder|directory)\b",
    ],
    "write_file": [
        _all(
            _FILE, r"\b(?:create|saved?|write|store|generate|called|named|new file)\b|^(?:\w+ ){0,3}(?:put|make|new)\b"
        ),
    ],
    "edit_file": [
        _all(_FILE, r"\b(?:change|replace|edit|rename|update|fix|remove|delete|add|(?<!is )set|bump|swap)\b")
    ],
    "search_files": [
        r"^(?:\w+ ){0,2}grep\b|\bwhere\b.*\b(?:defined|used|called|declared|imported)\b|\b(?:todo|fixme)s?\b(?!\.)",
        _all(rf"{_THIS_PROJECT}|{_FOLDER}|\bfiles\b|\bwhich file\b", _FIND),
    ],
    "list_files": [
        _FOLDER,
        _all(r"\bfiles\b", rf"{_THIS_PROJECT}|\b(?:list|what|which|show|any|many)\b"),
        r"\bwhat'?s (?:in )?(?:t?here|inside)\b",
    ],
    "read_file": [_FILE],
    "system_stats": [
        _all(
            r"\b(?:cpu|processor|ram|memory|swap|disk|drive|storage|space|processes|load|hogging|sluggish|lagging)\b",
            r"\b(?:my|am i|do i|usage|using|free|left|full|now|this (?:machine|computer|laptop|box|thing))\b",
        )
    ],
    "get_time": [
        r"\b(?:time|date|day)(?: \w+){0,3} (?:is it|it is)\b|\b(?:current|today'?s) (?:\w+ )?(?:time|date)\b",
        r"(?:^|\bthe )(?:time|date) (?:in|now|right|today|check)\b|\bis it (?:past|still|already)\b",
        r"\b(?:what'?s|what is|got|have|know) the (?:time|date)\b(?! (?:complexity|of|signature))",
    ],
    "web_search": [
        r"^(?:\w+ ){0,3}(?:search|google)\b(?! engine)",
        r"\b(?:online|look (?:\w+ )?up|(?:on|search) the (?:web|internet))\b",
        r"\b(?:news|headlines|latest|weather|forecast|prices?|exchange rate|current|today's)\b",
        _all(r"\?|^(?:who|what|when|how|is|are|will|did|does|any)\w*\b", _LATELY),
    ],
}
# These ask for knowledge or for text, whatever they mention.
_NO_ACTION = (
    r"^(?:\w+\W+){0,2}(?:how (?:do|does|can|would|should|to)\b|why\b|explain|translate|is it (?:better|ok|bad))"
    r"|\b(?:what does [^./]* (?:do|mean)|difference between|how are you|in general|generally|usually|typically)\b"
)
_LONGEST_MESSAGE = 400
_MOST_TOOLS = 2


def likely_tools(message: str) -> tuple[str, ...]:
    """The tools that a message suggests, most specific first. The cues are English words, paths and URLs."""
    text = " ".join(message[-_LONGEST_MESSAGE:].lower().split())
    found = tuple(name for name, cues in _CUES.items() if any(re.search(cue, text) for cue in cues))
    if "fetch_url" in found:
        return ("fetch_url",)
    if re.search(_NO_ACTION, text):
        return ("read_file",) if "read_file" in found and re.search(rf"{_THIS_PROJECT}|\w/\w+\.\w", text) else ()
    return found[:_MOST_TOOLS]
