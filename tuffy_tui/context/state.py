"""What holds at the end of a branch: the latest of each setting, the pins, and what has left the context."""

from collections.abc import Iterator, Sequence
from typing import TypeVar

from tuffy_tui.context.branch import newest_first, places_of
from tuffy_tui.core.entries import Compaction, Entry, Goal, Judged, Pinned, Prompt, Reply, Think
from tuffy_tui.core.messages import ToolResult

B = TypeVar("B")
UNCOMPACTED = Compaction("", "", 0, 0, 0)


def bodies_of(kind: type[B], entries: Sequence[Entry]) -> Iterator[B]:
    """The bodies of that kind, newest first."""
    return (entry.body for entry in newest_first(entries, kind) if isinstance(entry.body, kind))


def latest(kind: type[B], entries: Sequence[Entry]) -> B | None:
    return next(bodies_of(kind, entries), None)


def think_setting(entries: Sequence[Entry]) -> str:
    return (latest(Think, entries) or Think("default")).setting


def open_goal(entries: Sequence[Entry]) -> str:
    """The goal's criteria, until they are met or cleared."""
    for body in (entry.body for entry in newest_first(entries, Goal, Judged)):
        if isinstance(body, Goal):
            return body.criteria
        if isinstance(body, Judged) and body.verdict == "met":
            break
    return ""


def asks_for_json(entries: Sequence[Entry]) -> bool:
    """Whether the message that began the latest turn asks for an answer in JSON."""
    prompt = next((each for each in bodies_of(Prompt, entries) if each.kind != "steer"), Prompt(""))
    return prompt.kind == "schema" or any(note.kind == "schema" for note in prompt.notes)


def in_force(entries: Sequence[Entry]) -> Compaction:
    """The latest compaction, which holds the whole compacted state."""
    return latest(Compaction, entries) or UNCOMPACTED


def in_context(entries: Sequence[Entry]) -> Sequence[Entry]:
    """The entries that the summary does not stand for."""
    through = in_force(entries).through
    return entries[places_of(entries, [through]).get(through, -1) + 1 :] if through else entries


def out_of_context(entries: Sequence[Entry]) -> list[Entry]:
    """The messages and results that the model no longer sees in full, oldest first."""
    state = in_force(entries)
    places = places_of(entries, marks := (state.through, state.cleared_through, state.trimmed_through))
    summarised, cleared, trimmed = (places.get(id, -1) for id in marks)
    fixed = {*pinned(entries), *state.held}

    def is_gone(place: int, entry: Entry) -> bool:
        if place <= summarised:
            return entry.id not in fixed
        is_step = isinstance(entry.body, Reply) and bool(entry.body.calls)
        return (isinstance(entry.body, ToolResult) and place <= cleared) or (is_step and place <= trimmed)

    return [entry for place, entry in enumerate(entries[: max(summarised, cleared) + 1]) if is_gone(place, entry)]


def pinned(entries: Sequence[Entry]) -> set[str]:
    pins = {body.entry: body.is_pinned for body in reversed(list(bodies_of(Pinned, entries)))}
    return {id for id, is_pinned in pins.items() if is_pinned}


def is_answer(entry: Entry) -> bool:
    return isinstance(entry.body, Reply) and bool(entry.body.text.strip() or entry.body.calls)
