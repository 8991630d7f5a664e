"""Going through what sending a draft would do, on a copy of the history, to learn what the model would be asked."""

from dataclasses import replace

from tuffy_tui.agent.compaction.policy import check_message_fits
from tuffy_tui.agent.harness.new_message import entries_to_send
from tuffy_tui.agent.history.history import History
from tuffy_tui.agent.model.request_builder import RequestBuilder
from tuffy_tui.context.budget import MOST_CHARACTERS_PER_TOKEN
from tuffy_tui.context.documents import attached_by
from tuffy_tui.core.attachments import cut_blocks
from tuffy_tui.core.entries import Body, Entry, Prompt
from tuffy_tui.core.errors import ContextOverflowError
from tuffy_tui.core.events import Emit


class _ScratchHistory(History):
    """A history whose additions are neither saved nor shown."""

    def __init__(self, original: History) -> None:
        vars(self).update(vars(original), entries=original.entries.plus())

    async def add(self, *bodies: Body, emit: Emit) -> None:
        self.entries += map(Entry, bodies)


async def as_if_sent(chat: RequestBuilder, draft: str) -> RequestBuilder:
    """A builder on a copy of the history that ends with `draft`. One that is too large counts as empty."""
    await chat.history.drop_forgotten()
    builder = replace(chat, history=_ScratchHistory(chat.history), is_dry_run=True)
    is_sendable = len(cut_blocks(draft)[1]) <= MOST_CHARACTERS_PER_TOKEN * chat.budget.window
    opening = await entries_to_send(builder, draft if is_sendable else "", is_a_draft=True)
    try:
        await check_message_fits(builder, builder.conversation(opening))
    except ContextOverflowError:
        if not draft:
            raise
        return await as_if_sent(chat, "")
    builder.history.use_model(chat.provider.id)
    prompt = opening[-1]
    assert isinstance(prompt, Prompt)
    await builder.history.add(*opening, *attached_by(prompt, chat.history.entries), emit=lambda _: None)
    return builder
