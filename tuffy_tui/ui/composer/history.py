"""Stepping through what was sent before."""

from tuffy_tui.core.attachments import merge_messages


class SentMessages:
    def __init__(self, sent: list[str]) -> None:
        self._sent = sent
        self._steps_back = 0
        self._edits: dict[int, str] = {}

    def add(self, text: str) -> str:
        """Record a sent message. Returns any other text that was written while stepping through the history."""
        others = self.unsent("")
        if self._sent[-1:] != [text]:
            self._sent.append(text)
        self._steps_back, self._edits = 0, {}
        return others

    def step(self, back: int, current: str) -> str | None:
        """The text one step back (1) or forward (-1), or `None` at the end. Edits made on the way are kept."""
        if not 0 <= self._steps_back + back <= len(self._sent):
            return None
        self._edits[self._steps_back] = current
        self._steps_back += back
        return self._edits.get(self._steps_back, self._original(self._steps_back))

    def is_recalled(self, current: str) -> bool:
        return self._steps_back > 0 and current == self._original(self._steps_back)

    def unsent(self, current: str) -> str:
        """The text that has not been sent: the draft, and edits of recalled messages."""
        texts = sorted((self._edits | {self._steps_back: current}).items())
        unsent = [text for steps, text in texts if text and text != self._original(steps)]
        return unsent[0] if len(unsent) == 1 else merge_messages(*unsent)

    def _original(self, steps_back: int) -> str:
        return self._sent[-steps_back] if steps_back else ""
