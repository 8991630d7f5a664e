"""What holds at the end of a branch: the latest of each setting, the pins, and what has left the context."""

from collections.abc import Sequence
from typing import TypeVar

from tuffy_tui.core.entries import Compaction, Entry, Pinned, Prompt, Reply, Retried, Think
from tuffy_tui.core.messages import ToolResult

B = TypeVar("B")
UNCOMPACTED = Compaction("", "", 0, 0, 0)


def latest(kind: type[B], entries: Sequence[Entry]) -> B | None:
    return next((entry.body for entry in reversed(entries) if isinstance(entry.body, kind)), None)


def think_setting(entries: Sequence[Entry]) -> str:
    return (latest(Think, entries) or Think("default")).setting


def in_force(entries: Sequence[Entry]) -> Compaction:
    return latest(Compaction, entries) or UNCOMPACTED


def in_context(entries: Sequence[Entry]) -> Sequence[Entry]:
    """The entries that the summary does not stand for."""
    through = in_force(entries).through
    places = (place for place in reversed(range(len(entries))) if entries[place].id == through)
    return entries[next(places, -1) + 1 :] if through else entries


def out_of_context(entries: Sequence[Entry]) -> list[Entry]:
    """The messages and results that the model no longer sees in full, oldest first."""
    state, start = in_force(entries), len(entries) - len(in_context(entries))
    fixed = {*pinned(entries), *state.held}
    cleared = next((place for place, entry in enumerate(entries) if entry.id == state.cleared_through), -1)
    gone = [entry for entry in entries[:start] if entry.id not in fixed]
    return gone + [entry for entry in entries[start : cleared + 1] if isinstance(entry.body, ToolResult)]


def pinned(entries: Sequence[Entry]) -> set[str]:
    pins = {entry.body.entry: entry.body.is_pinned for entry in entries if isinstance(entry.body, Pinned)}
    return {id for id, is_pinned in pins.items() if is_pinned}


def is_answer(entry: Entry) -> bool:
    return isinstance(entry.body, Reply) and bool(entry.body.text.strip() or entry.body.calls)


def without_withdrawn(entries: Sequence[Entry]) -> list[Entry]:
    """A reply that is tried again comes back if the new attempt ends with nothing."""
    withdrawn: set[str] = set()
    standing = set_aside = ""
    for entry in entries:
        match entry.body:
            case Prompt():
                standing = set_aside = ""
            case Retried():
                standing, set_aside = "", standing or set_aside
                withdrawn.add(set_aside)
            case Reply(calls=calls) if is_answer(entry):
                standing, set_aside = "" if calls else entry.id, ""
            case Reply():
                standing, set_aside = set_aside, ""
                withdrawn.discard(standing)
    return [entry for entry in entries if entry.id not in withdrawn]
