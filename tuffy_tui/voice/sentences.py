"""Splitting a reply's streamed Markdown into sentences to speak.

It decides character by character, so the result is the same however the text was chunked.
"""

import html
import re
import unicodedata

_LONGEST_SENTENCE = 300  # Beyond this, any space will do.
_LONGEST_HELD = 2000  # Beyond this, it is no sentence, and an unclosed bracket is not waited for.
_LEAD = re.compile(r"\s*(?:>\s*|#{1,6}\s+|(?:[-*+•]|\d{1,9}[.)])\s+(?:\[[ xX]]\s+)?)*")
_LIST_ITEM = re.compile(r"\s*(?:[-*+•]|\d{1,9}[.)])\s")
_FENCE = re.compile(r"`{3,}(?=[^`]*$)|~{3,}")
_NOT_PROSE = re.compile(r"\||```|~~~|\[[^]]+]:\s")
_HIDDEN = {f"<{tag}>": f"</{tag}>" for tag in ("think", "thinking", "reasoning", "tool_call", "pre", "script", "style")}
_HIDDEN |= {"<!--": "-->", "$$": "$$", "\\[": "\\]", "\\(": "\\)"}
_OPENERS = tuple(_HIDDEN)
_CLOSERS = "\"'”’»)]*_~」』）"
_STOP = re.compile(rf"(?:[.!?…؟।][{re.escape(_CLOSERS)}]*\s+|[。！？][{re.escape(_CLOSERS)}]*\s*)$")
_ABBREVIATION = re.compile(
    r"(?:^|[\s(*_])(?:[A-HJ-Z]|(?:[A-Za-z]\.)+[A-Za-z]|Mrs?|Ms|Dr|Prof|Sr|Jr|St|Mt|vs|cf|approx|ca|bzw|Mme|Sra)\.\s+$"
)
_BEFORE_A_NUMBER = re.compile(r"\b(?:No|Nr|Fig|Vol|Ch|pp?|Jan|Feb|Mar|Apr|Aug|Sept?|Oct|Nov|Dec)\.\s+$", re.IGNORECASE)
_CODE = re.compile(r"(`+)(.+?)\1(?!`)")
_NAME = re.compile(r"[\w.-]{1,30}(?: [\w.-]{1,30}){0,2}")
_TARGET = r"\((?:[^()]|\([^()]*\))*\)"
_REWRITES = [
    (re.compile(pattern), replacement)
    for pattern, replacement in (
        (rf"!\[[^]]*]{_TARGET}|\[\^?\d+]", ""),
        (rf"\[([^]]*)](?:{_TARGET}|\[[^]]*])", r"\1"),
        (r"<?\b(?:[a-z][a-z0-9+]{1,15}://|www\.)[!-~]*[\w/=#>]", ""),
        (r"</?[A-Za-z][\w-]*(?:\s[^<>]*)?/?>", " "),
        (r"\$[^$\s][^$]*?[\\^_][^$]*\$|\$\\[^$]*\$", ""),
        (r"(?<=\d) ?\* ?(?=\d)", " × "),
        (r"[*`\\]|~~|(?<!\w)#+(?!\d)|[-=]{3,}|\(\s*\)", ""),
    )
]
_COMMANDS_TO_VOICES = re.compile(r"[][{}<>|_]")  # Several voices take [[…]] or <…> as an instruction.


class SentenceSplitter:
    def __init__(self) -> None:
        self._held = ""
        self._is_line_start = self._follows_a_gap = True
        self._is_in_list = self._is_in_table = False
        self._fence = ""
        self._hidden_until = self._hidden_tail = ""

    def add(self, text: str) -> list[str]:
        return [spoken for character in text if (spoken := speakable(self._take(character)))]

    def finish(self) -> list[str]:
        self._hidden_until = ""
        return self.add("\n")

    def _take(self, character: str) -> str:
        """The raw sentence that this character shows to be complete, if any."""
        if self._hidden_until:
            self._hidden_tail = (self._hidden_tail + character)[-len(self._hidden_until) :]
            # A stray $$ or \[ must not silence all that follows.
            is_stray = self._hidden_tail == "\n\n" and len(self._hidden_until) == 2
            if self._hidden_tail == self._hidden_until or is_stray:
                self._hidden_until = self._hidden_tail = ""
            return ""
        if character == "\n":
            return self._end_line()
        sentence = ""
        if self._ends_before(character):
            sentence, self._held, self._is_line_start = self._prose(), "", False
        self._held += character if len(self._held) <= _LONGEST_HELD else ""
        if self._held.endswith(_OPENERS) and self._prose() and "`" not in _CODE.sub("", self._held):
            opener = next(opener for opener in _OPENERS if self._held.endswith(opener))
            self._held, self._hidden_until = self._held.removesuffix(opener), _HIDDEN[opener]
        return sentence

    def _ends_before(self, character: str) -> bool:
        held, tail = self._held, self._held[-24:]
        if character.isspace() or not held:
            return False
        is_long = len(held) > _LONGEST_SENTENCE and (tail[-1].isspace() or tail[-1] in "，、；")
        if not is_long:
            if not _STOP.search(tail) or _ABBREVIATION.search(tail):
                return False
            if tail[-1].isspace():
                if (character.islower() and tail.rstrip()[-1] != "。") or (
                    character.isdigit() and _BEFORE_A_NUMBER.search(tail)
                ):
                    return False
            elif character in f"{_CLOSERS}。！？":
                return False
        if not (prose := self._prose()):
            return False
        plain = _CODE.sub("", prose)
        is_open = "`" in plain or plain.count("[") > plain.count("]") or re.search(r"]\([^)]*$", plain)
        return not is_open or len(held) >= _LONGEST_HELD

    def _prose(self) -> str:
        """The buffered text without its leading Markdown marks. Empty for code and tables."""
        held = self._held
        if not self._is_line_start:
            return held
        is_indented_code = held.startswith(("    ", "\t")) and self._follows_a_gap and not self._is_in_list
        body = _without_lead(held)
        if self._fence or is_indented_code or _NOT_PROSE.match(body) or self._is_row(body):
            return ""
        return body

    def _is_row(self, body: str) -> bool:
        plain = _CODE.sub("", body)
        return " | " in plain or "-|-" in plain or (self._is_in_table and "|" in plain)

    def _end_line(self) -> str:
        prose, line, was_whole = self._prose(), self._held, self._is_line_start
        body = _without_lead(line).strip()
        if self._fence:
            is_closing = body.startswith(self._fence) and not body.strip(self._fence[0])
            self._fence = "" if is_closing else self._fence
        elif fence := _FENCE.match(body):
            self._fence, prose = fence[0], ""
        elif fence := re.search(r"(?<=\s)```(?=\w*$)", body if body.count("```") == 1 else ""):
            self._fence, prose = fence[0], prose.rpartition("```")[0]  # Small models open one after a colon.
        if was_whole and line.strip() and not line.startswith(("    ", "\t")):
            self._is_in_list = bool(_LIST_ITEM.match(line)) or (self._is_in_list and line[0] == " ")
        self._is_in_table = not prose and "|" in line
        self._follows_a_gap = was_whole and not prose
        self._held, self._is_line_start = "", True
        return prose


def _without_lead(line: str) -> str:
    return _LEAD.sub("", line, count=1)


def speakable(markdown: str) -> str:
    """Reduce Markdown to one line of plain words, or "". Inline code is kept only if it is a plain name."""
    if not markdown:
        return ""
    text = _CODE.sub(lambda code: code[2] if _NAME.fullmatch(code[2]) else "", markdown)
    for pattern, replacement in _REWRITES:
        text = pattern.sub(replacement, text)
    text = _COMMANDS_TO_VOICES.sub(" ", html.unescape(text))
    text = "".join(" " if _is_unspoken(each) else each for each in text)
    text = re.sub(r"^(?:[!.,;: ]|-(?!\d))+| (?=[.,;:!?](?: |$))", "", " ".join(text.split()))
    return text if any(map(str.isalnum, text)) else ""


def _is_unspoken(character: str) -> bool:
    """Controls, emoji and the lines of drawings."""
    kind = unicodedata.category(character)
    return (kind in ("Cc", "Cs", "Co", "Cn", "So", "Sk") and character != "°") or character in "\ufe0f\u200d"
