"""Splits a model's raw output into reasoning and answer, with the same result however it is chunked."""

import re
from typing import NamedTuple

from tuffy_tui.core.events import ReasoningDelta, TextDelta, TextWasReasoning

Delta = TextDelta | ReasoningDelta | TextWasReasoning

# In gpt-oss's format, each message is a header from _CHANNEL to _MESSAGE, then its text, then _END.
_CHANNEL, _MESSAGE, _END = "<|channel|>", "<|message|>", "<|end|>"
_LONGEST_HEADER = 120
_CLOSERS = {
    "<think>": "</think>",
    "[THINK]": "[/THINK]",
    "<|channel>thought": "<channel|>",
    f"{_CHANNEL}analysis{_MESSAGE}": _END,
    "<seed:think>": "</seed:think>",
    "<|START_THINKING|>": "<|END_THINKING|>",
}
_OTHER_MARKERS = (
    "<|start|>assistant",
    f"{_CHANNEL}final{_MESSAGE}",
    f"{_CHANNEL}commentary{_MESSAGE}",
    "<|channel>",
    "<|turn>model",
)
_MARKER_START = re.compile(r"[<\[]")
_MID_SENTENCE = re.compile(r"""(?:[\w,] |(?:^|\s)["'(“‘*]+)\Z""")
# Plain tags such as <think> are also named in lists, tables and explanations.
_BEFORE_A_NAMED_TAG = re.compile(r"(?:[^.!?] |:\s*)\Z")


class Framing(NamedTuple):
    """What one template adds to the usual markers: an opener and closer of reasoning, and text around an answer."""

    pairs: tuple[tuple[str, str], ...] = ()
    before_answer: tuple[str, ...] = ()
    after_answer: tuple[str, ...] = ()

    @property
    def closers(self) -> dict[str, str]:
        return dict(self.pairs) | _CLOSERS

    @property
    def markers(self) -> tuple[str, ...]:
        """The markers that may come before an answer."""
        return (*self.closers, *self.closers.values(), *_OTHER_MARKERS, *self.before_answer)

    def closer_due(self, prompt: str) -> str | None:
        """The closer of the reasoning block that the prompt ends by opening, if it does."""
        tail = prompt.rstrip()
        return next((closer for opener, closer in self.closers.items() if tail.endswith(opener)), None)


class _Position(NamedTuple):
    """The answer's state so far, as needed to tell a marker from a mention of one."""

    is_in_fence: bool = False
    line_start: str = ""
    backticks: int = 0
    last_characters: str = ""

    @property
    def is_mentioning(self) -> bool:
        is_in_code = self.is_in_fence != self.line_start.startswith("```") or self.backticks % 2
        return bool(is_in_code or _MID_SENTENCE.search(self.last_characters))

    @property
    def may_name_a_tag(self) -> bool:
        return bool(_BEFORE_A_NAMED_TAG.search(self.last_characters))

    def after(self, text: str) -> "_Position":
        is_in_fence, start, backticks, last = self
        for number, line in enumerate(text.split("\n")):
            if number:
                is_in_fence, start, backticks = is_in_fence != start.startswith("```"), "", 0
            start = (start + line).lstrip()[:3]
            backticks = 0 if start == "```" else backticks + line.count("`")
        return _Position(is_in_fence, start, backticks, (last + text)[-4:])


class ReasoningSplitter:
    """Turns streamed output into deltas and removes its markers, except those in code or in mid-sentence.

    A closer with no opener shows that the text before it was reasoning, provided that an answer follows.
    """

    def __init__(self, prompt_tail: str = "", framing: Framing | None = None, *, passes_calls: bool = False) -> None:
        """If it `passes_calls`, a gpt-oss header that addresses a tool comes out as text, for the reader of calls."""
        framing = framing or Framing()
        self.closer = framing.closer_due(prompt_tail)
        self.has_reasoned = False
        self.held = ""
        self._closers, self._markers = framing.closers, sorted(framing.markers, key=len, reverse=True)
        self._passes_calls = passes_calls
        self.is_after_marker = self.closer is not None
        self._is_block_empty = True
        self._has_answered = False
        self._has_lone_closer = False
        self._position = _Position()

    def feed(self, text: str) -> list[Delta]:
        self.held += text
        deltas: list[Delta] = []
        while self.held:
            before = len(self.held)
            deltas += self._take_reasoning(self.closer) if self.closer else self._take_answer(is_last=False)
            if len(self.held) == before:
                break
        return deltas

    def finish(self, *, has_calls: bool = False) -> list[Delta]:
        """Release what was held back in case it began a marker."""
        deltas: list[Delta] = []
        while not self.closer and (self.held.strip() or (self.held and self._has_answered)):
            deltas += self._take_answer(is_last=True)
        held, self.held = self.held.rstrip(), ""
        if held:
            deltas.append(ReasoningDelta(held))
        return deltas + self._reclassified() if has_calls else deltas

    def _take_reasoning(self, closer: str) -> list[Delta]:
        if self._is_block_empty:
            self.held = self.held.lstrip()
        reasoning, closed, rest = self.held.partition(closer)
        if closed:
            reasoning, self.held, self.closer = reasoning.rstrip(), rest, None
        else:
            partial = next(size for size in range(len(closer) - 1, -1, -1) if reasoning.endswith(closer[:size]))
            reasoning = reasoning[: len(reasoning) - partial].rstrip()
            self.held = self.held[len(reasoning) :]
        if not reasoning:
            return []
        gap = "\n\n" if self.has_reasoned and self._is_block_empty else ""
        self.has_reasoned, self._is_block_empty = True, False
        return [ReasoningDelta(gap + reasoning)]

    def _take_answer(self, *, is_last: bool) -> list[Delta]:
        """Step over one marker, or take the text up to where the next may start. Takes nothing if it cannot tell."""
        is_between = self.is_after_marker or not self._has_answered
        start = self.held.lstrip() if is_between else self.held
        if self.is_after_marker:
            # Without a marker the blanks stay: the history has to match the cache byte for byte.
            self.held = start
        if not start:
            return []
        if is_between or (_MARKER_START.match(start) and not self._position.is_mentioning):
            marker = self._marker_at(start, is_last=is_last)
            if marker and "|" not in marker and not is_between and self._position.may_name_a_tag:
                marker = ""
            if marker:
                self._step_over(marker, start[len(marker) :])
            if marker != "":
                return []
        following = _MARKER_START.search(self.held, len(self.held) - len(start) + 1)
        text = self.held[: following.start() if following else None]
        self.held = self.held[len(text) :]
        deltas = self._reclassified()
        if self.is_after_marker and self._has_answered and self._position.last_characters[-1:].strip():
            text = "\n\n" + text
        self._position, self._has_answered, self.is_after_marker = self._position.after(text), True, False
        return [*deltas, TextDelta(text)]

    def _marker_at(self, text: str, *, is_last: bool) -> str | None:
        """The marker that `text` starts with, "" if there is none, or `None` if more text is needed to tell."""
        if text.startswith(_CHANNEL):
            header, is_whole, _ = text[:_LONGEST_HEADER].partition(_MESSAGE)
            if self._passes_calls and re.search(" to=[^a]", header):
                return ""
            if is_whole or is_last:
                return header + is_whole
            return None if len(header) < _LONGEST_HEADER else ""
        for marker in self._markers:
            if text.startswith(marker):
                return marker
            if not is_last and marker.startswith(text):
                return None
        return ""

    def _step_over(self, marker: str, rest: str) -> None:
        channel = marker.rpartition(_CHANNEL)[2] if marker.startswith(_CHANNEL) else ""
        is_private = channel.startswith("analysis") or " to=" in channel.replace(" to=assistant", "")
        self.held, self.closer = rest, _END if is_private else self._closers.get(marker)
        self.is_after_marker = self._is_block_empty = True
        if marker in self._closers.values() and not marker.startswith(_END):
            self._has_lone_closer = self._has_answered and not self.has_reasoned

    def _reclassified(self) -> list[Delta]:
        if not self._has_lone_closer:
            return []
        self.has_reasoned, self._has_answered, self._has_lone_closer, self._position = True, False, False, _Position()
        return [TextWasReasoning()]
