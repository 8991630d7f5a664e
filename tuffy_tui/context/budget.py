"""How a window is shared out."""

from collections.abc import Awaitable, Callable
from typing import NamedTuple

from tuffy_tui.context.conversation import Conversation

Count = Callable[[Conversation], Awaitable[int]]


class Budget(NamedTuple):
    """`summarise_at` is a share of the window, or 0 for never."""

    window: int
    summarise_at: float
    max_tokens: int | None = None

    @property
    def largest_request(self) -> int:
        """What leaves room for at least a short reply."""
        return self.window - min(max(self.window // 16, 32), 1024)

    @property
    def compacts_at(self) -> int | None:
        if not self.summarise_at:
            return None
        return min(int(self.window * self.summarise_at), self.window - min(self.max_tokens or 0, self.window // 2))

    @property
    def summary(self) -> int:
        return min(max(self.window // 8, 32), 1024)

    @property
    def summary_with_frame(self) -> int:
        """A summary and the turn that holds it."""
        return self.summary + 32

    @property
    def recent(self) -> int:
        """What a compaction keeps word for word. It is small, so that the next one is a long way off."""
        return (self.compacts_at or self.window) // 4
