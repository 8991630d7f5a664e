"""Turns the given start of a reply into tokens: the model's own spelling where that is known, so the cache fits."""

import codecs
from collections.abc import Sequence
from dataclasses import replace
from itertools import takewhile

from tuffy_tui.core.errors import UsageError
from tuffy_tui.core.events import ReasoningDelta, TextDelta
from tuffy_tui.core.messages import Message, Request
from tuffy_tui.engine.child.vocabulary import Vocabulary
from tuffy_tui.engine.tool_calls.prompt_renderer import PromptRenderer

_ANY_TEXT = "\x01"


class StartSpeller:
    def __init__(self, vocabulary: Vocabulary, renderer: PromptRenderer) -> None:
        self._vocabulary = vocabulary
        self._renderer = renderer

    def tokens(self, request: Request, rendered: str, written: Sequence[int]) -> list[int]:
        """The tokens of the request's start. `written` is what the model last wrote after the same prompt."""
        vocabulary, start = self._vocabulary, request.start
        assert start
        if not all(0 <= token < vocabulary.size for token in start.tokens):
            raise UsageError("The model's file has changed since that reply.", "Use /retry.")
        if start.tokens:
            return list(start.tokens)
        written = list(takewhile(lambda token: token >= 0 and not vocabulary.ends_reply(token), written))
        lead, reasoning = self._before_the_answer(rendered, written)
        if reasoning != start.reasoning or not lead:
            lead = vocabulary.continuation(self._lead(request, rendered))
        return vocabulary.respell([*lead, *vocabulary.spell_out(start.text)], written)

    def _before_the_answer(self, rendered: str, written: Sequence[int]) -> tuple[list[int], str]:
        """The tokens of a reply's finished reasoning and its markers, and the text of that reasoning."""
        reader, characters = self._renderer.reader(rendered, ()), codecs.getincrementaldecoder("utf-8")("replace")
        length, reasoning = 0, ""
        for count, token in enumerate(written, 1):
            deltas = reader.feed(characters.decode(piece := self._vocabulary.piece(token)))
            if any(isinstance(delta, TextDelta) for delta in deltas):
                break
            reasoning += "".join(delta.text for delta in deltas if isinstance(delta, ReasoningDelta))
            if reader.is_before_answer and (length or piece.strip()):  # Without a marker, blanks are in the answer.
                length = count
        return list(written[:length]), reasoning

    def _lead(self, request: Request, rendered: str) -> str:
        """The reasoning with its markers: as the template writes it in a last message, or else in the usual way."""
        assert request.start
        reasoning, closer = request.start.reasoning, self._renderer.framing.closer_due(rendered)
        if not (reasoning or closer):
            return ""
        messages = (*request.messages, Message("assistant", _ANY_TEXT, reasoning))
        whole = self._renderer.render(replace(request, messages=messages), open_reply=False)
        lead, escaped = whole[len(rendered) :].rpartition(_ANY_TEXT)[0], self._vocabulary.escape(reasoning)
        if reasoning and whole.startswith(rendered) and escaped in lead:
            return lead
        return f"{escaped}\n{closer}\n" if closer else f"<think>\n{escaped}\n</think>\n"
