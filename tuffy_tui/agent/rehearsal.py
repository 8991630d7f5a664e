"""Going through what sending a draft would do, on a copy of the history, to learn what the model would be asked."""

from tuffy_tui.agent.exchange import Exchange
from tuffy_tui.agent.harness.opening import opening_for
from tuffy_tui.agent.journal import Journal
from tuffy_tui.agent.room import check_message_fits
from tuffy_tui.context.budget import MOST_CHARACTERS_PER_TOKEN
from tuffy_tui.core.entries import Body, Entry
from tuffy_tui.core.errors import ContextOverflowError
from tuffy_tui.core.events import Emit


class _Copy(Journal):
    """What is added to it is neither saved nor shown."""

    def __init__(self, original: Journal) -> None:
        vars(self).update(vars(original), entries=original.entries.plus())

    async def add(self, *bodies: Body, emit: Emit) -> None:
        self.entries += map(Entry, bodies)


async def as_if_sent(chat: Exchange, draft: str) -> Exchange:
    """A draft that would be refused for its size counts as empty."""
    exchange = Exchange(chat.runtime, _Copy(chat.journal), chat.provider)
    is_sendable = len(draft) <= MOST_CHARACTERS_PER_TOKEN * chat.budget.window
    opening = await opening_for(exchange, draft if is_sendable else "", is_a_draft=True)
    try:
        await check_message_fits(exchange, exchange.conversation(opening))
    except ContextOverflowError:
        if not draft:
            raise
        return await as_if_sent(chat, "")
    exchange.journal.use_model(chat.provider.id)
    await exchange.journal.add(*opening, emit=lambda _: None)
    return exchange
