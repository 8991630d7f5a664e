"""Stepping through what was sent before."""


class History:
    def __init__(self, sent: list[str]) -> None:
        self._sent = sent
        self._steps_back = 0
        self._edits: dict[int, str] = {}

    def add(self, text: str) -> None:
        if self._sent[-1:] != [text]:
            self._sent.append(text)
        self._steps_back, self._edits = 0, {}

    def step(self, back: int, current: str) -> str | None:
        """The text one step back (1) or forward (-1). The draft, and any edit made on the way, can be returned to."""
        if not 0 <= self._steps_back + back <= len(self._sent):
            return None
        self._edits[self._steps_back] = current
        self._steps_back += back
        return self._edits[self._steps_back] if self._steps_back in self._edits else self._sent[-self._steps_back]

    @property
    def set_aside(self) -> str:
        """The draft that was there before stepping back."""
        return self._edits[0] if self._steps_back else ""
