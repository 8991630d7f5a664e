"""What a chat has used, added up from its entries."""

from collections.abc import Iterable
from dataclasses import replace

from tuffy_tui.core.entries import Body, Charge, Entry, Reply
from tuffy_tui.core.status import Totals


def with_entry(totals: Totals, body: Body) -> Totals:
    if not isinstance(body, Reply | Charge):
        return totals
    known = round(totals.known_cost_usd + (body.cost_usd or 0), 10)
    is_whole = totals.cost_usd is not None and body.cost_usd is not None
    totals = replace(
        totals, usage=totals.usage + body.usage, known_cost_usd=known, cost_usd=known if is_whole else None
    )
    if isinstance(body, Charge) or body.calls:
        return totals
    turns, mean = totals.turns + 1, totals.mean_turn_seconds or 0
    longest = max(totals.longest_turn_seconds or 0, body.seconds)
    return replace(
        totals, turns=turns, mean_turn_seconds=mean + (body.seconds - mean) / turns, longest_turn_seconds=longest
    )


def totals_of(entries: Iterable[Entry]) -> Totals:
    totals = Totals()
    for entry in entries:
        totals = with_entry(totals, entry.body)
    return totals
