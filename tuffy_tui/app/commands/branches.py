"""The commands that undo, retry and move between branches. A click passes its message's entry id as the argument."""

from collections.abc import Awaitable, Callable, Sequence
from functools import partial

from tuffy_tui.agent.history import branches, undo
from tuffy_tui.agent.history.restoring import Restoration
from tuffy_tui.app.chat import Chat
from tuffy_tui.app.commands.command import Command
from tuffy_tui.app.commands.context import CommandContext
from tuffy_tui.app.commands.models import model_ids
from tuffy_tui.app.commands.views import Choice, Menu
from tuffy_tui.context.branch import places_of
from tuffy_tui.context.tree import last_message, open_end
from tuffy_tui.core.attachments import gist
from tuffy_tui.core.entries import Prompt, Undone
from tuffy_tui.core.errors import UsageError
from tuffy_tui.core.paths import shown_path
from tuffy_tui.text.formatting import counted, one_line

_MOST_LISTED = 300


def _enqueue_move(chat: Chat, label: str, move: Callable[[Chat], Awaitable[None]]) -> None:
    async def run() -> None:
        await move(chat)
        await chat.remeasure()

    chat.enqueue(label, run)


async def retry(context: CommandContext, argument: str) -> None:
    """`argument` is a reply's id, which a click gives, or else a model."""
    if places_of(context.chat.history.entries, [argument]):
        context.chat.retry(reply=argument)
    else:
        context.chat.retry(model=argument)
    context.front_end.follow_reply()


async def continue_reply(context: CommandContext, _: str) -> None:
    if not last_message(context.chat.history.entries):
        raise UsageError("There is no answer to continue.", "Send a message.")
    context.chat.continue_reply()
    context.front_end.follow_reply()


async def edit(context: CommandContext, which: str) -> None:
    entries = reversed(context.chat.history.entries)
    prompts = {
        each.id: each.body for each in entries if isinstance(each.body, Prompt) and each.body.kind in ("", "steer")
    }
    if not prompts:
        raise UsageError("There is no message to edit yet.")
    if which == "list":
        listed = list(prompts.items())[:_MOST_LISTED]
        rows = [
            Choice("❯", str(len(prompts) - at), one_line(gist(body.text)), f"/edit {id}")
            for at, (id, body) in enumerate(listed)
        ]
        context.front_end.present(
            Menu("Edit a message", "edit", lambda: rows, "What followed it is kept, as a branch.")
        )
    elif which and which not in prompts:
        raise UsageError("/edit takes list, or nothing for your last message.")
    else:
        _enqueue_move(context.chat, "/edit", partial(_take_back, entry=which or next(iter(prompts))))


async def take_back(context: CommandContext, _: str) -> None:
    _enqueue_move(context.chat, "/undo", _take_back)


async def _take_back(chat: Chat, entry: str = "") -> None:
    history, folder = chat.history, chat.config.folder
    plan = await undo.plan_undo(history, folder, entry)
    if (restores := await _ask_what_to_restore(chat, plan, is_edit=bool(entry))) is None:
        return
    chat.draft.withdraw(undo.taken_back(history))
    await undo.carry_out(plan, history, folder, chat.emit, restores=restores, is_edit=bool(entry))
    chat.draft.take_back(plan.prompt, is_edit=bool(entry))


async def _ask_what_to_restore(chat: Chat, plan: undo.UndoPlan, *, is_edit: bool) -> undo.Restores | None:
    def lines(lead: str, restorations: Sequence[Restoration]) -> list[str]:
        names = [
            shown_path(each.path, chat.config.folder)
            + (" (deleted)" if not each.earlier else "")
            + (undo.PARTLY if each.is_partial else "")
            for each in restorations[:_MOST_LISTED]
        ]
        if len(restorations) > _MOST_LISTED:
            names.append(f"and {len(restorations) - _MOST_LISTED:,} more")
        return [lead, *(f"  {name}" for name in names)] if names else []

    if not plan.restorations:
        return "none"
    heading, lead, verb = "Undo the last turn?", "It changed:", "Undo it"
    if is_edit:
        heading, lead, verb = "Edit that message?", "Since then, this chat changed:", "Edit it"
    named = undo.worth_naming(plan.restorations)
    certain = [each for each in named if not each.is_doubtful]
    text = [
        *lines(lead, certain),
        *lines("Saved while a command ran, by it or by you:", plan.doubtful),
        *(f"{name} was changed later, so it is not restored." for name in plan.edited[:_MOST_LISTED]),
        *filter(None, [plan.caveat]),
    ]
    answers: dict[str, undo.Restores] = {}
    if certain and plan.doubtful:
        answers[f"{verb}, and restore only the first {counted(len(certain), 'file')}"] = "certain"
    answers[f"{verb}, and restore {counted(len(named), 'file')}"] = "all"
    answers[f"{verb}, and keep the files"] = "none"
    # Enter alone must not take back an edit that may be the user's.
    order = list(answers) if certain else list(reversed(answers))
    return answers.get(await chat.choose(heading, "\n".join(text), order) or "")


async def redo(context: CommandContext, _: str) -> None:
    _enqueue_move(context.chat, "/redo", _redo)


async def _redo(chat: Chat) -> None:
    chat.draft.withdraw(await undo.redo(chat.history, chat.config.folder, chat.emit))
    if _is_editing(chat):
        chat.draft.take_back(undo.taken_back(chat.history), is_edit=True)


def _is_editing(chat: Chat) -> bool:
    return (undo.open_undo(chat.history) or Undone()).is_edit


def cancel_edit(chat: Chat) -> None:
    if not chat.running and _is_editing(chat):
        _enqueue_move(chat, "/redo", _redo)


async def _step(context: CommandContext, entry: str, by: int) -> None:
    async def step(chat: Chat) -> None:
        if open_end(chat.history.entries):  # Reverse an open undo first, with its files and its message.
            await _redo(chat)
            if not any(each.id == entry for each in chat.history.entries):
                return
        start = await branches.step(chat.history, entry, by, chat.emit)
        later = chat.history.entries[branches.place_of(chat.history, start) + 1 :]
        if any(isinstance(each.body, Prompt) for each in later):  # Otherwise it is at the end, which is in view.
            chat.reveal(start)

    _enqueue_move(context.chat, "/next" if by > 0 else "/previous", step)


async def clear(context: CommandContext, _: str) -> None:
    _enqueue_move(context.chat, "/clear", lambda chat: branches.clear(chat.history, chat.emit))


async def fork(context: CommandContext, entry: str) -> None:
    context.chat.require_no_answers()
    context.chats.open(await branches.fork(context.chat.history, entry))
    context.front_end.toast("This is a copy. The original chat is unchanged.")


COMMANDS = (
    Command("edit", "Edit a message and send it again", edit, "alt+up", "list", lambda _: ["list"]),
    Command("retry", "Regenerate the last reply, optionally with MODEL", retry, "f5", "MODEL", model_ids),
    Command("continue", "Continue a reply that was cut off", continue_reply),
    Command("undo", "Undo the last turn and its file edits", take_back),
    Command("redo", "Reverse an /undo or a /clear", redo),
    Command("previous", "Show the previous branch", partial(_step, by=-1), "alt+left", "ID"),
    Command("next", "Show the next branch", partial(_step, by=1), "alt+right", "ID"),
    Command("fork", "Continue in a copy of this chat", fork, argument="ID"),
    Command("clear", "Clear the chat, keeping the old one as a branch", clear),
)
