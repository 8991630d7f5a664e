"""Bringing back what has left the context: when the model asks, and unasked when a new message clearly needs it."""

import asyncio
import json
from collections.abc import Sequence
from typing import TYPE_CHECKING

from tuffy_tui.agent.journal import Journal
from tuffy_tui.agent.runtime import Runtime
from tuffy_tui.context.archive import RECALL, Passage
from tuffy_tui.context.history import out_of_context
from tuffy_tui.core.entries import Prompt, Recalled
from tuffy_tui.core.events import Emit
from tuffy_tui.core.messages import ToolSpec
from tuffy_tui.core.text import counted
from tuffy_tui.tools.base import Arguments, Job, Output, Tool

if TYPE_CHECKING:
    from tuffy_tui.agent.exchange import Exchange

_SPEC = ToolSpec(
    RECALL,
    "Search the older part of this chat, which you no longer see.",
    json.dumps({"type": "object", "properties": {"query": {"type": "string"}}, "required": ["query"]}),
)
_MOST_UNASKED, _MOST_ASKED = 4, 8
_LONGEST_QUERY = 1000


async def _search(runtime: Runtime, journal: Journal, query: str, *, only_if_clear: bool) -> list[Passage]:
    if not (gone := out_of_context(journal.entries)):
        return []
    archive, start = journal.archive, query[:_LONGEST_QUERY]
    # To this model, any two texts in another script look alike.
    is_latin = sum(character < "\u0250" for character in start) > 0.8 * len(start)
    cosines = (
        await runtime.embedder.similarities(start, await asyncio.to_thread(archive.texts, gone)) if is_latin else {}
    )
    return await asyncio.to_thread(archive.search, gone, query, cosines, only_if_clear=only_if_clear)


def recall_tool(runtime: Runtime, journal: Journal) -> Tool:
    async def run(arguments: Arguments, job: Job) -> Output:
        found = (await _search(runtime, journal, arguments["query"], only_if_clear=False))[:_MOST_ASKED]
        if not found:
            return Output("Nothing matches. Try other words.", outcome="nothing")
        return Output(_in_full(journal, found, job.room), outcome=counted(len(found), "passage"))

    return Tool(_SPEC, run)


def _in_full(journal: Journal, found: Sequence[Passage], room: int) -> str:
    """The best matches come as whole messages, while those fit."""
    originals = {entry.id: getattr(entry.body, "text", "") for entry in journal.entries}
    texts: dict[str, None] = {}
    for passage in found:
        whole = passage._replace(text=originals[passage.entry]) if passage.text in originals[passage.entry] else passage
        text = str(whole if len(whole.text) < room // 2 else passage)
        if text not in texts and len(text) < room and not any(passage.text in each for each in texts):
            texts[text], room = None, room - len(text) - 2
    return "\n\n".join(texts)


async def attach_what_matches(exchange: "Exchange", emit: Emit) -> bool:
    """To the newest message, if it has had no answer yet. True if anything does."""
    budget, journal, whole = exchange.budget, exchange.journal, exchange.conversation()
    last = whole.said[-1] if whole.said else None
    if not budget.settings.recall or not last or not isinstance(last.prompt, Prompt) or last.prompt.kind == "goal":
        return False
    if any(isinstance(entry.body, Recalled) and entry.body.prompt == last.entry for entry in journal.entries):
        return False
    found = await _search(exchange.runtime, journal, last.prompt.text, only_if_clear=True)
    in_sight = "\n".join(message.text for message in whole.request().messages)
    most = min(await exchange.count(whole) + budget.recalled, budget.largest_request) if found else 0
    places = {entry.id: place for place, entry in enumerate(journal.entries)}

    def attached(passages: Sequence[Passage]) -> Recalled:
        """In the chat's order, so that a correction comes after what it corrects."""
        return Recalled(last.entry, tuple(map(str, sorted(passages, key=lambda each: places[each.entry]))))

    chosen: list[Passage] = []
    for passage in [each for each in found if each.text not in in_sight][:_MOST_UNASKED]:
        if await exchange.count(exchange.conversation([attached([*chosen, passage])])) <= most:
            chosen.append(passage)
    if chosen:
        await journal.add(attached(chosen), emit=emit)
    return bool(chosen)


async def warm_up(exchange: "Exchange") -> None:
    """The first search indexes all that has left the context, which no message should wait for."""
    if exchange.budget.settings.recall:
        await _search(exchange.runtime, exchange.journal, "earlier", only_if_clear=True)
