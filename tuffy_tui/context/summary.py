"""Getting a chat summarised, in requests that each fit the summariser's window."""

import re
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

from tuffy_tui.context.budget import Count
from tuffy_tui.context.conversation import ContextMessage, Conversation
from tuffy_tui.context.plan import largest
from tuffy_tui.context.prompts import summary_instruction
from tuffy_tui.core.errors import ContextOverflowError
from tuffy_tui.core.messages import Message

_WORDS_PER_TOKEN = 0.5


class Summariser(NamedTuple):
    """A model that summarises, in at most `most` tokens. `ask` gives `None` if it called a tool instead."""

    window: int
    most: int
    size: Count
    ask: Callable[[Conversation], Awaitable[str | None]]


def instruction_for(most: int, focus: str = "") -> ContextMessage:
    return ContextMessage("", Message("user", summary_instruction(int(most * _WORDS_PER_TOKEN), focus)))


async def summarise(past: Conversation, leaving: int, focus: str, summariser: Summariser) -> str:
    """One flat summary of the old one and of at least the first `leaving` messages.

    Each request is the chat itself with an instruction at its end. Usually one holds the whole chat, which the
    model has in its cache already. If not, the summary is carried from each piece to the next.
    """
    instruction = instruction_for(summariser.most, focus)

    def asking(said: Sequence[ContextMessage]) -> Conversation:
        return past.with_only([*said, instruction])

    async def fits(said: Sequence[ContextMessage]) -> bool:
        return await summariser.size(asking(said)) + summariser.most <= summariser.window

    for said in (past.said, past.said[:leaving]):
        if await fits(said):
            if (summary := await summariser.ask(asking(said))) is not None:
                return summary
            break
    # So that no piece starts or ends between a call and its result, and each has the window to itself.
    past = for_another_model(past)
    waiting = list(past.said[:leaving])
    if past.summary and await summariser.size(asking(())) + 3 * summariser.most > summariser.window:
        waiting.insert(0, ContextMessage("", Message("user", f"A summary of what came before: {past.summary}")))
        past = replace(past, summary="")  # It was written for a larger window.
    while waiting:
        taken = await largest(len(waiting), lambda number: fits(waiting[:number]))
        if not taken:
            waiting[:1] = await _split(waiting[0], fits)
            taken = 1
        past = replace(past, summary=await summariser.ask(asking(waiting[:taken])) or past.summary)
        del waiting[:taken]
    return past.summary


async def too_old_to_read(past: Conversation, leaving: int, size: Count, most: int) -> int:
    """How many of the first messages have to go unread, for the rest of the `leaving` ones to fit in `most` tokens."""

    async def fits(count: int) -> bool:
        return await size(past.with_only(past.said[leaving - count : leaving])) <= most

    if await fits(leaving):
        return 0
    # What is read starts with a message of the user's, and so not between a call and its result.
    starts = [place for place in range(leaving) if past.said[place].message.role == "user"]
    kept = await largest(len(starts), lambda count: fits(leaving - starts[-count] if count else 0))
    return starts[-max(kept, 1)] if starts else 0


def for_another_model(chat: Conversation) -> Conversation:
    plain = chat.in_plain_words()
    said = (each._replace(message=Message(each.message.role, each.message.text)) for each in plain.said)
    return Conversation(replace(plain.setup, system="You are a helpful assistant."), plain.summary, tuple(said))


async def _split(
    said: ContextMessage, fits: Callable[[Sequence[ContextMessage]], Awaitable[bool]]
) -> list[ContextMessage]:
    def part(text: str) -> ContextMessage:
        return ContextMessage(said.entry, Message(said.message.role, text))

    text = said.message.text
    length = await largest(len(text), lambda length: fits([part(text[:length])]))
    if length < min(len(text), 64):
        cause = "The window is too small to hold a summary and a piece of the chat."
        raise ContextOverflowError(cause, "Raise --context, or start a new chat with /new.")
    length = length if length == len(text) else text.rfind(" ", length // 2, length) + 1 or length
    return [part(piece) for piece in (text[:length], text[length:]) if piece]


def without_loose_end(summary: str) -> str:
    """Drop the half sentence of a summary that was cut off at its size limit."""
    ends = [match.end() for match in re.finditer(r"[.!?。](?=\s)|\n", summary)]
    return summary[: ends[-1]] if ends and ends[-1] > len(summary) // 2 else summary
