"""Choosing a reply's tokens: freely, until a call opens, and from there within a grammar."""

import codecs
import secrets
import string
from collections.abc import Collection
from dataclasses import asdict, replace
from itertools import groupby
from typing import Any

import numpy as np

from tuffy_tui.core.events import TextDelta
from tuffy_tui.core.messages import ToolSpec
from tuffy_tui.engine.calls import prompted, replay
from tuffy_tui.engine.calls.grammar import grammar_for
from tuffy_tui.engine.calls.parse import parse_calls
from tuffy_tui.engine.calls.prompter import Prompter
from tuffy_tui.engine.calls.reader import Delta
from tuffy_tui.engine.child.constraint import Candidates, Constraint
from tuffy_tui.engine.child.sampler import Sampler, likeliest
from tuffy_tui.engine.child.vocabulary import BREAK, Vocabulary
from tuffy_tui.engine.wire import Json

_ID_LENGTH = 9
_MOST_FALSE_STARTS = 16
_SHORTLIST = 256
_SHORTEST_START_OF_A_NAME = 3  # Less could be HTML, as `<li` is.
_Decoder = codecs.getincrementaldecoder("utf-8")


class Writer:
    def __init__(
        self,
        vocabulary: Vocabulary,
        prompter: Prompter,
        prompt: str,
        tools: tuple[ToolSpec, ...],
        silent: Collection[int],
        *,
        may_call: bool,
        written: str = "",
    ) -> None:
        """`silent` are the control tokens that are no marker, and so are left out of the text."""
        self.tokens: list[int] = []
        self._vocabulary = vocabulary
        self._prompter = prompter
        self._lead = prompter.lead_of(prompt)
        self._tools = tools
        self._silent = silent
        self._may_call = may_call
        self._reader = prompter.reader(prompt, tools)
        self._characters = _Decoder("replace")
        self._constraint: Constraint | None = None
        self._answer = ""
        self._noted(self._reader.feed(written))  # What follows it is no reply's start, and keeps its blanks.

    @property
    def is_calling(self) -> bool:
        return self._reader.is_calling

    def write(self, sampler: Sampler, logits: Any) -> list[Delta] | None:
        """Add one token to `tokens`, and return what it gives to show. `None` is the reply's end."""
        if self._constraint:
            fitting = self._within(self._constraint, sampler, logits)
            return None if fitting is None else self._take(fitting, sampler)
        if self._tools and self._prompter.is_prompted and not (self.tokens or self._answer):
            logits = self._decided(logits)
        for _ in range(_MOST_FALSE_STARTS):
            if self._vocabulary.ends_reply(token := sampler.sample(logits)):
                return None
            if not self._tools or self._opens_well(token):
                break
            logits = logits.copy()
            logits[token] = -np.inf
        if self._may_call and self._prompter.is_prompted and len(self.tokens) == 1 and not self._answer:
            token = self._kept_to_the_marker(token)
        return self._take(token, sampler)

    def finish(self, *, is_cut_off: bool) -> list[Delta]:
        # Bytes left in the decoder are half a character, and are dropped.
        return self._noted(self._reader.finish(is_cut_off=is_cut_off))

    def calls(self) -> Json:
        """Nothing, or `calls` and `native`."""
        if not self._reader.is_calling:
            return {}
        syntax = self._prompter.syntax
        calls, end = parse_calls(self._reader.call_text, syntax, self._tools)
        written = replay.Written(self._as_written(), [call.id for call in calls if len(call.id) == _ID_LENGTH])
        native = "" if end is None else replay.native_form(written, self._answer, calls, syntax)
        return {"calls": [asdict(replace(call, id=_new_id())) for call in calls], "native": native}

    def close(self) -> None:
        if self._constraint:
            self._constraint.free()

    def _take(self, token: int, sampler: Sampler) -> list[Delta]:
        sampler.accept(token)
        self.tokens.append(token)
        if token in self._silent:
            return []
        return self._noted(self._reader.feed(self._characters.decode(self._vocabulary.piece(token))))

    def _noted(self, deltas: list[Delta]) -> list[Delta]:
        self._answer += "".join(delta.text for delta in deltas if isinstance(delta, TextDelta))
        return deltas

    def _decided(self, logits: Any) -> Any:
        """The reply starts with a call if the model is sure enough of that, and otherwise does not."""
        trigger = prompted.SYNTAX.openings[0]
        openers = list({self._vocabulary.continuation(blank + trigger)[0] for blank in ("", " ")})
        openers = [token for token in openers if self._vocabulary.piece(token).strip()]
        weights = np.exp(logits - logits.max())
        is_opener = np.isin(np.arange(len(logits)), openers)
        is_sure = self._may_call and weights[is_opener].sum() >= prompted.CONFIDENCE * weights.sum()
        return np.where(is_opener == is_sure, logits, -np.inf)

    def _kept_to_the_marker(self, second: int) -> int:
        """A small model often goes on from the `<` of `<tool_call>` with the name of the tool that it wants."""
        piece, marker = self._vocabulary.piece, self._vocabulary.continuation(prompted.SYNTAX.openings[0])
        start = piece(second).decode(errors="replace")
        is_a_name = len(start) >= _SHORTEST_START_OF_A_NAME and any(tool.name.startswith(start) for tool in self._tools)
        return marker[1] if is_a_name and marker[1:] and piece(self.tokens[0]).strip() == piece(marker[0]) else second

    def _opens_well(self, token: int) -> bool:
        """False if the token opens a call and may not, or spoils it. If it opens one well, the grammar starts."""
        if token in self._silent or self._reader.is_calling:
            return True
        trial = self._reader.copy()
        trial.feed((self._characters.getstate()[0] + self._vocabulary.piece(token)).decode(errors="ignore"))
        if not trial.is_calling:
            return True
        if not self._may_call:
            return False
        grammars = (grammar_for(self._prompter.syntax, self._tools, heeds_schemas=heeds) for heeds in (True, False))
        constraint = next(filter(None, (Constraint.of(grammar, self._vocabulary) for grammar in grammars)), None)
        if constraint and not constraint.accept(self._vocabulary.spell_out(trial.call_text)):
            constraint.free()
            return False
        self._constraint = constraint
        return True

    def _within(self, constraint: Constraint, sampler: Sampler, logits: Any) -> int | None:
        """Checking one token is cheap and narrowing them all is not, so after a miss the likeliest come first."""
        token = sampler.sample(logits)
        is_ending = self._vocabulary.ends_reply(token)
        if is_ending or token in self._silent or not constraint.allows(token):
            if constraint.allows(self._vocabulary.eos):
                return None  # The calls are whole, and whatever the model wants next is no further one.
            allowed = self._allowed(constraint, likeliest(logits, _SHORTLIST), logits)
            if not len(allowed):
                allowed = self._allowed(constraint, np.arange(len(logits)), logits)
            if not len(allowed):
                return None
            token = sampler.pick(allowed["id"], allowed["logit"])
        return token if constraint.accept([token]) else None

    def _allowed(self, constraint: Constraint, tokens: Any, logits: Any) -> Any:
        tokens = tokens[~np.isin(tokens, list(self._silent))]
        candidates = Candidates(tokens, logits[tokens])
        constraint.narrow(candidates)
        return candidates.data[np.isfinite(candidates.data["logit"])]

    def _as_written(self) -> str:
        """Text that gives the same special tokens back, and makes none of what the model spelled out."""
        vocabulary, runs = self._vocabulary, [self._lead]
        for is_special, tokens in groupby(self.tokens, vocabulary.is_special):
            text = b"".join(map(vocabulary.piece, tokens)).decode(errors="replace")
            runs.append(text if is_special else vocabulary.guard(text))
        return BREAK.join([*runs, ""])


def _new_id() -> str:
    return "".join(secrets.choice(string.ascii_letters + string.digits) for _ in range(_ID_LENGTH))
