"""The commands that go back, and between the branches of a chat. A click names its message by the entry's id."""

from collections.abc import Awaitable, Callable
from functools import partial
from typing import TYPE_CHECKING

from tuffy_tui.agent import branches, undo
from tuffy_tui.context.tree import last_message, open_end
from tuffy_tui.core.attachments import gist
from tuffy_tui.core.entries import Prompt, Undone
from tuffy_tui.core.errors import UsageError
from tuffy_tui.core.paths import shown_path
from tuffy_tui.text.formatting import counted, one_line
from tuffy_tui.ui.commands.command import Command
from tuffy_tui.ui.commands.models import model_ids
from tuffy_tui.ui.conductor import Conductor
from tuffy_tui.ui.messages import Sought, TakenBack, Withdrawn

if TYPE_CHECKING:
    from tuffy_tui.ui.screen import ChatScreen

_MOST_LISTED = 300


def _when_at_rest(conductor: Conductor, label: str, move: Callable[[Conductor], Awaitable[None]]) -> None:
    async def run() -> None:
        await move(conductor)
        await conductor.remeasure()

    conductor.enqueue(label, run)


async def retry(screen: "ChatScreen", argument: str) -> None:
    is_entry = any(entry.id == argument for entry in screen.conductor.journal.entries)
    screen.conductor.retry(*((argument, "") if is_entry else ("", argument)))
    screen.transcript.follow()


async def carry_on(screen: "ChatScreen", _: str) -> None:
    if not last_message(screen.conductor.journal.entries):
        raise UsageError("There is no answer to continue.", "Send a message.")
    screen.conductor.carry_on()
    screen.transcript.follow()


async def edit(screen: "ChatScreen", which: str) -> None:
    from tuffy_tui.ui.tools.dialogs import Choice, MenuDialog

    entries = reversed(screen.conductor.journal.entries)
    own = {each.id: each.body for each in entries if isinstance(each.body, Prompt) and each.body.kind in ("", "steer")}
    if not own:
        raise UsageError("There is no message to edit yet.")
    if which == "list":
        listed = list(own.items())[:_MOST_LISTED]
        rows = [
            Choice("❯", str(len(own) - at), one_line(gist(body.text)), f"/edit {id}")
            for at, (id, body) in enumerate(listed)
        ]
        screen.open_dialog(MenuDialog("Edit a message", "edit", lambda: rows, "What followed it is kept, as a branch."))
    elif which and which not in own:
        raise UsageError("/edit takes list, or nothing for your last message.")
    else:
        _when_at_rest(screen.conductor, "/edit", partial(_take_back, entry=which or next(iter(own))))


async def take_back(screen: "ChatScreen", _: str) -> None:
    _when_at_rest(screen.conductor, "/undo", _take_back)


async def _take_back(conductor: Conductor, entry: str = "") -> None:
    journal, folder = conductor.journal, conductor.runtime.folder
    plan, restores = await undo.plan_undo(journal, folder, entry), False
    if plan.restorations:
        names = [
            shown_path(each.path, folder) + " (deleted)" * (each.earlier is None) + undo.PARTLY * each.is_partial
            for each in plan.restorations
        ]
        heading, lead, verb = "Take back the last turn?", "It changed:", "Take it back"
        if entry:
            heading, lead, verb = "Edit that message?", "Since then, this chat changed:", "Edit it"
        more = [f"and {len(names) - _MOST_LISTED:,} more"] * (len(names) > _MOST_LISTED)
        text = "\n".join([lead, *(f"  {name}" for name in [*names[:_MOST_LISTED], *more])])
        text += "".join(f"\n{name} has changed since, and stays as it is." for name in plan.edited[:_MOST_LISTED])
        text += plan.caveat and f"\n{plan.caveat}"
        answers = (f"{verb}, and restore {counted(len(names), 'file')}", f"{verb}, and keep the files")
        if (answer := await conductor.choose(heading, text, answers)) is None:
            return
        restores = answer == answers[0]
    conductor.post(Withdrawn(undo.taken_back(journal)))
    await undo.carry_out(plan, journal, folder, conductor.emit, restores=restores, is_edit=bool(entry))
    conductor.give_back(plan.prompt, TakenBack(plan.prompt, bool(entry)))


async def redo(screen: "ChatScreen", _: str) -> None:
    _when_at_rest(screen.conductor, "/redo", _redo)


async def _redo(conductor: Conductor) -> None:
    conductor.post(Withdrawn(await undo.redo(conductor.journal, conductor.runtime.folder, conductor.emit)))
    if _is_editing(conductor):
        conductor.give_back(text := undo.taken_back(conductor.journal), TakenBack(text, is_edit=True))


def _is_editing(conductor: Conductor) -> bool:
    return (undo.open_undo(conductor.journal) or Undone()).is_edit


def cancel_edit(conductor: Conductor) -> None:
    if not conductor.running and _is_editing(conductor):
        _when_at_rest(conductor, "/redo", _redo)


async def _step(screen: "ChatScreen", entry: str, by: int) -> None:
    async def step(conductor: Conductor) -> None:
        if open_end(conductor.journal.entries):  # Leaving it takes its files and its message back too.
            await _redo(conductor)
            if not any(each.id == entry for each in conductor.journal.entries):
                return
        start = await branches.step(conductor.journal, entry, by, conductor.emit)
        later = conductor.journal.entries[branches.place_of(conductor.journal, start) + 1 :]
        if any(isinstance(each.body, Prompt) for each in later):  # Otherwise it is at the end, which is in view.
            conductor.post(Sought(start))

    _when_at_rest(screen.conductor, "/next" if by > 0 else "/previous", step)


async def clear(screen: "ChatScreen", _: str) -> None:
    _when_at_rest(screen.conductor, "/clear", lambda conductor: branches.clear(conductor.journal, conductor.emit))


async def fork(screen: "ChatScreen", entry: str) -> None:
    screen.desk.open(await branches.fork(screen.conductor.journal, entry))
    screen.toast("This is a copy. The chat that it came from is as it was.")


COMMANDS = (
    Command("edit", "Edit a message and send it again", edit, "alt+up", "list", lambda _: ["list"]),
    Command("retry", "Try the last message again, or with another model", retry, "f5", "MODEL", model_ids),
    Command("continue", "Ask for the rest of a cut-off answer", carry_on),
    Command("undo", "Take back the last turn, and its edits", take_back),
    Command("redo", "Bring back what was taken back or cleared", redo),
    Command("previous", "Step to the previous branch", partial(_step, by=-1), "alt+left", "ID"),
    Command("next", "Step to the next branch", partial(_step, by=1), "alt+right", "ID"),
    Command("fork", "Go on in a copy of this chat", fork, argument="ID"),
    Command("clear", "Start afresh, and keep the chat as a branch", clear),
)
