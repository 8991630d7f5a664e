"""A transcript that follows a chat entry by entry must match one that is built from the whole of it."""

import random

import pytest

from tuffy_tui.core.entries import Compaction, Entry, Pinned, Prompt, Reply, Retried, Switch
from tuffy_tui.core.events import Notice, Recorded
from tuffy_tui.core.messages import ToolCall, ToolResult
from tuffy_tui.ui.transcript import feed
from tuffy_tui.ui.transcript.feed import Feed


class Items:
    """Stands in for the transcript."""

    def reset(self, items):
        self.items = list(items)

    def add(self, item):
        self.items.append(item)

    def discard(self, item):
        self.items.remove(item)

    def redraw(self, *_):
        pass

    @property
    def marks(self):
        return [(i.entry, i.is_dimmed, i.is_pinned, i.fork, getattr(i, "buttons", ())) for i in self.items if i.entry]


def opened(entries, others):
    (view := Feed(items := Items(), "", unfold_reasoning=False)).open(entries, others)
    return view, items


def extended(entries, body):
    entries.append(Entry(body, entries[-1].id if entries else None))
    return Recorded(entries[-1])


def retried():
    entries = []
    for body in (Prompt("Q"), Reply("First try")):
        extended(entries, body)
    others = [entries.pop()]
    extended(entries, Retried())
    return entries, others


@pytest.mark.parametrize("seed", range(20))
def test_dimming_pins_forks_and_buttons_are_kept_up_to_date(seed):
    dice, (entries, others) = random.Random(seed), retried()
    view, items = opened(entries, others)

    def earlier():
        return dice.choice([*(entry.id for entry in entries), ""])

    for _ in range(50):
        compaction = Compaction("S", earlier(), 1, 9, 5, held=(earlier(),), cleared_through=earlier())
        step = Reply(calls=(ToolCall("c", "read_file", "{}"),)), ToolResult("c", "read_file", "Text")
        pin = Pinned(dice.choice(entries).id, dice.random() < 0.7)
        for body in dice.choice([[Prompt("Q")], [Reply("A")], step, [compaction], [pin], [Switch("other")]]):
            view.take(extended(entries, body))
        if not isinstance(body, Switch | Pinned):  # It would keep a switch from replacing the one before.
            view.take(Notice("In between"))
        assert items.marks == opened(entries, others)[1].marks


def test_a_turn_looks_only_at_the_end_of_a_long_chat(monkeypatch):
    entries, others = retried()
    for number in range(1000):
        extended(entries, Prompt("Q") if number % 2 else Reply("A"))
    extended(entries, Compaction("S", entries[-10].id, 1, 9, 5))
    view, _ = opened(entries, others)
    view.take(extended(entries, Reply("A")))
    lengths = []
    for name in ("forks_of", "out_of_context"):
        monkeypatch.setattr(feed, name, lambda branch, *_: lengths.append(len(branch)) or {})
    for body in (Prompt("Q"), Reply("A"), Compaction("S", entries[-1].id, 1, 9, 5)):
        view.take(extended(entries, body))
    assert lengths == [15]
