"""What can be done to memory, from its screen or by a command. Each runs in a worker, and may ask the user."""

import asyncio
from collections.abc import Sequence
from typing import TYPE_CHECKING

from tuffy_tui.agent import remembering
from tuffy_tui.config.writing import set_values
from tuffy_tui.core.errors import UsageError
from tuffy_tui.core.events import Moved, Notice
from tuffy_tui.memory import facts
from tuffy_tui.memory.erasing import erase
from tuffy_tui.store import memories
from tuffy_tui.store.forgetting import Forgotten
from tuffy_tui.store.memories import Memory
from tuffy_tui.text.formatting import counted, one_line
from tuffy_tui.ui.browsing.line_dialog import ask_line
from tuffy_tui.ui.choice import ChoiceDialog

if TYPE_CHECKING:
    from tuffy_tui.ui.screen import ChatScreen

_ALLOWANCES = {
    remembering.NOTHING: "Memory is not sent to {}.",
    remembering.RECALLED: "What is recalled is sent to {}.",
    remembering.EVERYTHING: "What is recalled is sent to {}, and Tuffy learns with its models.",
}


async def remember(screen: "ChatScreen", text: str) -> None:
    chat = screen.conductor
    runtime = chat.runtime
    remembering.require_memory(runtime)
    first, _, rest = text.partition(" ")
    folder = {"--here": runtime.folder, "--everywhere": ""}.get(first)
    text = text if folder is None else rest
    if not (text := text or await _ask_for_a_fact(screen, "Remember", "", "One fact, as a sentence.")):
        return
    fact = facts.fact_from(text.removeprefix("that "), "", "user", chat.journal.info.id * chat.journal.is_saved)
    folder = remembering.folder_for(runtime.folder, fact.text) if folder is None else folder
    chat.emit(await remembering.notice_of(runtime, await remembering.keep(runtime, fact._replace(folder=folder))))


async def edit(screen: "ChatScreen", memory: Memory) -> None:
    facts.require_fact(memory)
    note = "The old wording stays in its history until you forget it."
    if text := await _ask_for_a_fact(screen, "Edit", memory.text, note):
        await _change(screen, memory, text=text)


async def move(screen: "ChatScreen", memory: Memory) -> None:
    await _change(screen, memory, folder="" if memory.folder else screen.conductor.runtime.folder)


async def forget(screen: "ChatScreen", memory: Memory) -> None:
    along = "Its history and the episodes that tell it go with it" if memory.kind == "fact" else "It is deleted"
    if await _is_sure(screen, "Forget this?", f"{one_line(memory.text, 500)}\n\n{along}, for good.", "Forget it"):
        await _erase(screen, [memory.id])


async def forget_by_words(screen: "ChatScreen", words: str) -> bool:
    """False unless they name just one fact."""
    runtime = screen.conductor.runtime
    found = await runtime.store(
        lambda store: store.read(lambda db: memories.listed(db, words, facts=True, folder=runtime.folder, limit=2))
    )
    if is_clear := bool(words) and len(found) == 1:
        await forget(screen, found[0])
    return is_clear


async def purge(screen: "ChatScreen") -> None:
    known, episodes = await screen.conductor.runtime.store(lambda store: store.read(memories.counts))
    text = f"That deletes {counted(known, 'fact')} and {counted(episodes, 'episode')}, of every folder, for good."
    if await _is_sure(screen, "Forget everything?", f"{text} Saved chats stay.", "Forget everything"):
        await _erase(screen, None)


async def switch(screen: "ChatScreen", *, is_on: bool) -> None:
    chat = screen.conductor
    if chat.runtime.launch.incognito:
        remembering.require_memory(chat.runtime)
    await asyncio.to_thread(set_values, chat.runtime.paths.settings, {"memory.enabled": None if is_on else False})
    chat.session.stop_anticipating()
    await chat.refresh_models()
    await chat.remeasure()
    off = Notice("Memory is off: nothing is recalled or learned.", "What it holds is kept. /memory purge deletes that.")
    chat.emit(Notice("Memory is on.") if is_on else off)


async def ask_about_host(screen: "ChatScreen") -> None:
    chat = screen.conductor
    remembering.require_memory(chat.runtime)
    if not ((provider := chat.runtime.slot.provider) and provider.host):
        raise UsageError("This chat's model is not on another machine.", "Pick a remote model first.")
    if allowed := await remembering.ask_about(chat.runtime, provider):
        chat.session.stop_anticipating()
        chat.emit(Notice(_ALLOWANCES[allowed].format(provider.host)))
        await chat.remeasure()


async def _is_sure(screen: "ChatScreen", heading: str, text: str, yes: str) -> bool:
    return await screen.app.push_screen_wait(ChoiceDialog(heading, text, ("Cancel", yes))) == yes


async def _change(screen: "ChatScreen", memory: Memory, text: str | None = None, folder: str | None = None) -> None:
    runtime = screen.conductor.runtime
    await runtime.store(lambda store: store.write(lambda db: facts.edit(db, memory.id, text, folder)))
    await runtime.finder.embed_some()


async def _erase(screen: "ChatScreen", ids: Sequence[str] | None) -> None:
    chat = screen.conductor
    chat.session.stop_anticipating()
    gone, notice = await chat.runtime.store(lambda store: erase(store, chat.runtime.paths, ids))
    await drop_from_open_chats(screen, gone)
    chat.emit(notice)


async def drop_from_open_chats(screen: "ChatScreen", gone: Forgotten) -> None:
    shown = screen.conductor
    for chat in screen.desk.chats:
        if remembering.drop_copies(chat.journal, gone):
            chat.session.stop_anticipating()
            if chat is shown and not chat.running:
                chat.emit(Moved(tuple(chat.journal.entries), chat.journal.others))
    await shown.remeasure()


async def _ask_for_a_fact(screen: "ChatScreen", heading: str, text: str, note: str) -> str:
    """Empty if the user cancels. A text that is refused stays in the dialog, with the reason."""
    while text := await ask_line(screen.app, heading, text, note):
        try:
            facts.fact_from(text, "", "user")
            break
        except UsageError as error:
            note = f"✕ {error.cause} {error.remedy}"
    return text
