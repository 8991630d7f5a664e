"""Splits a model's streamed output into reasoning, answer and the text of its tool calls, at any chunking."""

import copy
import re
from collections.abc import Collection, Sequence
from itertools import groupby
from typing import Self

from tuffy_tui.core.events import ReasoningDelta, TextDelta, TextWasReasoning
from tuffy_tui.core.reasoning import Delta, Framing, ReasoningSplitter
from tuffy_tui.engine.tool_calls.syntax import Syntax, is_marked

_OPENING_FENCE = re.compile(r"\s*(```[\w-]{0,12}\s*|`{1,2}\Z)")


class _Markers:
    def __init__(self, triggers: Collection[str], ignored: Collection[str] = ()) -> None:
        self.triggers = frozenset(triggers)
        self.whole = self.triggers | frozenset(ignored)
        self.partial = {marker[:size] for marker in self.whole for size in range(1, len(marker))}

    def match(self, text: str, index: int) -> str | None:
        """The marker at `index`, "" if there is none, or `None` if more text is needed to tell."""
        found = ""
        for end in range(index + 1, len(text) + 1):
            part = text[index:end]
            if part in self.triggers:
                return part
            found = part if part in self.whole else found
            if part not in self.partial:
                return found
        return None


class ReplyReader:
    """Turns output into deltas. From a call's opening marker on, all output goes to `call_text` instead."""

    def __init__(
        self,
        prompt_tail: str,
        framing: Framing,
        syntax: Syntax | None = None,
        names: Sequence[str] = (),
        ignored: Collection[str] = (),
        wrong_openings: Collection[str] = (),
    ) -> None:
        """`ignored` are markers that mean nothing outside a call, and are left out of the answer.

        `wrong_openings` count as a call's marker, but only at the start of the answer.
        """
        triggers = syntax.triggers(names) if syntax else set()
        in_reasoning = syntax.triggers_in_reasoning(names) if syntax else set()
        ignored = {*ignored, *framing.before_answer, *framing.after_answer}
        self._call: list[str] = []
        self._splitter = ReasoningSplitter(prompt_tail, framing, passes_calls=syntax is not None)
        self._at_start = _Markers({*triggers, *wrong_openings}, ignored)
        self._in_answer = _Markers(set(filter(is_marked, triggers)), ignored)
        self._in_reasoning = _Markers(set(filter(is_marked, in_reasoning)))
        self._has_markers = bool(self._at_start.whole)
        self._is_at_start = True
        self._kind: type[TextDelta | ReasoningDelta] = ReasoningDelta
        self._held = ""
        self._holds_a_marker = False
        self._has_shown_text = False

    @property
    def closer(self) -> str | None:
        """While the model is reasoning, the marker that would end it."""
        return None if self._call else self._splitter.closer

    @property
    def has_reasoned(self) -> bool:
        return self._splitter.has_reasoned

    @property
    def is_before_answer(self) -> bool:
        """Whether the next token may be the first of an answer or of a call."""
        is_holding = self._held.strip() or self._splitter.held.strip()
        return not (self.closer or self._call or self._has_shown_text or is_holding)

    @property
    def is_calling(self) -> bool:
        return bool(self._call)

    @property
    def call_text(self) -> str:
        return "".join(self._call)

    def copy(self) -> Self:
        """An independent copy, for trying a token out."""
        clone = copy.copy(self)
        clone._splitter, clone._call = copy.copy(self._splitter), self._call.copy()
        return clone

    def start_call(self) -> None:
        """Take all further output for a call, and drop what was held back."""
        self._call, self._held = [""], ""

    def feed(self, text: str) -> list[Delta]:
        if not self._has_markers:
            return self._splitter.feed(text)
        deltas: list[Delta] = []
        # One character at a time, so that the splitter never sees past the start of a call.
        for index, character in enumerate(text):
            if self._call:
                self._call.append(text[index:])
                break
            self._is_at_start |= self._splitter.is_after_marker
            deltas += self._scan_all(self._splitter.feed(character))
        return merged(deltas)

    def finish(self, *, is_cut_off: bool = False) -> list[Delta]:
        """Release what was held back in case it began a marker, unless a limit stopped the model in mid-marker."""
        deltas = [] if self._call else self._scan_all(self._splitter.finish())
        rest = self._held.strip()
        if rest in self._in_answer.whole or (is_cut_off and len(rest) > 1):
            self._held = ""
        return deltas + self._release()

    def _scan_all(self, deltas: Sequence[Delta]) -> list[Delta]:
        passed: list[Delta] = []
        for delta in deltas:
            if isinstance(delta, TextWasReasoning):
                passed += [*self._release(), delta]
                self._is_at_start, self._has_shown_text = True, False
                continue
            if self._call:
                self._call.append(delta.text)
                continue
            if type(delta) is not self._kind:
                passed += self._release()
                self._kind = type(delta)
            if delta.text.isspace() and not self._holds_a_marker:
                self._held += delta.text  # A model that is stuck writes thousands of these.
            elif text := self._scan(self._held + delta.text):
                passed.append(self._kind(text))
                self._has_shown_text |= self._kind is TextDelta
        if self._call:
            self._call.append(self._splitter.held)
            self._splitter.held = ""
        return passed

    def _release(self) -> list[Delta]:
        held, self._held, self._holds_a_marker = self._held, "", False
        return [self._kind(held)] if held else []

    def _scan(self, text: str) -> str:
        """Look for markers, and return what is safe to show. Trailing whitespace is held: a call may follow it."""
        is_answer, index = self._kind is TextDelta, 0
        if is_answer and not self._has_shown_text and self._takes_fence(text):
            return ""
        while index < len(text):
            if text[index].isspace():
                index += 1
                continue
            markers = (self._at_start if self._is_at_start else self._in_answer) if is_answer else self._in_reasoning
            marker = markers.match(text, index)
            if marker is None:
                break
            if marker in markers.triggers:
                self._call, self._held = [text[index:]], ""
                return text[:index].rstrip()
            if marker:
                text = text[:index] + text[index + len(marker) :]
            else:
                index += 1
            if is_answer:
                self._is_at_start = bool(marker)
        shown = text[:index].rstrip()
        self._held, self._holds_a_marker = text[len(shown) :], index < len(text)
        return shown

    def _takes_fence(self, text: str) -> bool:
        """Hold back a code fence that opens the answer, and drop it if a call follows. False once none can."""
        if not (self._at_start.triggers and (fence := _OPENING_FENCE.match(text))):
            return False
        marker = self._at_start.match(text, fence.end())
        if marker is None:
            self._held, self._holds_a_marker = text, True
        elif marker in self._at_start.triggers:
            self._call, self._held = [text[fence.end() :]], ""
        return marker is None or self.is_calling


def merged(deltas: Sequence[Delta]) -> list[Delta]:
    """Merge consecutive deltas of one kind."""
    return [_joined(list(run)) for _, run in groupby(deltas, type)]


def _joined(run: Sequence[Delta]) -> Delta:
    texts = [delta.text for delta in run if not isinstance(delta, TextWasReasoning)]
    return run[0] if isinstance(run[0], TextWasReasoning) else type(run[0])("".join(texts))
