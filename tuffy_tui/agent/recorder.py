"""A reply as it arrives: its text, its counts and its timings."""

import time
from dataclasses import replace

from tuffy_tui.core.entries import Reply
from tuffy_tui.core.events import Event, Progress, ReasoningDelta, TextDelta
from tuffy_tui.core.messages import StopReason, Usage
from tuffy_tui.providers.base import Chunk, Finish, Piece, Reading

_SHORTEST_TIMED_SECONDS = 0.02


class ReplyRecorder:
    def __init__(self, blank: Reply, usage: Usage) -> None:
        """`blank` names the model. `usage` is what is known of the request before the model says more."""
        self.usage = usage
        self.stop: StopReason | None = None
        self._blank = blank
        self._text: list[str] = []
        self._reasoning: list[str] = []
        self._started = time.monotonic()
        self._first: float | None = None
        self._reasoned_until: float | None = None
        self._last = self._started

    def take(self, chunk: Chunk) -> Event | None:
        match chunk:
            case Reading(read, total, cached):
                self.usage = Usage(total, cached)
                return Progress("reading", "", read - cached, total - cached)
            case Piece(text, is_reasoning, tokens):
                self._last = time.monotonic()
                self._first = self._first or self._last
                self.usage = replace(self.usage, output_tokens=tokens)
                if is_reasoning:
                    self._reasoned_until = self._last
                    self._reasoning.append(text)
                    return ReasoningDelta(text)
                self._text.append(text)
                return TextDelta(text)
            case Finish(stop, usage):
                self.stop, self.usage = stop, usage
        return None

    @property
    def pieces(self) -> int:
        return len(self._text) + len(self._reasoning)

    @property
    def first_token_seconds(self) -> float | None:
        return self._first and round(self._first - self._started, 3)

    @property
    def tokens_per_second(self) -> float | None:
        writing = self._last - (self._first or self._last)
        if writing < _SHORTEST_TIMED_SECONDS or self.usage.output_tokens < 2:
            return None
        return round((self.usage.output_tokens - 1) / writing, 2)

    def reply(self) -> Reply:
        return replace(
            self._blank,
            text="".join(self._text),
            reasoning="".join(self._reasoning),
            usage=self.usage,
            seconds=round(time.monotonic() - self._started, 3),
            first_token_seconds=self.first_token_seconds,
            reasoning_seconds=round(self._reasoned_until - self._first, 3)
            if self._reasoned_until and self._first
            else 0,
            tokens_per_second=self.tokens_per_second,
        )
