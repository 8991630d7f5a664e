"""Where a request holds the lasting facts about the user."""

from collections.abc import Sequence
from itertools import takewhile
from typing import NamedTuple

from tuffy_tui.context.branch import newest_first
from tuffy_tui.context.recalled import about_the_user, lasting_facts_in
from tuffy_tui.context.state import is_answer
from tuffy_tui.core.entries import Entry, Recalled


class PlacedFacts(NamedTuple):
    """The text for the end of the system prompt, and the notes for messages, by their entries."""

    system: str
    notes: dict[str, str]


def placed_facts(entries: Sequence[Entry], kept: Sequence[Entry]) -> PlacedFacts:
    """Place the facts of a branch, of which `kept` are in the context. Each entry has all that were known by then.

    Models use them best from the system prompt, but a change there has the whole chat read again. So one that comes in
    mid-chat is a note on its message, until a summary takes that message's place.
    """
    newest = [entry for entry in newest_first(entries, Recalled) if lasting_facts_in(entry.body)]
    if not newest:
        return PlacedFacts("", {})
    opening = {entry.id for entry in takewhile(lambda entry: not is_answer(entry), entries)}
    later = {entry.id for entry in kept} - opening
    in_system = next((lasting_facts_in(entry.body) for entry in newest if entry.id not in later), ())
    notes = {}
    for body in (entry.body for entry in newest if entry.id in later):
        if isinstance(body, Recalled) and (new := [fact for fact in lasting_facts_in(body) if fact not in in_system]):
            notes[body.prompt] = f"[{about_the_user(new)}]"
    return PlacedFacts(about_the_user(in_system), notes)
