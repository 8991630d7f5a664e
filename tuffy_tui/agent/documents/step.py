"""The step of a turn that adds passages. It imports the search only in a chat that has documents."""

import asyncio
from importlib import import_module

from tuffy_tui.agent.model.request_builder import RequestBuilder
from tuffy_tui.context.documents import attached_in
from tuffy_tui.context.state import latest
from tuffy_tui.context.tree import last_message
from tuffy_tui.core.entries import Prompt, Retrieved
from tuffy_tui.core.events import Emit


async def attach_passages(builder: RequestBuilder, emit: Emit, *, is_dry_run: bool = False) -> bool:
    """Add to the user's newest message what it needs of the documents, unless it has that. True if it needs any."""
    entries = builder.history.entries
    if not (attached_in(entries) or builder.toolset.documents.unasked(entries)):
        return False
    last, earlier = last_message(entries), latest(Retrieved, entries)
    if (
        not (last and isinstance(last.body, Prompt))
        or last.body.is_automatic
        or (earlier and earlier.prompt == last.id)
    ):
        return False
    module = await asyncio.to_thread(import_module, f"{__package__}.retrieval")
    if retrieved := await module.Retrieval(builder, last, emit, is_dry_run=is_dry_run).run():
        await builder.history.add(retrieved, emit=emit)
    return bool(retrieved)
