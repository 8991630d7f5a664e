"""Choosing what leaves the context, and getting it summarised in requests that each fit."""

import re
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace

from tuffy_tui.context.budget import Budget, Count
from tuffy_tui.context.conversation import Conversation, Said
from tuffy_tui.context.prompts import summary_instruction
from tuffy_tui.core.errors import ContextOverflowError
from tuffy_tui.core.messages import Message

Ask = Callable[[Conversation], Awaitable[str]]
_WORDS_PER_TOKEN = 0.5


async def _largest(most: int, holds: Callable[[int], Awaitable[bool]]) -> int:
    """The largest number up to `most` for which `holds` does, by bisection. It is taken to hold for 0."""
    least = 0
    while least < most:
        middle = (least + most + 1) // 2
        if await holds(middle):
            least = middle
        else:
            most = middle - 1
    return least


def live_messages(conversation: Conversation) -> int:
    """How many messages the running turn has: its prompt and its steps."""
    roles = [said.message.role for said in reversed(conversation.said)]
    return roles.index("user") + 1 if "user" in roles else len(roles)


async def choose_leaving(conversation: Conversation, live: int, budget: Budget, count: Count) -> int:
    """How many of the oldest messages go. Whole turns go, at least one, and never the last `live` messages."""
    said, past = conversation.said, len(conversation.said) - live
    roles = [each.message.role for each in said]
    cuts = [past, *(place for place in range(past - 1, 0, -1) if roles[place] == "user" != roles[place - 1])]
    bare = replace(conversation, summary="")
    floor = await count(bare.with_only(said[past:]))
    half = (await count(bare) - floor) // 2  # So that an early /compact frees something too.
    room = min(half, budget.recent, (budget.compacts_at or budget.window) - budget.recent - budget.summary - floor)

    async def fits(turns: int) -> bool:
        return await count(bare.with_only(said[cuts[turns] :])) - floor <= room

    return cuts[await _largest(len(cuts) - 1, fits)]


async def summarise(past: Conversation, leaving: int, budget: Budget, count: Count, ask: Ask) -> str:
    """One flat summary of the old one and of at least the first `leaving` messages.

    Each request is the chat itself with an instruction at its end. Usually one holds the whole chat, which the
    model has in its cache already. If not, the summary is carried from each piece to the next.
    """
    instruction = Said("", Message("user", summary_instruction(int(budget.summary * _WORDS_PER_TOKEN))))

    def asking(said: Sequence[Said]) -> Conversation:
        return past.with_only([*said, instruction])

    async def fits(said: Sequence[Said]) -> bool:
        return await count(asking(said)) + budget.summary <= budget.window

    if not await fits(past.said):
        past = past.in_plain_words()  # So that no piece starts or ends between a call and its result.
    waiting = list(past.said)
    staying = len(waiting) - leaving
    while len(waiting) > staying:
        taken = await _largest(len(waiting), lambda number: fits(waiting[:number]))
        if not taken:
            waiting[:1] = await _split(waiting[0], fits)
            taken = 1
        past = replace(past, summary=await ask(asking(waiting[:taken])))
        del waiting[:taken]
    return past.summary


async def _split(said: Said, fits: Callable[[Sequence[Said]], Awaitable[bool]]) -> list[Said]:
    def part(text: str) -> Said:
        return Said(said.entry, Message(said.message.role, text))

    text = said.message.text
    length = await _largest(len(text), lambda length: fits([part(text[:length])]))
    if length < min(len(text), 64):
        cause = "The window is too small to hold the system prompt, a summary and a piece of the chat."
        raise ContextOverflowError(cause, "Raise --context, or start a new chat with /new.")
    return [part(piece) for piece in (text[:length], text[length:]) if piece]


def without_loose_end(summary: str) -> str:
    """Drop the half sentence of a summary that was cut off at its size limit."""
    ends = [match.end() for match in re.finditer(r"[.!?。](?=\s)|\n", summary)]
    return summary[: ends[-1]] if ends and ends[-1] > len(summary) // 2 else summary
