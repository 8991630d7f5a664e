"""Moving about in a chat's tree. Nothing is removed: the branch that is left stays, as an alternative."""

from collections.abc import Sequence
from dataclasses import replace

from tuffy_tui.agent.journal import Journal
from tuffy_tui.context.state import in_force, latest, open_goal, pinned
from tuffy_tui.context.tree import forks_of, is_blank, is_message, last_message, tip_of
from tuffy_tui.core.entries import (
    Body,
    Cleared,
    Compaction,
    Consent,
    Entry,
    Goal,
    OwnSettings,
    Pinned,
    Profiled,
    Prompt,
    Reply,
    Retried,
    Stepped,
    Switch,
    Think,
    ToolsOff,
    new_id,
)
from tuffy_tui.core.errors import UsageError
from tuffy_tui.core.events import Emit


def place_of(journal: Journal, entry: str) -> int:
    places = (place for place in reversed(range(len(journal.entries))) if journal.entries[place].id == entry)
    if (place := next(places, None)) is None:
        raise UsageError("That message is not on this branch.")
    return place


async def go_back(journal: Journal, place: int, marker: Body, emit: Emit) -> None:
    """Start a branch from before the entry at `place`. A compaction stays if all that it covers does."""
    earlier, state = journal.entries[:place], in_force(journal.entries)
    lasting = _lasting(journal.entries, earlier)
    ids = {"", *(entry.id for entry in earlier)}
    if state is not in_force(earlier) and {state.through, state.cleared_through, state.pictures_through} <= ids:
        previous = next((entry.id for entry in reversed(earlier) if isinstance(entry.body, Compaction)), "")
        lasting.append(replace(state, held=tuple(filter(ids.__contains__, state.held)), previous=previous))
    await journal.move(earlier, [marker, *lasting], emit)


async def go_to(journal: Journal, starts: Sequence[str], emit: Emit) -> None:
    """To the branch through one of `starts` that the user was on last."""
    branch = journal.branch_to(tip_of(starts, journal.others))
    await journal.move(branch, [Stepped(), *_lasting(journal.entries, branch)], emit)


async def step(journal: Journal, entry: str, by: int, emit: Emit) -> str:
    """To a neighbour of `entry`, or of the last message with one on that side. Returns the one now on the branch."""
    forks = forks_of(journal.entries, journal.others)
    passable = {id for id, (starts, place) in forks.items() if 0 <= place + by < len(starts)}
    entry = entry or next((each.id for each in reversed(journal.entries) if each.id in passable), "")
    if entry not in forks:
        raise UsageError(f"There is no {'later' if by > 0 else 'earlier'} branch.", "/edit and /retry make branches.")
    starts, place = forks[entry]
    await go_to(journal, [wanted := starts[(place + by) % len(starts)]], emit)
    return wanted


async def clear(journal: Journal, emit: Emit) -> None:
    if not last_message(journal.entries):
        raise UsageError("There is nothing to clear.")
    await go_back(journal, 0, Cleared(), emit)


def retry_place(journal: Journal) -> int:
    """Where the last answer starts. The tool work that led up to it is not done again."""
    if (last := last_message(journal.entries)) is None:
        raise UsageError("There is nothing to try again.", "Send a message.")
    is_answer = isinstance(last.body, Reply) and not last.body.calls
    return place_of(journal, last.id) if is_answer else len(journal.entries)


async def ask_again(journal: Journal, place: int, emit: Emit) -> None:
    if place < len(journal.entries):
        await go_back(journal, place, Retried(), emit)


async def give_up_retry(journal: Journal, emit: Emit) -> None:
    """If asking again has brought nothing, the answer that was there comes back."""
    last = last_message(journal.entries)
    if last and is_blank(last) and (found := forks_of(journal.entries, journal.others).get(last.id)):
        await go_to(journal, [start for start in found.starts if start != last.id], emit)


async def fork(journal: Journal, through: str = "") -> str:
    """Copy the branch, or its start up to the turn of the entry `through`, into a new session, and return its id."""
    if not last_message(journal.entries):
        raise UsageError("There is nothing to fork yet.", "Send a message.")
    entries = journal.entries
    later = range(place_of(journal, through) + 1 if through else len(entries), len(entries))
    end = next((at for at in later if isinstance(body := entries[at].body, Prompt) and not body.kind), len(entries))
    copy: list[Entry] = []
    for entry in (*entries[:end], *map(Entry, (Stepped(), *_lasting(entries, entries[:end])))):
        copy.append(replace(entry, parent=copy[-1].id if copy else None))
    title, now = f"{journal.info.title} (fork)", copy[-1].created
    info = replace(journal.info, id=new_id(), title=title, titled_by="user", updated=now, is_pinned=False)
    await journal.store(lambda store: store.add_tree(replace(info, is_archived=False), copy, copy[-1].id))
    return info.id


def _lasting(left: Sequence[Entry], entered: Sequence[Entry]) -> list[Body]:
    """What the user has set stays set, on whichever branch they go on."""
    kinds: tuple[type[Body], ...] = (Switch, Think, ToolsOff, Profiled, OwnSettings)
    lasting = [chosen for kind in kinds if (chosen := latest(kind, left)) and chosen != latest(kind, entered)]
    if not last_message(entered):
        lasting = [body for body in lasting if not isinstance(body, Switch)]
    pins, shared = pinned(left), {entry.id for entry in left} & {entry.id for entry in entered}
    if not any(is_message(entry) and entry.id not in shared for entry in entered):  # A yes was about what was seen.
        given = {entry.body for entry in entered if isinstance(entry.body, Consent)}
        lasting += (entry.body for entry in left if isinstance(entry.body, Consent) and entry.body not in given)
    lasting += (Pinned(id, id in pins) for id in sorted((pins ^ pinned(entered)) & shared))
    return lasting + [Goal("")] * (latest(Goal, left) == Goal("") and bool(open_goal(entered)))
