"""A summary that is written in the pauses, before it is due. It can be stopped at any word, and go on later."""

import asyncio
import json
import os
import re
from collections.abc import Callable, Sequence
from contextlib import aclosing, suppress
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path

from tuffy_tui.agent.asking import dump
from tuffy_tui.agent.exchange import Exchange
from tuffy_tui.agent.summarising import summary_request
from tuffy_tui.context.conversation import ContextMessage, Conversation
from tuffy_tui.context.state import in_force
from tuffy_tui.context.summary import instruction_for, without_loose_end
from tuffy_tui.core.entries import Compaction
from tuffy_tui.core.errors import ProviderError
from tuffy_tui.core.events import TextWasReasoning
from tuffy_tui.core.messages import Request, Usage
from tuffy_tui.providers.base import Finish, Piece, Reading
from tuffy_tui.text.formatting import encodable

_FILE = "summary.json"
_LAST_WORD = re.compile(r"(\s+)\S{0,24}\Z")


class SummaryNeededError(Exception):
    """A rehearsal has come to a summary that is not written yet. If it `is_begun`, the early one will do."""

    def __init__(self, *, is_begun: bool) -> None:
        self.is_begun = is_begun


@dataclass
class EarlySummary:
    """It stands for the `old_summary`, which reached `old_through`, and for the messages up to the entry `through`."""

    old_summary: str = ""
    old_through: str = ""
    through: str = ""
    text: str = ""
    tokens: int = 0
    is_whole: bool = False
    needs_reasoning: bool = False
    tokens_read: int = 0
    tokens_cached: int = 0

    @property
    def usage(self) -> Usage:
        """It counts as one request, however often it was taken up again."""
        return Usage(self.tokens_read, self.tokens_cached, self.tokens)

    def reach(self, state: Compaction, said: Sequence[ContextMessage]) -> int:
        """How many of the messages it stands for: none on another branch, or after another summary."""
        if (state.summary, state.through) != (self.old_summary, self.old_through):
            return 0
        return next((place for place, each in enumerate(said, 1) if each.entry == self.through), 0)

    @classmethod
    async def begin(cls, exchange: Exchange) -> "EarlySummary | None":
        """For as many finished turns as fit in one request."""
        whole, state = exchange.conversation(), in_force(exchange.journal.entries)
        for end in reversed(range(1, len(whole.said))):
            last, following = whole.said[end - 1 : end + 1]
            if last.message.role == "assistant" and following.prompt and await _fits(exchange, end):
                return cls(state.summary, state.through, last.entry)
        return None

    async def can_go_on(self, exchange: Exchange) -> bool:
        """The chat may have another model by now."""
        return exchange.provider.is_local and await _fits(exchange, self._reach_in(exchange))

    async def write(
        self, exchange: Exchange, show: Callable[[str], None], *, is_background: bool, is_aside: bool = False
    ) -> None:
        """Whatever stops it, what was written is kept."""
        most, asking = exchange.budget.summary, _asking(exchange, self._reach_in(exchange))
        request = summary_request(exchange, asking, await exchange.count(asking), most)
        await self._go_on(
            exchange,
            replace(request, is_background=is_background, is_aside=is_aside, session=exchange.journal.info.id),
            show,
        )
        if not self.text.strip():
            raise ProviderError("The model wrote an empty summary.", "Try /compact again, or pick another model.")
        self.text, self.is_whole = self.text.strip(), True

    async def _go_on(self, exchange: Exchange, request: Request, show: Callable[[str], None]) -> None:
        if self.needs_reasoning:  # The text would be taken for its thoughts.
            self.text, self.tokens = "", 0
        # The last word may be half of one. The blanks before it are put back here, since a reply starts with none.
        broken = _LAST_WORD.search(self.text)
        start, gap = (self.text[: broken.start()], broken[1]) if broken else (self.text, "")
        before, added = self.tokens * len(start) // max(len(self.text), 1), ""
        await dump(exchange, request := replace(request, written=start))
        async with aclosing(exchange.provider.stream(request)) as chunks:
            async for chunk in chunks:
                if isinstance(chunk, Reading) and not self.text:
                    self.tokens_read, self.tokens_cached = chunk.total, chunk.cached
                elif isinstance(chunk, Piece) and chunk.is_reasoning:
                    self.needs_reasoning, before = True, -chunk.tokens
                elif isinstance(chunk, TextWasReasoning):
                    added = ""
                elif isinstance(chunk, Piece):
                    added += chunk.text
                    self.text = start + ("" if added[:1] in " \n.,;:!?" else gap) + added
                    self.tokens = before + chunk.tokens
                    show(self.text)
                if isinstance(chunk, Finish) and chunk.stop == "end":
                    return
                if self.tokens >= exchange.budget.summary:
                    break
        self.text = without_loose_end(self.text)

    def _reach_in(self, exchange: Exchange) -> int:
        return self.reach(in_force(exchange.journal.entries), exchange.conversation().said)

    async def keep(self, folder: Path) -> None:
        """Beside the chat's snapshots, if it has any, so that it is deleted with them."""

        def write(record: str) -> None:
            unfinished = folder / f"{os.urandom(6).hex()}.part"
            with open(
                unfinished, "x", encoding="ascii", opener=lambda path, flags: os.open(path, flags, 0o600)
            ) as file:
                file.write(record)
            unfinished.replace(folder / _FILE)

        with suppress(OSError):
            await asyncio.to_thread(partial(write, json.dumps(asdict(self))) if self.text else (folder / _FILE).unlink)

    @classmethod
    async def kept_in(cls, folder: Path) -> "EarlySummary":
        with suppress(OSError, ValueError, TypeError, RecursionError):
            kept = cls(**json.loads(await asyncio.to_thread((folder / _FILE).read_bytes)))
            if list(map(type, vars(kept).values())) == list(map(type, vars(cls()).values())):
                return replace(kept, text=encodable(kept.text))
        return cls()


async def _fits(exchange: Exchange, messages: int) -> bool:
    return await exchange.count(_asking(exchange, messages)) + exchange.budget.summary <= exchange.budget.window


def _asking(exchange: Exchange, messages: int) -> Conversation:
    whole = exchange.conversation()
    return whole.with_only([*whole.said[:messages], instruction_for(exchange.budget.summary)])
