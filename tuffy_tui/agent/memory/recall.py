"""Bringing back memories and what has left the context: when the model asks, or a new message clearly needs it."""

import asyncio
import time
from collections.abc import Sequence
from itertools import chain, islice, zip_longest

from tuffy_tui.agent.history.history import History
from tuffy_tui.agent.memory import remembering
from tuffy_tui.agent.memory.chat_memory import ChatMemory
from tuffy_tui.agent.memory.lasting_facts import attach_lasting_facts
from tuffy_tui.agent.model.request_builder import RequestBuilder
from tuffy_tui.context.archive import Archive, Passage
from tuffy_tui.context.branch import places_of
from tuffy_tui.context.recalled import amounts, lasting_facts_in
from tuffy_tui.context.state import UNCOMPACTED, bodies_of, in_force
from tuffy_tui.core.attachments import split
from tuffy_tui.core.entries import Prompt, Recalled
from tuffy_tui.core.events import Emit
from tuffy_tui.memory.ranking import EXCERPT, line_for
from tuffy_tui.models.embedding_models import RecallModel
from tuffy_tui.tools.base import Arguments, Output, ToolContext

_MOST_UNASKED, _MOST_MEMORIES, _MOST_ASKED = 4, 5, 8
_LONGEST_QUERY = 1000
_EMBEDDED_AT_ONCE, _SECONDS_TO_CATCH_UP, _SECONDS_WHILE_IDLE = 4, 1.5, 10.0


async def _search(memory: ChatMemory, history: History, query: str, *, only_if_clear: bool) -> list[Passage]:
    """Search what has left this chat's context."""
    archive, start = history.archive, query[:_LONGEST_QUERY]
    if not await _has_a_past(history):
        return []
    meaning, model = None, await memory.embedder.model()
    if model and model.understands(start) and (vectors := await memory.embedder.vectors([start], model.repo)):
        meaning = model, vectors[0]
        await _embed(memory, archive, model, _SECONDS_TO_CATCH_UP)
    return await asyncio.to_thread(archive.search, query, meaning, only_if_clear=only_if_clear)


async def _has_a_past(history: History) -> bool:
    """Index what has left the context. False if nothing has."""
    if in_force(history.entries) is UNCOMPACTED:
        return False
    await asyncio.to_thread(history.archive.update, history.entries.plus())
    return bool(history.archive.gone)


async def _embed(memory: ChatMemory, archive: Archive, model: RecallModel, seconds: float) -> None:
    """Embed the archive's new passages, for that long at most. The rest are matched by their words meanwhile."""
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline and (due := await asyncio.to_thread(archive.to_embed, model, _EMBEDDED_AT_ONCE)):
        if not (vectors := await memory.embedder.vectors(list(due.values()), model.repo)):
            return
        await asyncio.to_thread(archive.add_vectors, model, dict(zip(due, vectors, strict=True)))


async def fetch_model_if_needed(builder: RequestBuilder, emit: Emit) -> None:
    """Get the recall model, once this chat has something to search: a summarised part, or memories."""
    entries, memory = builder.history.entries, builder.memory
    said = next((prompt.sent_text for prompt in bodies_of(Prompt, entries) if not prompt.is_automatic), "")
    typed = split(said)[1].strip()[-_LONGEST_QUERY:]
    is_summarised = builder.budget.settings.recall and in_force(entries).through
    if is_summarised or (
        await remembering.has_something_for(memory, typed)
        and await remembering.allowance(memory, builder.provider) != remembering.NOTHING
    ):
        await memory.embedder.ensure(typed, emit)


async def recall(memory: ChatMemory, arguments: Arguments, job: ToolContext) -> Output:
    """The `recall` tool. Memory gets half of the room, or all of it if this chat has nothing."""
    query, provider, history = arguments["query"], memory.model.provider, memory.history
    found = (await _search(memory, history, query, only_if_clear=False))[:_MOST_ASKED]
    known = (await remembering.recalled(memory, history, query, is_asked=True))[:_MOST_ASKED]
    lines, room = [], job.room // (2 if found else 1)
    if may_send := bool(known and provider and await remembering.may_send(memory, provider, lambda _: None)):
        for line in (line_for(each, query, 2 * EXCERPT) for each in known):
            if len(line) < room:
                lines.append(line)
                room -= len(line) + 1
    if known and not (found or may_send):
        return Output("The user has not shared their other chats with you.", outcome="withheld")
    if not (found or lines):
        return Output("Nothing matches. Try other words.", outcome="nothing")
    of_memory = "\n".join(lines)
    text = f"{of_memory}\n\n{_in_full(history, found, job.room - len(of_memory) - 2)}".strip()
    return Output(text, outcome=amounts(len(lines), len(found)))


def _in_full(history: History, found: Sequence[Passage], room: int) -> str:
    """The passages as text. The best matches come as whole messages, while those fit."""
    originals = {entry.id: getattr(entry.body, "text", "") for entry in history.entries}
    texts: dict[str, None] = {}
    for passage in found:
        whole = passage._replace(text=originals[passage.entry]) if passage.text in originals[passage.entry] else passage
        text = str(whole if len(whole.text) < room // 2 else passage)
        if text not in texts and len(text) < room and not any(passage.text in each for each in texts):
            texts[text], room = None, room - len(text) - 2
    return "\n\n".join(texts)


async def attach_what_matches(builder: RequestBuilder, emit: Emit) -> bool:
    """Attach matching passages and memories to the newest message, unless it is answered. True if any are.

    A dry run neither asks the user nor downloads the recall model.
    """
    if not builder.is_dry_run:
        await fetch_model_if_needed(builder, emit)
    await attach_lasting_facts(builder, emit)
    budget, history, memory, whole = builder.budget, builder.history, builder.memory, builder.conversation()
    last = whole.said[-1] if whole.said else None
    if not last or not isinstance(last.prompt, Prompt) or last.prompt.kind not in ("", "steer", "continue"):
        return False
    if any(body.prompt == last.entry and not lasting_facts_in(body) for body in bodies_of(Recalled, history.entries)):
        return False
    text = last.prompt.sent_text
    typed = "" if last.prompt.kind == "continue" else split(text)[1].strip()[-_LONGEST_QUERY:]
    found = await _search(memory, history, text, only_if_clear=True) if budget.settings.recall else []
    known = await remembering.recalled(memory, history, typed, is_asked=False) if typed else []
    if not (found or known):
        return False
    in_sight = "\n".join(message.text for message in whole.request().messages)
    lines = [line_for(each, typed) for each in known if each.text not in in_sight]
    lines = [line for line in lines if line not in in_sight][:_MOST_MEMORIES]
    if lines and not await remembering.may_send(memory, builder.provider, None if builder.is_dry_run else emit):
        lines = []
    most = min(await builder.count(whole) + budget.recalled, budget.largest_request)
    candidates = list(islice((each for each in found if each.text not in in_sight), _MOST_UNASKED))
    places = places_of(history.entries, (each.entry for each in candidates))

    def attached(chosen: Sequence[Passage | str]) -> Recalled:
        """Passages in the chat's order, so that a correction comes after what it corrects."""
        passages = sorted((each for each in chosen if isinstance(each, Passage)), key=lambda each: places[each.entry])
        return Recalled(last.entry, tuple(map(str, passages)), tuple(each for each in chosen if isinstance(each, str)))

    chosen: list[Passage | str] = []
    for wanted in filter(None, chain.from_iterable(zip_longest(candidates, lines))):
        assert isinstance(wanted, Passage | str)
        if await builder.count(builder.conversation([attached([*chosen, wanted])])) <= most:
            chosen.append(wanted)
    if chosen:
        await history.add(attached(chosen), emit=emit)
    return bool(chosen)


async def warm_up(builder: RequestBuilder) -> None:
    """Index what has left the context now, so that no message has to wait for that."""
    history, memory = builder.history, builder.memory
    if builder.budget.settings.recall and await _has_a_past(history):
        await _search(memory, history, "earlier", only_if_clear=True)
        if model := await memory.embedder.model():
            await _embed(memory, history.archive, model, _SECONDS_WHILE_IDLE)
