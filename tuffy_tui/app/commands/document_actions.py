"""What `/docs` and `/source` do."""

import asyncio
import re
from functools import partial

from tuffy_tui.agent.documents.numbering import recent_passages
from tuffy_tui.agent.documents.questions import READ_ALL, last_question
from tuffy_tui.app.commands.context import CommandContext
from tuffy_tui.app.commands.views import Choice, Excerpt, Menu
from tuffy_tui.app.jobs import Submission
from tuffy_tui.context.branch import newest_first
from tuffy_tui.context.documents import attached_in
from tuffy_tui.core.entries import Attached, Retrieved
from tuffy_tui.core.errors import TuffyError, UsageError
from tuffy_tui.core.events import Event, Notice, Progress
from tuffy_tui.core.mentions import unquoted
from tuffy_tui.core.passages import Passage
from tuffy_tui.core.paths import abbreviated, expanded
from tuffy_tui.documents.describing import skipped_line, status_line
from tuffy_tui.documents.index import Row
from tuffy_tui.documents.sets import DocumentSet
from tuffy_tui.text.formatting import one_line

_HOW_TO_ADD = "/docs add FOLDER keeps a folder indexed for all chats. @ attaches a file or a folder to this one."
_MOST_FOUND = 20


async def run(context: CommandContext, argument: str) -> None:
    verb, _, rest = argument.partition(" ")
    registry, rest = context.chat.services.document_sets, rest.strip()
    match verb.lower():
        case "" | "list":
            await _list(context)
        case "add" if rest:
            folder, *name = re.split(r" +--name +", rest, maxsplit=1)
            path = context.chat.config.launch.folder / expanded(unquoted(folder))
            _index(context, await asyncio.to_thread(registry.add_collection, path, *name), rebuild=False)
        case "rebuild" if rest:
            _index(context, await asyncio.to_thread(registry.require, rest), rebuild=True)
        case "remove" if rest:
            await context.chat.services.library.remove(removed := await asyncio.to_thread(registry.require, rest))
            context.chat.emit(Notice(f"Removed {removed.name} and its index.", "Its files are untouched."))
        case "search" if rest:
            await _search(context, rest)
        case "open" if rest in context.found_passages:
            await _open(context, context.found_passages[rest])
        case "all":
            _ask_of_the_whole(context, rest)
        case _:
            raise UsageError("/docs takes add FOLDER, search WORDS, all, rebuild NAME or remove NAME.", _HOW_TO_ADD)


async def show_source(context: CommandContext, number: str) -> None:
    entries = context.chat.history.entries
    if not (passages := recent_passages(entries, None)):
        raise UsageError("No passage has been sent in this chat.", _HOW_TO_ADD)
    if not number:
        bodies = (entry.body for entry in newest_first(entries, Retrieved))
        last = next(body for body in bodies if isinstance(body, Retrieved) and body.passages)
        choices = [Choice(" ", f"[{it.number}]", it.label, f"/source {it.number}") for it in last.passages]
        context.front_end.present(Menu("The latest passages", "open", lambda: choices))
    elif passage := {str(each): passages[each] for each in passages}.get(number.strip("[]")):
        await _open(context, passage)
    else:
        raise UsageError(f"There is no passage {one_line(number, 20)} in this chat.", "/source lists the latest.")


async def _open(context: CommandContext, passage: Passage) -> None:
    chat, library = context.chat, context.chat.services.library
    await chat.agent.toolset.documents.attached(chat.history.entries.plus())  # Makes any missing copy.
    documents = await asyncio.to_thread(library.registry.find, passage.key)
    if documents and passage.kind == "text":
        await library.update(documents)
    before, after = await library.around(documents, passage.file, passage.text) if documents else ([], [])

    def text_of(rows: list[Row], place: str) -> str:
        """The rows' text, with each new page or heading named."""
        parts = []
        for row in rows:
            is_new, place = row.place != place and not row.place.startswith("line "), row.place
            parts.append(f"\n\n[{place}]\n{row.text}" if is_new and place else row.text)
        return "".join(parts).strip()

    context.front_end.present(Excerpt(passage.label, text_of(before, ""), passage.text, text_of(after, passage.place)))


async def _list(context: CommandContext) -> None:
    """A menu in which each set can be switched on or off for this chat."""
    chat, library, documents = context.chat, context.chat.services.library, context.chat.agent.toolset.documents
    collections = await asyncio.to_thread(library.registry.refresh)
    own = {each.key: each.name for each in attached_in(chat.history.entries, detached_too=True)}
    sets = {key: await asyncio.to_thread(library.registry.find, key) for key in own}
    sets |= {each.key: each for each in collections}
    if not sets:
        raise UsageError("There are no documents yet.", _HOW_TO_ADD)
    names = own | {each.key: each.name for each in collections}
    states = {key: status_line(await library.summary(each)) if each else "not indexed" for key, each in sets.items()}

    def choices() -> list[Choice]:
        entries = chat.history.entries
        uses = {each.key: ("○", "if it matches clearly") for each in documents.unasked(entries)}
        uses |= {each.key: ("●", "with every message") for each in attached_in(entries)}
        rows = ((key, *uses.get(key, ("□", "off"))) for key in sets)
        return [Choice(marker, names[key], f"{use} · {states[key]}", key) for key, marker, use in rows]

    async def switch(key: str) -> None:
        is_attached = key in {each.key for each in attached_in(chat.history.entries)}
        await chat.record(Attached(key, names[key], not is_attached, is_a_choice=True))

    context.front_end.present(Menu("Documents in this chat", "attach or switch off", choices, _HOW_TO_ADD, switch))


def _index(context: CommandContext, documents: DocumentSet, *, rebuild: bool) -> None:
    """Index a collection's words beside the chat. Its vectors follow in the pauses."""
    library, worker = context.chat.services.library, context.chat.agent.document_worker

    async def work() -> None:
        try:
            await library.update(documents, worker.show, rebuild=rebuild)
            summary = await library.summary(documents)
            text = f"{documents.name} can be searched: {status_line(summary._replace(without_vectors=0))}."
            how = f"Every chat now searches {abbreviated(documents.root)}, and @{documents.name} attaches it."
            context.chat.emit(Notice(text, f"{how} {skipped_line(documents, summary)}".strip()))
            await library.fetch_model(documents, partial(_show_download, context))
        except TuffyError as error:
            context.chat.report([error])
        worker.show(None)
        context.chat.agent.document_worker.follow(context.chat.draft.text, restarts=True)

    context.chats.start_worker(work)


def _show_download(context: CommandContext, event: Event) -> None:
    if isinstance(event, Progress):
        context.chat.agent.document_worker.show(event)
    else:
        context.chat.emit(event)


async def _search(context: CommandContext, words: str) -> None:
    chat, library = context.chat, context.chat.services.library
    attached = (await chat.agent.toolset.documents.attached(chat.history.entries.plus()))[0]
    if not (sets := list(dict.fromkeys([*attached, *await asyncio.to_thread(library.registry.refresh)]))):
        raise UsageError("There are no documents yet.", _HOW_TO_ADD)
    for each in sets:
        await library.update(each)
    hits = await library.search(sets, words, _MOST_FOUND)
    if not (passages := [hit.passage for hit in hits if hit.is_worth_listing]):
        raise UsageError("No passage matches.", "Try other words.")
    choices = [Choice(" ", it.label, one_line(it.text, 200), f"/docs open {at}") for at, it in enumerate(passages, 1)]
    skipped = " ".join(filter(None, [skipped_line(each, await library.summary(each)) for each in sets]))
    context.found_passages = {str(at): each for at, each in enumerate(passages, 1)}
    context.front_end.present(Menu("Passages", "open", lambda: choices, skipped))


def _ask_of_the_whole(context: CommandContext, question: str) -> None:
    """Ask a question, or the last one again, of every part of the attached documents."""
    entries = context.chat.history.entries
    if not question and (last := last_question(entries)):
        question = last.query
    if not (attached_in(entries) and question):
        raise UsageError(
            "/docs all asks a question of all that is attached.", "Attach documents with @, and ask first."
        )
    context.chat.submit(Submission(f"{READ_ALL} {question}", may_steer=False))
