"""How full a session's context is, and how well its model is doing."""

from typing import NamedTuple

from tuffy_tui.core.entries import Verdict
from tuffy_tui.core.frozen import frozen
from tuffy_tui.core.messages import Usage
from tuffy_tui.text.formatting import dollars

_REMEMBERED_TURNS = 10
_FAILURES_BEFORE_A_NUDGE = 3
_NUDGES: dict[Verdict, str] = {
    "out_of_memory": "This model keeps running out of memory. A smaller one should fit.",
    "provider": "This model keeps failing to answer. Another one may work.",
    "interrupted": "You keep stopping this model. Another one may be quicker or more to the point.",
    "empty": "This model keeps giving empty answers. Another one may do better.",
}


@frozen
class ContextUse:
    """The tokens of the next request, by source. `indexed` are the draft's attachments that are too long to send."""

    window: int = 0
    system: int = 0
    summary: int = 0
    chat: int = 0
    draft: int = 0
    exact: bool = False
    compacts_at: int | None = None
    tools: int = 0
    indexed: tuple[int, ...] = ()

    @property
    def used(self) -> int:
        return self.system + self.tools + self.summary + self.chat + self.draft


@frozen
class Health:
    """How the current model's last turns went, oldest first."""

    outcomes: tuple[Verdict, ...] = ()

    def after(self, verdict: Verdict) -> "Health":
        return Health((*self.outcomes, verdict)[-_REMEMBERED_TURNS:])

    @property
    def succeeded(self) -> int:
        return self.outcomes.count("ok")

    @property
    def trouble(self) -> Verdict | None:
        """After three failures in a row, the commonest kind among them (the latest, in a tie)."""
        last = self.outcomes[-_FAILURES_BEFORE_A_NUDGE:]
        if len(last) < _FAILURES_BEFORE_A_NUDGE or "ok" in last:
            return None
        return max(reversed(last), key=last.count)

    @property
    def nudge(self) -> str:
        return _NUDGES[self.trouble] if self.trouble else ""


@frozen
class Totals:
    """What a whole chat has used. `cost_usd` is `None` once any request had no known price."""

    turns: int = 0
    mean_turn_seconds: float | None = None
    longest_turn_seconds: float | None = None
    usage: Usage = Usage()
    cost_usd: float | None = 0.0
    known_cost_usd: float = 0.0
    max_cost: float | None = None


@frozen
class Status(Totals):
    """A session at a glance. What is not known is `None`. `background` names the idle work under way."""

    model: str = ""
    context: ContextUse = ContextUse()
    health: Health = Health()
    tokens_per_second: float | None = None
    first_token_seconds: float | None = None
    cache_reuse: float | None = None
    memory_bytes: int | None = None
    background: str = ""


class RequestPart(NamedTuple):
    """A part of the next request, as `/context` lists it."""

    title: str
    tokens: int
    text: str


def cost_in_words(totals: Totals) -> str:
    if totals.cost_usd is not None:
        return ("~" if totals.usage.estimated and totals.cost_usd > 0 else "") + dollars(totals.cost_usd)
    return f"{dollars(totals.known_cost_usd)} + unknown" if totals.known_cost_usd else "unknown"
