"""The actions on memory, for its commands and its browser. Each runs in a worker, and may ask the user."""

import asyncio
from collections.abc import Sequence
from functools import partial

from tuffy_tui.agent.memory import remembering
from tuffy_tui.app.commands.context import CommandContext
from tuffy_tui.config.writing import set_values
from tuffy_tui.core.errors import UsageError
from tuffy_tui.core.events import Moved, Notice
from tuffy_tui.core.memories import Memory
from tuffy_tui.memory import facts
from tuffy_tui.memory.erasing import erase
from tuffy_tui.store import memories
from tuffy_tui.store.forgetting import Forgotten
from tuffy_tui.text.formatting import counted, one_line

_CONSENT_TEXTS = {
    remembering.NOTHING: "Memory is not sent to {}.",
    remembering.RECALLED: "What is recalled is sent to {}.",
    remembering.EVERYTHING: "What is recalled is sent to {}, and Tuffy learns with its models.",
}


async def remember(context: CommandContext, text: str) -> None:
    chat, config = context.chat, context.chat.config
    remembering.require_memory(chat.agent.memory)
    first, _, rest = text.partition(" ")
    folder = {"--here": config.folder, "--everywhere": ""}.get(first)
    text = text if folder is None else rest
    if not (text := text or await _ask_for_a_fact(context, "Remember", "", "One fact, as a sentence.")):
        return
    fact = facts.fact_from(text.removeprefix("that "), "", "user", chat.agent.id if chat.history.is_saved else "")
    folder = remembering.folder_for(config.folder, fact.text) if folder is None else folder
    saved = await remembering.keep(chat.agent.memory, fact._replace(folder=folder))
    chat.emit(remembering.notice_of(saved))
    context.downloads.start(partial(context.downloads.ensure_recall_model, fact.text))


async def edit(context: CommandContext, memory: Memory) -> None:
    facts.require_fact(memory)
    note = "The old wording stays in its history until you forget it."
    if text := await _ask_for_a_fact(context, "Edit", memory.text, note):
        await _change(context, memory, text=text)


async def move(context: CommandContext, memory: Memory) -> None:
    """Switch a fact between this folder and everywhere."""
    await _change(context, memory, folder="" if memory.folder else context.chat.config.folder)


async def forget(context: CommandContext, memory: Memory) -> None:
    along = "It is deleted with its history and related episodes" if memory.kind == "fact" else "It is deleted"
    if await _confirm(
        context, "Forget this?", f"{one_line(memory.text, 500)}\n\n{along}. This cannot be undone.", "Forget it"
    ):
        await _erase(context, [memory.id])


async def forget_by_words(context: CommandContext, words: str) -> bool:
    """Offer to forget the fact that matches `words`. False unless exactly one does."""
    config = context.chat.config
    found = await context.chats.services.store(
        lambda store: store.read(lambda db: memories.listed(db, words, facts=True, folder=config.folder, limit=2))
    )
    if is_clear := bool(words) and len(found) == 1:
        await forget(context, found[0])
    return is_clear


async def purge(context: CommandContext) -> None:
    known, episodes = await context.chats.services.store(lambda store: store.read(memories.counts))
    text = f"That deletes {counted(known, 'fact')} and {counted(episodes, 'episode')}, of every folder, permanently."
    if await _confirm(context, "Forget everything?", f"{text} Saved chats stay.", "Forget everything"):
        await _erase(context, None)


async def switch(context: CommandContext, *, is_on: bool) -> None:
    chat = context.chat
    if chat.config.launch.incognito:
        remembering.require_memory(chat.agent.memory)
    await asyncio.to_thread(set_values, chat.config.paths.settings, {"memory.enabled": None if is_on else False})
    chat.agent.stop_anticipating()
    await chat.refresh_models()
    await chat.remeasure()
    off = Notice("Memory is off: nothing is recalled or learned.", "What it holds is kept. /memory purge deletes that.")
    chat.emit(Notice("Memory is on.") if is_on else off)


async def ask_about_host(context: CommandContext) -> None:
    chat = context.chat
    remembering.require_memory(chat.agent.memory)
    if not ((provider := chat.provider) and provider.host):
        raise UsageError("This chat's model is not on another machine.", "Pick a remote model first.")
    if allowed := await remembering.ask_about(chat.agent.memory, provider):
        chat.agent.stop_anticipating()
        chat.emit(Notice(_CONSENT_TEXTS[allowed].format(provider.host)))
        await chat.remeasure()


async def _confirm(context: CommandContext, heading: str, text: str, yes: str) -> bool:
    return await context.front_end.choose(heading, text, ("Cancel", yes)) == yes


async def _change(context: CommandContext, memory: Memory, text: str | None = None, folder: str | None = None) -> None:
    await context.chats.services.store(lambda store: store.write(lambda db: facts.edit(db, memory.id, text, folder)))
    await context.chats.services.memory_search.embed_some()


async def _erase(context: CommandContext, ids: Sequence[str] | None) -> None:
    chat = context.chat
    chat.agent.stop_anticipating()
    gone, notice = await context.chats.services.store(lambda store: erase(store, chat.config.paths, ids))
    await drop_from_open_chats(context, gone)
    chat.emit(notice)


async def drop_from_open_chats(context: CommandContext, gone: Forgotten) -> None:
    shown = context.chat
    for chat in context.chats.open_chats:
        if remembering.drop_copies(chat.history, gone):
            chat.agent.stop_anticipating()
            if chat is shown and not chat.running:
                chat.emit(Moved(tuple(chat.history.entries), chat.history.others))
    await shown.remeasure()


async def _ask_for_a_fact(context: CommandContext, heading: str, text: str, note: str) -> str:
    """Ask until the text is a valid fact, showing why it was refused. Empty if the user cancels."""
    while text := await context.front_end.ask_line(heading, text, note):
        try:
            facts.fact_from(text, "", "user")
            break
        except UsageError as error:
            note = f"✕ {error.cause} {error.remedy}"
    return text
