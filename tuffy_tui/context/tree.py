"""Where a chat's history branches.

Two messages are alternatives when they follow the same message, whatever other entries lie between.
"""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from tuffy_tui.core.entries import Cleared, Entry, Prompt, Reply, Undone
from tuffy_tui.core.messages import ToolResult

_ROOT = ""


class Fork(NamedTuple):
    """The entries that start each alternative, oldest first, and which of them is on the current branch."""

    starts: Sequence[str]
    place: int


def is_message(entry: Entry) -> bool:
    return isinstance(entry.body, Prompt | Reply | ToolResult)


def last_message(branch: Sequence[Entry]) -> Entry | None:
    return next(filter(is_message, reversed(branch)), None)


def open_end(branch: Sequence[Entry]) -> Entry | None:
    """The undo, edit or clearing that the branch ends on, until a message follows it."""
    last = next(
        (each for each in reversed(branch) if is_message(each) or isinstance(each.body, Undone | Cleared)), None
    )
    return None if last is None or is_message(last) else last


def forks_of(branch: Sequence[Entry], others: Sequence[Entry]) -> dict[str, Fork]:
    """The alternatives of each entry of `branch` that has any. `others` is the rest of the tree, parents first."""
    if not others:
        return {}
    follows: dict[str | None, str] = {}
    own: dict[str, Entry] = {}
    previous = _ROOT
    for entry in branch:
        if is_message(entry):
            own[previous], previous = entry, entry.id
        follows[entry.id] = previous
    if end := open_end(branch):
        own[previous] = end
    rivals: dict[str, list[Entry]] = defaultdict(list)
    for entry in others:
        previous = follows.get(entry.parent, _ROOT)
        follows[entry.id] = entry.id if is_message(entry) else previous
        if is_message(entry):
            rivals[previous].append(entry)
    forks = {}
    for previous in own.keys() & rivals.keys():
        worthwhile = [each for each in rivals[previous] if not is_blank(each) or rivals.get(each.id)]
        if worthwhile:
            starts = [id for _, id in sorted((each.created, each.id) for each in (*worthwhile, own[previous]))]
            forks[own[previous].id] = Fork(starts, starts.index(own[previous].id))
    return forks


def tip_of(starts: Sequence[str], others: Sequence[Entry]) -> str:
    """Where the user last was among all that follows any of `starts`, which are off the current branch."""
    below, tip = set(starts), starts[-1]
    for entry in others:
        if entry.id in below or entry.parent in below:
            below.add(tip := entry.id)
    return tip


def is_blank(entry: Entry) -> bool:
    """Whether it is a reply that failed before its first word, and so is not worth stepping through."""
    body = entry.body
    return isinstance(body, Reply) and not (body.text.strip() or body.reasoning or body.calls)
