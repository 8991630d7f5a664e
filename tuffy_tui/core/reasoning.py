"""Splitting a model's raw output into reasoning and answer, at any chunking."""

from tuffy_tui.core.events import ReasoningDelta, TextDelta

_CLOSERS = {
    "<think>": "</think>",
    "[THINK]": "[/THINK]",
    "<|channel>thought": "<channel|>",
    "<|channel|>analysis<|message|>": "<|end|>",
    "<seed:think>": "</seed:think>",
    "<|START_THINKING|>": "<|END_THINKING|>",
}
# What may stand between the reasoning and the answer. A lone closer is here too: models emit one when thinking is off.
_FRAMING = (
    *_CLOSERS.values(),
    "<|start|>assistant",
    "<|channel|>final<|message|>",
    "<|channel|>commentary<|message|>",
)
MARKERS = (*_CLOSERS, *_FRAMING)


class ReasoningSplitter:
    """Markers count only ahead of the answer, so an answer that talks about `<think>` keeps its words."""

    def __init__(self, prompt_tail: str = "") -> None:
        """A template may open the block itself, which the end of the rendered prompt shows."""
        tail = prompt_tail.rstrip()
        self._closer = next((closer for opener, closer in _CLOSERS.items() if tail.endswith(opener)), None)
        self._saw_marker = self._closer is not None
        self._reasoned = False
        self._answering = False
        self._held = ""

    def feed(self, text: str) -> list[TextDelta | ReasoningDelta]:
        self._held += text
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
        held, self._held = self._held, ""
        if self._closer:
            return [ReasoningDelta(held.rstrip())] if held.strip() else []
        return [TextDelta(held)] if held and (self._answering or held.strip()) else []

    def _take_reasoning(self, closer: str) -> list[ReasoningDelta]:
        if not self._reasoned:
            self._held = self._held.lstrip()
        reasoning, closed, rest = self._held.partition(closer)
        if closed:
            reasoning, self._held, self._closer = reasoning.rstrip(), rest, None
        else:
            partial = next(size for size in range(len(closer) - 1, -1, -1) if reasoning.endswith(closer[:size]))
            reasoning = reasoning[: len(reasoning) - partial].rstrip()
            self._held = self._held[len(reasoning) :]
        self._reasoned |= bool(reasoning)
        return [ReasoningDelta(reasoning)] if reasoning else []

    def _take_marker(self) -> bool:
        """Step over one marker or start the answer. False if more text is needed to tell."""
        start = self._held.lstrip()
        if self._saw_marker:
            # Without a marker the blanks stay: the history has to match the cache byte for byte.
            self._held = start
        if marker := next((marker for marker in MARKERS if start.startswith(marker)), None):
            self._held, self._closer, self._saw_marker = start[len(marker) :], _CLOSERS.get(marker), True
        elif any(marker.startswith(start) for marker in MARKERS):
            return False
        else:
            self._answering = True
        return True
