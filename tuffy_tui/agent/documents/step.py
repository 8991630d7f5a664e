"""The step of a turn that adds passages. It imports the search only in a chat that has documents."""

import asyncio
from importlib import import_module

from tuffy_tui.agent.model.request_builder import RequestBuilder
from tuffy_tui.context.documents import attached_in
from tuffy_tui.context.state import latest
from tuffy_tui.context.tree import last_message
from tuffy_tui.core.entries import Prompt, Retrieved
from tuffy_tui.core.events import Emit


async def attach_passages(builder: RequestBuilder, emit: Emit) -> bool:
    """Add to the user's newest message what it needs of the documents. True if that has changed the message.

    A retry searches afresh, since the files, the model or the choice of documents may have changed.
    """
    entries = builder.history.entries
    has_documents = bool(attached_in(entries) or builder.toolset.documents.unasked(entries))
    earlier = latest(Retrieved, entries)
    if not (has_documents or earlier):
        return False
    last = last_message(entries)
    if not (last and isinstance(last.body, Prompt)) or last.body.is_automatic:
        return False
    earlier = earlier if earlier and earlier.prompt == last.id else None
    if earlier and builder.is_dry_run:
        return False
    retrieved = None
    if has_documents:
        module = await asyncio.to_thread(import_module, f"{__package__}.retrieval")
        retrieved = await module.Retrieval(builder, last, emit).run()
    if earlier and not retrieved:
        retrieved = Retrieved(last.id, highest=earlier.highest)
    if not retrieved or retrieved == earlier:
        return False
    await builder.history.add(retrieved, emit=emit)
    return True
