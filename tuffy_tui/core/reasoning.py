"""Splitting a model's raw output into reasoning and answer, at any chunking."""

from typing import NamedTuple

from tuffy_tui.core.events import ReasoningDelta, TextDelta

_CLOSERS = {
    "<think>": "</think>",
    "[THINK]": "[/THINK]",
    "<|channel>thought": "<channel|>",
    "<|channel|>analysis<|message|>": "<|end|>",
    "<seed:think>": "</seed:think>",
    "<|START_THINKING|>": "<|END_THINKING|>",
}
# What may stand between the reasoning and the answer. So may a lone closer: models emit one when thinking is off.
_FRAMING = (
    "<|start|>assistant",
    "<|channel|>final<|message|>",
    "<|channel|>commentary<|message|>",
)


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
        """Those that may stand ahead of an answer."""
        return (*self.closers, *self.closers.values(), *_FRAMING, *self.before_answer)


class ReasoningSplitter:
    """Markers count only ahead of the answer, so an answer that talks about `<think>` keeps its words."""

    def __init__(self, prompt_tail: str = "", framing: Framing | None = None) -> None:
        """A template may open the block itself, which the end of the rendered prompt shows."""
        tail, framing = prompt_tail.rstrip(), framing or Framing()
        self._closers, self._markers = framing.closers, framing.markers
        self._closer = next((closer for opener, closer in self._closers.items() if tail.endswith(opener)), None)
        self._saw_marker = self._closer is not None
        self._reasoned = False
        self._answering = False
        self.held = ""

    def feed(self, text: str) -> list[TextDelta | ReasoningDelta]:
        self.held += text
        deltas: list[TextDelta | ReasoningDelta] = []
        while not self._answering:
            if self._closer:
                deltas += self._take_reasoning(self._closer)
                if self._closer:
                    return deltas
            elif not self._take_marker():
                return deltas
        return deltas + self.finish()

    def finish(self) -> list[TextDelta | ReasoningDelta]:
        """Release what was held back in case it began a marker."""
        held, self.held = self.held, ""
        if self._closer:
            return [ReasoningDelta(held.rstrip())] if held.strip() else []
        return [TextDelta(held)] if held and (self._answering or held.strip()) else []

    def _take_reasoning(self, closer: str) -> list[ReasoningDelta]:
        if not self._reasoned:
            self.held = self.held.lstrip()
        reasoning, closed, rest = self.held.partition(closer)
        if closed:
            reasoning, self.held, self._closer = reasoning.rstrip(), rest, None
        else:
            partial = next(size for size in range(len(closer) - 1, -1, -1) if reasoning.endswith(closer[:size]))
            reasoning = reasoning[: len(reasoning) - partial].rstrip()
            self.held = self.held[len(reasoning) :]
        self._reasoned |= bool(reasoning)
        return [ReasoningDelta(reasoning)] if reasoning else []

    def _take_marker(self) -> bool:
        """Step over one marker or start the answer. False if more text is needed to tell."""
        start = self.held.lstrip()
        if self._saw_marker:
            # Without a marker the blanks stay: the history has to match the cache byte for byte.
            self.held = start
        if marker := next((marker for marker in self._markers if start.startswith(marker)), None):
            self.held, self._closer, self._saw_marker = start[len(marker) :], self._closers.get(marker), True
        elif any(marker.startswith(start) for marker in self._markers):
            return False
        else:
            self._answering = True
        return True
