"""How a context window is shared out, and the thresholds for compacting it. All figures are tokens."""

from collections.abc import Awaitable, Callable
from typing import NamedTuple

from tuffy_tui.config.sections import CompactionSettings
from tuffy_tui.context.conversation import Conversation

MOST_CHARACTERS_PER_TOKEN = 8  # Past this many times the window, a draft is too large without being counted.

Count = Callable[[Conversation], Awaitable[int]]


class Budget(NamedTuple):
    window: int
    settings: CompactionSettings
    max_tokens: int | None = None

    @property
    def largest_request(self) -> int:
        """The most that still leaves room for a short reply."""
        return self.window - min(max(self.window // 16, 32), 1024)

    @property
    def clears_at(self) -> int | None:
        return self._threshold(self.settings.clear_at)

    @property
    def compacts_at(self) -> int | None:
        return self._threshold(self.settings.summarise_at)

    @property
    def prepares_at(self) -> int | None:
        """When to write a summary ahead: early enough that it is ready when a pasted page or two make it due."""
        return self.compacts_at and self.compacts_at - min(self.window // 4, 4096)

    @property
    def evicts_at(self) -> int | None:
        return self._threshold(self.settings.evict_at)

    @property
    def aim(self) -> int:
        """What a compaction should come down to, so that the cache is not soon broken again."""
        return (self.compacts_at or self.evicts_at or self.largest_request) * 3 // 4

    @property
    def worthwhile(self) -> int:
        """The least that a compaction must free, to pay for the prefill that follows it."""
        return self.window * 15 // 100

    @property
    def summary(self) -> int:
        return min(max(self.window // 10, 32), 2048)

    @property
    def summary_with_frame(self) -> int:
        """A summary and the turn that holds it."""
        return self.summary + 32

    @property
    def recent(self) -> int:
        """What a compaction keeps word for word."""
        return self.aim // 5

    @property
    def files(self) -> int:
        return min(self.window // 8, 12_000)

    @property
    def recalled(self) -> int:
        return min(self.window // 16, 1000)

    def passages(self, *, is_local: bool) -> int:
        """What a message may bring of documents. A local model takes seconds for each hundred tokens."""
        return min(self.window * 3 // 10, 1500 if is_local else 4000)

    @property
    def lasting_facts(self) -> int:
        return min(self.window // 32, 250)

    @property
    def pins(self) -> int:
        return self.window // 4

    def _threshold(self, share: float) -> int | None:
        if not share:
            return None
        for_the_reply = min(self.max_tokens or 0, self.window // 2)
        return min(int(self.window * share), self.window - for_the_reply, self.largest_request)
