"""Chooses a reply's tokens: freely until a tool call or a JSON answer opens, and from there within a grammar."""

import codecs
import math
import re
import secrets
import string
from collections import deque
from collections.abc import Collection, Sequence
from dataclasses import asdict, replace
from itertools import groupby
from typing import Any

import numpy as np

from tuffy_tui.core.errors import UsageError
from tuffy_tui.core.events import ReasoningDelta, TextDelta, TextWasReasoning
from tuffy_tui.core.messages import Request
from tuffy_tui.core.reasoning import Delta
from tuffy_tui.core.repetition import LoopDetector
from tuffy_tui.core.stops import StopScanner
from tuffy_tui.engine.child.call_choice import CallChoice
from tuffy_tui.engine.child.constraint import Candidates, Constraint
from tuffy_tui.engine.child.reply_form import ReplyForm
from tuffy_tui.engine.child.sampler import Sampler, likeliest
from tuffy_tui.engine.child.vocabulary import BREAK, Vocabulary
from tuffy_tui.engine.protocol import Json
from tuffy_tui.engine.tool_calls import prompted, replay
from tuffy_tui.engine.tool_calls.parse import parse_calls
from tuffy_tui.engine.tool_calls.prompt_renderer import PromptRenderer
from tuffy_tui.engine.tool_calls.reader import ReplyReader

_ID_LENGTH = 9
_MOST_FALSE_STARTS = 16
_MOST_TOKENS_BEFORE_A_FORM = 32
_SHORTLIST = 256
_CHARACTERS_BESIDE_THE_CODE = 1200
_LIKELY_TOOL_BONUS = 6.0
_ABOUT_MARKUP = re.compile(r"(?i)<\w|\b(?:x?html?|xml|svg|[jt]sx|vue|markup|tags?|(?:web ?)?(?:page|site))\b")
_TOOL_LIST_STARTS = ("<tools>", "{'type': 'function'")
_DEFINITION = re.compile(r"\b(?:def|function|func|fn|fun|class) |\) *(?:=> *)?\{")
_Decoder = codecs.getincrementaldecoder("utf-8")


class TokenChooser:
    def __init__(
        self,
        vocabulary: Vocabulary,
        renderer: PromptRenderer,
        choice: CallChoice,
        prompt: str,
        request: Request,
        silent: Collection[int],
        threshold: float | None = None,
    ) -> None:
        """`silent` are the control tokens that are not markers, and so are left out of the text.

        `threshold` is given if the model is undecided about starting with a call.
        """
        self.tokens: list[int] = []
        self.is_looping = False
        self.reasoning_cut = ""
        self.offered: Any = None  # The logits that the latest token was sampled from, or `None` if it was forced.
        self.ending: int | None = None  # The token with which the model ended the reply.
        self._given: list[int] = []
        self._vocabulary = vocabulary
        self._renderer = renderer
        self._choice = choice
        self._prompt_tail = replay.trailing_markers(prompt, renderer.framing.markers)
        self._tools = () if request.grammar else request.tools
        self._silent = silent
        self._may_call = request.may_call
        self._last_message = request.messages[-1].text
        self._ends_after_code, self._prompt = request.ends_after_code and not request.tools, prompt
        self._threshold = threshold
        self._likely_tools = () if threshold is None else request.likely_tools or ()
        self._must_reason = bool(renderer.reasoning.can_switch and renderer.reasoning.is_on(request))
        self._may_reason = bool(request.grammar) or not renderer.reasoning.is_barred(request)
        self._syntax = renderer.syntax.with_bare_opening() if request.takes_bare_calls else renderer.syntax
        self._wrong_openings = _tool_list_starts(prompt, request)
        self._opened_wrongly = False
        self._reader = renderer.reader(prompt, self._tools, self._syntax, self._wrong_openings)
        self._loops = LoopDetector(request)
        self._characters = _Decoder("replace")
        self._constraint: Constraint | None = None
        self._forced: deque[int] = deque()
        self._answer = ""
        self._track_answer(self._reader.feed(request.written))  # So that what follows keeps its leading whitespace.
        self._stops = StopScanner(request.stop)
        self._form = ReplyForm(request, self._syntax, vocabulary)
        self._tokens_before_the_form = 0
        self._is_writing_json = False

    @property
    def has_stopped(self) -> bool:
        """Whether the answer has reached a stop sequence."""
        return self._stops.has_stopped

    @property
    def is_calling(self) -> bool:
        return self._reader.is_calling

    def end_reasoning(self, why: str = "") -> None:
        """If the model is reasoning, force the tokens that close the block."""
        if (closer := self._reader.closer) and not self._forced:
            gap = "\n" if closer.startswith("</") and self._reader.has_reasoned else ""
            self._forced += self._vocabulary.continuation(gap + closer)
            self.reasoning_cut = self.reasoning_cut or why

    def start_with(self, given: Sequence[int], sampler: Sampler) -> list[Delta]:
        """Take tokens as if the model had just written them, and return their deltas. They do not count as `tokens`."""
        deltas: list[Delta] = []
        for token in given:
            if self._constraint:
                fits = self._constraint.accept([token])
            else:
                fits = not self._tools or self._accepts_token(token)
            if not fits:
                raise UsageError("That would make the tool call invalid.", "Choose another token.")
            deltas += self._append(token, sampler)
        self._given, self.tokens, self.is_looping, self.reasoning_cut = self.tokens, [], False, ""
        self._forced.clear()
        return deltas

    def write(self, sampler: Sampler, logits: Any) -> list[Delta] | None:
        """Add one token to `tokens`, and return the deltas to show. `None` means that the reply has ended."""
        self.offered = None
        if self._ends_after_code and (self._has_written_new_code() or self._is_rambling()):
            return None
        if not self._may_reason:
            self.end_reasoning()
        if self._forced:
            return self._append(self._forced.popleft(), sampler)
        if self._vocabulary.suppressed:
            logits = _without(logits, self._vocabulary.suppressed)
        if self._constraint:
            fitting = self._sample_constrained(self._constraint, sampler, self._favouring_likely_tools(logits))
            return None if fitting is None else self._append(fitting, sampler)
        unmasked = logits
        if self._tools and self._reader.is_before_answer and not self._form.must_call:
            threshold = self._threshold if self._may_call else math.inf
            logits = self._choice.decided(logits, threshold, has_cue=bool(self._likely_tools))
        elif (closer := self._reader.closer) and self._must_reason and not self._reader.has_reasoned:
            logits = _without(logits, self._vocabulary.continuation(closer)[:1])
        if self._form.is_demanded and not (self._reader.closer or self._reader.is_calling):
            return self._write_towards_the_form(sampler, logits, unmasked)
        for _ in range(_MOST_FALSE_STARTS):
            self.offered = logits
            if self._vocabulary.ends_reply(token := sampler.sample(logits)):
                if self._answer.strip() or not self._reader.closer:
                    self.ending = token
                    return None
                self.end_reasoning()  # Or the reply would have no answer.
                return self.write(sampler, logits)
            if self._wrong_openings and self._reader_after(token).call_text.startswith(self._wrong_openings):
                self._opened_wrongly = True
                self._force_a_call()
                return self.write(sampler, logits)
            if not self._tools or self._accepts_token(token):
                break
            logits = _without(logits, [token])
        else:  # The model insists on a call that it may not make.
            if not self._may_call:
                return None
            self._force_a_call()
            return self.write(sampler, logits)
        is_second = len(self.tokens) == 1 and not (self._answer or self._given)
        if self._tools and self._may_call and self._renderer.is_prompted and is_second:
            sampled, token = token, self._continuing_marker(token)
            self.offered = logits if token == sampled else None
        return self._append(token, sampler)

    def finish(self, *, is_cut_off: bool) -> list[Delta]:
        # Bytes left in the decoder are half a character, and are dropped.
        deltas = self._shown(self._without_free_text(self._reader.finish(is_cut_off=is_cut_off)))
        return deltas + self._track_answer([TextDelta(held)] if (held := self._stops.finish()) else [])

    def calls(self) -> Json:
        """The reply's `calls` and its `native` form, or nothing if it made no call."""
        if not self._reader.is_calling or self.has_stopped:
            return {}
        syntax = self._renderer.syntax
        calls, end = parse_calls(self._reader.call_text, self._syntax, self._tools)
        # A call without its marker is not replayed as written, or the model would copy that.
        is_bare = self._opened_wrongly or (self._syntax is not syntax and self._reader.call_text.startswith("{"))
        written = replay.VerbatimStep(self._as_written(), [call.id for call in calls if len(call.id) == _ID_LENGTH])
        native = "" if end is None or is_bare else replay.native_form(written, self._answer, calls, syntax)
        return {"calls": [asdict(replace(call, id=_new_id())) for call in calls], "native": native}

    def close(self) -> None:
        if self._constraint:
            self._constraint.free()

    def _append(self, token: int, sampler: Sampler) -> list[Delta]:
        sampler.accept(token)
        self.tokens.append(token)
        if token in self._silent:
            return []
        text = self._characters.decode(self._vocabulary.piece(token))
        if self._loops.is_looping_after(text):
            self.is_looping = not self._reader.closer
            self.end_reasoning("repeating")
        if self._is_writing_json:
            return self._shown([TextDelta(text)])
        return self._shown(self._without_free_text(self._reader.feed(text)))

    def _write_towards_the_form(self, sampler: Sampler, logits: Any, unmasked: Any) -> list[Delta] | None:
        """Let the model write markers, start reasoning or open a call. At anything else, the demanded form starts."""
        token, self.offered = sampler.sample(logits), logits
        self._tokens_before_the_form += 1
        text = _Decoder("replace").decode(self._characters.getstate()[0] + self._vocabulary.piece(token))
        is_text = self._vocabulary.ends_reply(token) or _answer_in(self._reader.copy().feed(text)).strip()
        if not is_text and self._tokens_before_the_form <= _MOST_TOKENS_BEFORE_A_FORM and self._accepts_token(token):
            return self._append(token, sampler)
        if self._form.must_call:
            self._force_a_call()
            return self.write(sampler, logits)
        # What the reader held back, in case it began a marker, may be the start of the JSON.
        self._constraint, start = self._form.answer(_answer_in(self._reader.copy().finish()).lstrip())
        self._is_writing_json = True
        self._characters.reset()
        # The choice against a call may have left only a word, with which no JSON starts.
        shown, following = self._shown([TextDelta(start)]), self.write(sampler, unmasked)
        return None if following is None else shown + following

    def _force_a_call(self) -> None:
        self._constraint, opening = self._form.forced_call()
        self._forced += opening
        self._reader.start_call()
        self._characters.reset()

    def _without_free_text(self, deltas: list[Delta]) -> list[Delta]:
        return [each for each in deltas if isinstance(each, ReasoningDelta)] if self._form.is_demanded else deltas

    def _shown(self, deltas: list[Delta]) -> list[Delta]:
        """The deltas up to any stop sequence."""
        scanned = (TextDelta(self._stops.feed(each.text)) if isinstance(each, TextDelta) else each for each in deltas)
        return self._track_answer([each for each in scanned if not isinstance(each, TextDelta) or each.text])

    def _track_answer(self, deltas: list[Delta]) -> list[Delta]:
        for delta in deltas:
            if isinstance(delta, TextDelta):
                self._answer += delta.text
            elif isinstance(delta, TextWasReasoning):
                self._answer = ""
        return deltas

    def _has_written_new_code(self) -> bool:
        """Whether a code block with a definition has just closed, other than a first one that quotes the prompt."""
        if not self._answer.rstrip().endswith("```") or len(parts := self._answer.split("```")) % 2 == 0:
            return False
        code = parts[-2].partition("\n")[2]
        is_a_quote = len(parts) == 3 and "".join(code.split()) in "".join(self._prompt.split())
        return bool(_DEFINITION.search(code)) and not is_a_quote

    def _is_rambling(self) -> bool:
        """Whether the answer is much longer than the message, which holds the code that it is to correct."""
        return len(self._answer) > len(self._last_message) + _CHARACTERS_BESIDE_THE_CODE

    def _favouring_likely_tools(self, logits: Any) -> Any:
        """Raise the logits of the likely tools' names, until the call has named its tool."""
        if not self._likely_tools or any(tool.name in self._reader.call_text for tool in self._tools):
            return logits
        favoured = logits.copy()
        for rank, name in reversed(list(enumerate(self._likely_tools, 1))):
            tokens = self._vocabulary.continuation(name)
            favoured[tokens] = logits[tokens] + _LIKELY_TOOL_BONUS / rank
        return favoured

    def _continuing_marker(self, second: int) -> int:
        """Force the second token of `<tool_call>` after a `<`, unless it starts `<think` or markup was asked for.

        A small model often continues the `<` with its own name for what it wants to do.
        """
        piece, marker = self._vocabulary.piece, self._vocabulary.continuation(prompted.SYNTAX.openings[0])
        has_begun = marker[1:] and piece(self.tokens[0]).strip() == piece(marker[0])
        may_be_markup = not self._likely_tools and _ABOUT_MARKUP.search(self._last_message)
        return marker[1] if has_begun and not (may_be_markup or piece(second).startswith(b"th")) else second

    def _accepts_token(self, token: int) -> bool:
        """False if the token opens a forbidden or malformed call. If it opens a valid one, the grammar starts."""
        if token in self._silent or self._reader.is_calling:
            return True
        if not (trial := self._reader_after(token)).is_calling:
            return True
        if not self._may_call:
            return False
        constraint = self._form.calls()
        if constraint and not constraint.accept(self._vocabulary.spell_out(trial.call_text)):
            constraint.free()
            return False
        self._constraint = constraint
        return True

    def _reader_after(self, token: int) -> ReplyReader:
        trial = self._reader.copy()
        trial.feed((self._characters.getstate()[0] + self._vocabulary.piece(token)).decode(errors="ignore"))
        return trial

    def _sample_constrained(self, constraint: Constraint, sampler: Sampler, logits: Any) -> int | None:
        """Sample within the grammar. Masking all tokens is slow, so the sampled one is tried, then the likeliest."""
        token, self.offered = sampler.sample(logits), logits
        is_ending = self._vocabulary.ends_reply(token)
        if is_ending or token in self._silent or not constraint.allows(token):
            self.offered = None
            if constraint.allows(self._vocabulary.eos):
                return None  # The calls are whole, and whatever the model wants next is no further one.
            allowed = self._allowed(constraint, likeliest(logits, _SHORTLIST), logits)
            if not len(allowed):
                allowed = self._allowed(constraint, np.arange(len(logits)), logits)
            if not len(allowed):
                return None
            if self._is_writing_json:
                allowed = self._without_blanks(allowed)
            token = sampler.pick(allowed["id"], allowed["logit"])
        return token if constraint.accept([token]) else None

    def _allowed(self, constraint: Constraint, tokens: Any, logits: Any) -> Any:
        tokens = tokens[~np.isin(tokens, list(self._silent))]
        candidates = Candidates(tokens, logits[tokens])
        constraint.narrow(candidates)
        return candidates.data[np.isfinite(candidates.data["logit"])]

    def _without_blanks(self, allowed: Any) -> Any:
        """Drop whitespace, unless nothing else is left. A model that wants prose would write all that JSON allows."""
        others = allowed[[bool(self._vocabulary.piece(int(token)).strip()) for token in allowed["id"]]]
        return others if len(others) else allowed

    def _as_written(self) -> str:
        """The reply as text that tokenises to the same special tokens, and keeps look-alikes as plain text."""
        vocabulary, runs = self._vocabulary, [self._prompt_tail]
        for is_special, tokens in groupby([*self._given, *self.tokens], vocabulary.is_special):
            text = b"".join(map(vocabulary.piece, tokens)).decode(errors="replace")
            runs.append(text if is_special else vocabulary.escape(text))
        return BREAK.join([*runs, ""])


def _tool_list_starts(prompt: str, request: Request) -> tuple[str, ...]:
    """How the prompt's list of tools starts. A small model that means to call one may start to copy the list."""
    is_free_to_call = request.tools and request.may_call and not (request.schema or request.grammar)
    has_begun = request.start or request.written
    may_ask_for_the_list = "tool" in request.messages[-1].text.lower()
    if not is_free_to_call or has_begun or may_ask_for_the_list:
        return ()
    return tuple(start for start in _TOOL_LIST_STARTS if start in prompt)


def _answer_in(deltas: Sequence[Delta]) -> str:
    return "".join(each.text for each in deltas if isinstance(each, TextDelta))


def _without(logits: Any, tokens: Sequence[int]) -> Any:
    logits = logits.copy()
    logits[tokens] = -np.inf
    return logits


def _new_id() -> str:
    return "".join(secrets.choice(string.ascii_letters + string.digits) for _ in range(_ID_LENGTH))
