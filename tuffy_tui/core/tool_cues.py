"""Which built-in tools the words of a message point to. It only tips a local model that is undecided."""

import re

_FILE = (
    r"(?:(?<![\w/.:-])[\w./~-]*\w\.(?!com\b|org\b|net\b|io\b|g\.|e\.)[a-z]\w{0,4}\b(?![(.]\w|\()|(?<!\S)\.[a-z]{3,}\b"
    r"|\b(?:readme|license|makefile|dockerfile|changelog)\b|\b(?:the|a|new|that|this) file\b)"
)
_OWN = r"\b(?:here|(?:this|my|our|the|current) (?:\w+ )?(?:project|repo\w*|code\w*|folder|dir\w*|files|source))\b"
_PROGRAM = r"(?:npm|npx|pnpm|yarn|pip3?|uv|cargo|docker|kubectl|pytest|mvn|gradle|dotnet|ls|du|df|ping|chmod|tar)"
_CUES = {
    "fetch_url": r"https?://|\bwww\.",
    "run_python": r"(?=.*\b(?:python|print\())(?=.*\b(?:run\w*|execute|use|using|with|evaluate|compute|calculate)\b)",
    "run_shell": (
        r"(?:^(?:\w+ ){0,3}|\b(?:please|and|so|then|you) )(?:(?:re)?run|execute|(?:un)?install|kick off|kill|unzip) \S"
        r"|^(?:\w+ ){0,3}(?:build|compile|commit|lint|stash|push|pull)\b|\binstalled\b"
        r"|\b(?:branch|uncommitted)\b.*\bi\b"
        rf"|^(?:\w+ ){{0,3}}{_PROGRAM} [\w-]|\bgit\b"
        r"|\b(?:make|create|delete|remove) (?:\w+ ){0,2}(?:folder|directory)\b"
    ),
    "write_file": rf"(?=.*{_FILE})(?=.*\b(?:create|saved?|write|put|store|new|make)\b)",
    "edit_file": rf"(?=.*{_FILE})(?=.*\b(?:change|replace|edit|rename|update|fix|remove|delete|add|set|bump|swap)\b)",
    "search_files": (
        rf"\bgrep\b|\bwhere\b.*\b(?:defined|used|called|declared|imported)\b|\b(?:todo|fixme)s?\b(?!\.)"
        rf"|(?=.*(?:{_OWN}|\b(?:files?|folder)\b))"
        r"(?=.*\b(?:search|find|mention\w*|contain\w*|references?|occurrences?|uses?|imports?|the (?:word|phrase))\b)"
    ),
    "list_files": rf"\b(?:folders?|director(?:y|ies))\b|(?=.*\bfiles\b)(?=.*(?:{_OWN}|\b(?:list|what|which|show)\b))",
    "read_file": _FILE,
    "system_stats": (
        r"(?=.*\b(?:cpu|ram|memory|disk|drive|storage|processes|load)\b)"
        r"(?=.*\b(?:my|i|usage|using|free|left|full|now|this)\b)"
    ),
    "get_time": (
        r"\b(?:time|date|day) is it\b|\b(?:current|today's|local) (?:time|date)\b|\bthe time (?:in|now|right)\b"
        r"|\b(?:what'?s|what is|got|have|know) the (?:time|date)\b(?! (?:complexity|of|signature))"
    ),
    "web_search": (
        r"\b(?:search|google|online|look up|the web|internet|news|headlines|latest|weather|forecast|price|current)\b"
        r"|(?=.*\?|(?:who|what|when|how|is|are|will|did|does|any)\w*\b).*\b(?:today|tomorrow|tonight|yesterday"
        r"|right now|at the moment|newest|(?:this|last|next) (?:week\w*|night))|\btoday's\b"
    ),
}
# These ask for knowledge or for text, whatever they mention.
_NO_ACTION = (
    r"^(?:\w+\W+){0,2}(?:how (?:do|does|can|would|should|to)\b|why\b|explain|translate|what(?:'s| is) the difference)"
    r"|\b(?:what does [^./]* (?:do|mean)|difference between|how are you)\b"
)
_LONGEST_MESSAGE = 400
_MOST_TOOLS = 2


def likely_tools(message: str) -> tuple[str, ...]:
    """The most specific first. The cues are English words, and the shapes of paths and URLs."""
    text = " ".join(message[-_LONGEST_MESSAGE:].lower().split())
    if re.search(_CUES["fetch_url"], text):
        return ("fetch_url",)
    if re.search(_NO_ACTION, text):
        return ("read_file",) if re.search(_OWN, text) and re.search(_FILE, text) else ()
    return tuple(name for name, cue in _CUES.items() if re.search(cue, text))[:_MOST_TOOLS]
