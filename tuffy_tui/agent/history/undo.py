"""Taking back turns along with what they did to files, and bringing them back."""

import asyncio
from collections.abc import Sequence
from typing import NamedTuple

from tuffy_tui.agent.history.branches import go_back, go_to, place_of
from tuffy_tui.agent.history.file_changes import Restoration, plan_restoring, plan_reversing
from tuffy_tui.agent.history.history import History
from tuffy_tui.context.state import in_force
from tuffy_tui.context.tree import forks_of, open_end, tip_of
from tuffy_tui.core.entries import Changed, Checkpoint, Entry, Prompt, Undone
from tuffy_tui.core.errors import UsageError
from tuffy_tui.core.events import Emit, Notice
from tuffy_tui.core.paths import shown_path
from tuffy_tui.text.formatting import counted, listed

PARTLY = " (only as far back as your own edit)"


class UndoPlan(NamedTuple):
    """What an undo will do.

    `place` is where the turn starts in the branch. `edited` are files that have changed since, and stay. `caveat` says
    what commands have changed that cannot be put back.
    """

    place: int
    prompt: str
    restorations: Sequence[Restoration]
    edited: Sequence[str]
    caveat: str


async def plan_undo(history: History, folder: str, entry: str = "") -> UndoPlan:
    """Plan going back to before the message `entry`, or to before the last turn."""
    entries = history.entries
    places = [place_of(history, entry)] if entry else reversed(range(len(entries)))
    for place in places:
        if isinstance(body := entries[place].body, Prompt) and (entry or not body.kind):
            restorations, edited = await asyncio.to_thread(plan_restoring, entries[place:])
            later = () if entry else (each.body for each in entries[place + 1 :])
            typed = [body.text, *(each.text for each in later if isinstance(each, Prompt) and each.kind == "steer")]
            names = [shown_path(path, folder) for path in edited]
            return UndoPlan(place, "\n\n".join(typed), restorations, names, _caveat(entries[place:]))
    raise UsageError("There is no turn to take back.")


def _caveat(entries: Sequence[Entry]) -> str:
    checkpoints = [entry.body for entry in entries if isinstance(entry.body, Checkpoint)]
    names = list(dict.fromkeys(name for each in checkpoints for name in each.uncopied))
    uncopied = f"A command also changed {listed(names)}, which cannot be put back." * bool(names)
    too_large = "The folder is too large to copy whole, so commands may have changed more."
    return " ".join(filter(None, (uncopied, too_large * any(each.is_partial for each in checkpoints))))


async def carry_out(
    undo: UndoPlan, history: History, folder: str, emit: Emit, *, restores: bool, is_edit: bool
) -> None:
    done, notices = await _restore(undo.restorations if restores else (), undo.edited, folder)
    names = tuple(shown_path(each.path, folder) + PARTLY * each.is_partial for each, _ in done)
    reversals = tuple(reversal for _, reversal in done)
    notices += [Notice(undo.caveat, level="warning")] * bool(undo.caveat)
    state = in_force(history.entries)
    await go_back(history, undo.place, Undone(names, reversals, is_edit), emit)
    if in_force(history.entries).through != state.through:
        notices.append(Notice("The latest compaction covered that turn, so it is taken back too."))
    for notice in notices:
        emit(notice)


async def redo(history: History, folder: str, emit: Emit) -> str:
    """Return to what the last undo, edit or clearing left, files and all. Returns the message that it had put back."""
    if not (starts := _left_behind(history)):
        raise UsageError("There is nothing to redo.", "It follows an undo, an edit or /clear.")
    text = taken_back(history)
    restorations, edited = await asyncio.to_thread(plan_reversing, (open_undo(history) or Undone()).reversals)
    done, notices = await _restore(restorations, [shown_path(path, folder) for path in edited], folder)
    await go_to(history, starts, emit)
    if done:
        notices.insert(0, Notice(f"Changed again: {listed([shown_path(each.path, folder) for each, _ in done])}."))
    for notice in notices:
        emit(notice)
    return text


def open_undo(history: History) -> Undone | None:
    """The undo or edit that the branch ends on, until a message follows it."""
    end = open_end(history.entries)
    return end.body if end and isinstance(end.body, Undone) else None


def taken_back(history: History) -> str:
    """The message that the open undo or edit put in the composer."""
    starts = _left_behind(history) if open_undo(history) else ()
    branch = history.branch_to(tip_of(starts, history.others)) if starts else ()
    return next((each.body.text for each in branch if each.id in starts and isinstance(each.body, Prompt)), "")


def _left_behind(history: History) -> list[str]:
    end = open_end(history.entries)
    fork = end and forks_of(history.entries, history.others).get(end.id)
    return [each for each in fork.starts if each != end.id] if end and fork else []


async def _restore(
    restorations: Sequence[Restoration], edited: Sequence[str], folder: str
) -> tuple[list[tuple[Restoration, Changed]], list[Notice]]:
    """Restore files. Returns those that were, each with its reversal, and notices about the others."""
    done, notices, edited = list[tuple[Restoration, Changed]](), list[Notice](), list(edited)
    for restoration in restorations:
        name = shown_path(restoration.path, folder)
        try:
            reversal = await asyncio.to_thread(restoration.as_change)
            if await asyncio.to_thread(restoration.carry_out):
                done.append((restoration, reversal))
            else:
                edited.append(name)
        except OSError as error:
            notices.append(Notice(f"{name} could not be restored: {error.strerror}.", level="error"))
    if edited:
        text = f"{counted(len(edited), 'file')} changed after that turn, and so not restored: {listed(edited)}."
        notices.append(Notice(text, level="warning"))
    return done, notices
