"""Taking back the last turn. It stays in the store, on a branch that the leaf has left."""

import asyncio
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from tuffy_tui.agent.changes import Restoration, plan_restoring
from tuffy_tui.agent.journal import Journal
from tuffy_tui.context.history import in_force
from tuffy_tui.core.entries import (
    Body,
    Charge,
    Compaction,
    Consent,
    Goal,
    Pinned,
    Profiled,
    Prompt,
    Reply,
    Switch,
    Think,
    ToolsOff,
    Undone,
)
from tuffy_tui.core.errors import UsageError
from tuffy_tui.core.events import Emit, Notice
from tuffy_tui.core.paths import shown_path
from tuffy_tui.core.text import counted

PARTLY = " (only as far back as your own edit)"


class Undo(NamedTuple):
    """`place` is where the turn starts in the branch. `edited` are files that have changed since, and stay."""

    place: int
    prompt: str
    restorations: Sequence[Restoration]
    edited: Sequence[str]


async def plan_undo(journal: Journal, folder: str) -> Undo:
    for place in reversed(range(len(journal.entries))):
        if isinstance(body := journal.entries[place].body, Prompt) and not body.kind:
            restorations, edited = await asyncio.to_thread(plan_restoring, journal.entries[place:])
            steers = (each.body for each in journal.entries[place + 1 :])
            typed = [body.text, *(each.text for each in steers if isinstance(each, Prompt) and each.kind == "steer")]
            return Undo(place, "\n\n".join(typed), restorations, [shown_path(path, folder) for path in edited])
    raise UsageError("There is no turn to take back.")


async def carry_out(undo: Undo, journal: Journal, folder: str, emit: Emit, *, restores: bool) -> list[Notice]:
    """Returns what the user should be told of their files."""
    restored, notices = list[str](), list[Notice]()
    edited = list(undo.edited)
    for restoration in undo.restorations if restores else ():
        name = shown_path(restoration.path, folder)
        try:
            is_done = await asyncio.to_thread(restoration.carry_out)
            (restored if is_done else edited).append(name + PARTLY * (is_done and restoration.is_partial))
        except OSError as error:
            notices.append(Notice(f"{name} could not be restored: {error.strerror}.", level="error"))
    if edited:
        text = f"{counted(len(edited), 'file')} changed after that turn, and so not restored: {', '.join(edited)}."
        notices.append(Notice(text, level="warning"))
    lasting = [kept for entry in journal.entries[undo.place :] if (kept := _outlasting(entry.body))]
    earlier, state = journal.entries[: undo.place], in_force(journal.entries)
    if state is not in_force(earlier):
        ids = {"", *(entry.id for entry in earlier)}
        if {state.through, state.cleared_through} <= ids:
            previous = next((entry.id for entry in reversed(earlier) if isinstance(entry.body, Compaction)), "")
            lasting.append(replace(state, held=(), previous=previous))
        else:
            notices.append(Notice("The latest compaction covered that turn, so it is taken back too."))
    await journal.rewind(undo.place, [Undone(tuple(restored)), *lasting], emit)
    return notices


def _outlasting(body: Body) -> Body | None:
    """What was spent stays spent, and what the user has set since stays set."""
    if isinstance(body, Reply):
        return Charge(body.usage, body.cost_usd)
    if body == Goal(""):
        return body
    return body if isinstance(body, Charge | Consent | Pinned | Switch | Think | ToolsOff | Profiled) else None
