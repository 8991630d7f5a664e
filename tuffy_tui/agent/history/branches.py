"""Moving about in a chat's tree. Nothing is removed: the branch that is left stays, as an alternative."""

from collections.abc import Sequence
from dataclasses import replace

from tuffy_tui.agent.history.history import History
from tuffy_tui.context.branch import newest_first
from tuffy_tui.context.documents import attached_in
from tuffy_tui.context.state import bodies_of, in_force, latest, open_goal, out_of_context, pinned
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


def place_of(history: History, entry: str) -> int:
    if (place := history.entries.place_of(entry)) is None:
        raise UsageError("That message is not on this branch.")
    return place


async def go_back(history: History, place: int, marker: Body, emit: Emit, then: Sequence[Body] = ()) -> None:
    """Start a branch from before the entry at `place`, and add `then`. A compaction stays if all it covers does."""
    earlier, state = history.entries[:place], in_force(history.entries)
    lasting = _lasting(history.entries, earlier)
    ids = {"", *(entry.id for entry in earlier)}
    marks = {state.through, state.cleared_through, state.pictures_through, state.passages_through}
    if state is not in_force(earlier) and marks <= ids:
        previous = next((entry.id for entry in reversed(earlier) if isinstance(entry.body, Compaction)), "")
        lasting.append(replace(state, held=tuple(filter(ids.__contains__, state.held)), previous=previous))
    await history.move(earlier, [marker, *lasting, *then], emit)


async def go_to(history: History, starts: Sequence[str], emit: Emit, *, keeps_model: bool = True) -> None:
    """Move to the branch through one of `starts` that the user was on last."""
    branch = history.branch_to(tip_of(starts, history.others))
    lasting = (body for body in _lasting(history.entries, branch) if keeps_model or not isinstance(body, Switch))
    await history.move(branch, [Stepped(), *lasting], emit)


async def step(history: History, entry: str, by: int, emit: Emit) -> str:
    """Move to an alternative of `entry`, or of the last message that has one on that side, and return its id."""
    forks = forks_of(history.entries, history.others)
    passable = {id for id, (starts, place) in forks.items() if 0 <= place + by < len(starts)}
    entry = entry or next((each.id for each in reversed(history.entries) if each.id in passable), "")
    if entry not in forks:
        raise UsageError(f"There is no {'later' if by > 0 else 'earlier'} branch.", "/edit and /retry make branches.")
    starts, place = forks[entry]
    await go_to(history, [wanted := starts[(place + by) % len(starts)]], emit)
    return wanted


async def clear(history: History, emit: Emit) -> None:
    if not last_message(history.entries):
        raise UsageError("There is nothing to clear.")
    await go_back(history, 0, Cleared(), emit)


def retry_place(history: History) -> int:
    """The position of the last answer, which a retry replaces. The tool calls before it are not made again."""
    last = last_message(history.entries)
    if not (last and latest(Prompt, history.entries)):  # An imported chat can start with the model's greeting.
        raise UsageError("There is nothing to try again.", "Send a message.")
    is_answer = isinstance(last.body, Reply) and not last.body.calls
    return place_of(history, last.id) if is_answer else len(history.entries)


def summarised_question(entries: Sequence[Entry]) -> str | None:
    """The user's last message, if a retry has to send it anew because the summary has replaced it."""
    last = next(newest_first(entries, Prompt), None)
    if not last or last not in out_of_context(entries):
        return None
    return next((prompt.text for prompt in bodies_of(Prompt, entries) if not prompt.is_automatic), None)


async def ask_again(history: History, place: int, emit: Emit) -> None:
    if place < len(history.entries):
        await go_back(history, place, Retried(), emit)


async def give_up_retry(history: History, emit: Emit) -> None:
    """Go back to the earlier answer, if a retry has brought nothing."""
    last = last_message(history.entries)
    if last and is_blank(last) and (found := forks_of(history.entries, history.others).get(last.id)):
        await go_to(history, [start for start in found.starts if start != last.id], emit)


async def fork(history: History, through: str = "") -> str:
    """Copy the branch, or its start up to the turn of the entry `through`, into a new session, and return its id."""
    if not last_message(history.entries):
        raise UsageError("There is nothing to fork yet.", "Send a message.")
    await history.drop_forgotten()
    entries = history.entries
    later = range(place_of(history, through) + 1 if through else len(entries), len(entries))
    end = next((at for at in later if isinstance(body := entries[at].body, Prompt) and not body.kind), len(entries))
    copy: list[Entry] = []
    for entry in (*entries[:end], *map(Entry, (Stepped(), *_lasting(entries, entries[:end])))):
        copy.append(replace(entry, parent=copy[-1].id if copy else None))
    title, now = f"{history.info.title} (fork)", copy[-1].created
    info = replace(history.info, id=new_id(), title=title, titled_by="user", updated=now, is_pinned=False)
    info = replace(info, is_archived=False, is_scripted=False)
    await history.store(lambda store: store.add_tree(info, copy, copy[-1].id))
    return info.id


def _lasting(left: Sequence[Entry], entered: Sequence[Entry]) -> list[Body]:
    """The entries that carry the user's choices (model, reasoning, tools, documents, pins) over to another branch."""
    kinds: tuple[type[Body], ...] = (Switch, Think, ToolsOff, Profiled, OwnSettings)
    lasting = [chosen for kind in kinds if (chosen := latest(kind, left)) and chosen != latest(kind, entered)]
    if not last_message(entered):
        lasting = [body for body in lasting if not isinstance(body, Switch)]
    there = attached_in(entered, detached_too=True)
    lasting += (each for each in attached_in(left, detached_too=True) if each.is_a_choice and each not in there)
    pins, shared = pinned(left), {entry.id for entry in left} & {entry.id for entry in entered}
    if not any(is_message(entry) and entry.id not in shared for entry in entered):  # A yes was about what was seen.
        given = {entry.body for entry in entered if isinstance(entry.body, Consent)}
        lasting += (entry.body for entry in left if isinstance(entry.body, Consent) and entry.body not in given)
    lasting += (Pinned(id, id in pins) for id in sorted((pins ^ pinned(entered)) & shared))
    return lasting + ([Goal("")] if latest(Goal, left) == Goal("") and open_goal(entered) else [])
