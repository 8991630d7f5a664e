"""A session's requests to one model: building them, counting them and sending them."""

import asyncio
import json
import os
import time
from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing, suppress
from dataclasses import asdict, replace
from datetime import date

from tuffy_tui.agent.journal import Journal
from tuffy_tui.agent.runtime import Runtime
from tuffy_tui.context.budget import Budget
from tuffy_tui.context.conversation import Conversation, conversation_of
from tuffy_tui.context.prompts import entries_for_prompt
from tuffy_tui.core.entries import Body, Entry, Prompt, Setup, Switch, new_id
from tuffy_tui.core.messages import Request
from tuffy_tui.core.paths import open_private
from tuffy_tui.core.status import ContextUse
from tuffy_tui.core.text import encodable
from tuffy_tui.providers.base import Chunk, Provider

_MOST_CHARACTERS_PER_TOKEN = 8


class Exchange:
    def __init__(self, runtime: Runtime, journal: Journal, provider: Provider) -> None:
        self.journal = journal
        self.provider = provider
        self.budget = Budget(provider.window, runtime.settings.summarise_at, provider.preset.sampling.max_tokens)
        self._runtime = runtime

    def unrecorded_switch(self) -> list[Switch]:
        """A switch counts once the chat has begun, and also when it is resumed on another model."""
        has_switched = self.journal.entries and self.journal.info.model != encodable(self.provider.id)
        return [Switch(self.provider.name)] if has_switched else []

    def additions_for(self, text: str) -> list[Body]:
        """The entries that sending `text` now would add."""
        switch = self.unrecorded_switch()
        entries = [*self.journal.entries, *map(Entry, switch)]
        return [*switch, *entries_for_prompt(entries, text, self.provider.name, self._runtime.folder, date.today())]

    def conversation(self, additions: Sequence[Body] = ()) -> Conversation:
        return conversation_of([*self.journal.entries, *map(Entry, additions)], self.provider.preset.origin)

    def due_setup(self) -> list[Body]:
        return [body for body in self.additions_for("") if isinstance(body, Setup)]

    async def count(self, conversation: Conversation) -> int:
        return await self.provider.count(conversation.request())

    async def measure(self, draft: str) -> ContextUse:
        """Each source counts as what it adds to the request, so the parts add up to the true total."""
        *additions, prompt = self.additions_for("")
        assert isinstance(prompt, Prompt)
        whole = self.conversation([*additions, prompt])
        system = await self.count(Conversation(whole.setup))
        summarised = await self.count(whole.with_only(())) if whole.summary else system
        so_far = await self.count(whole)
        # Of a draft that is far too large, only the start is counted: the engine's counts wait for each other.
        start = draft[: _MOST_CHARACTERS_PER_TOKEN * self.budget.window]
        total = await self.count(self.conversation([*additions, replace(prompt, text=start)])) if draft else so_far
        parts = (system, summarised - system, so_far - summarised, (total - so_far) * len(draft) // max(len(start), 1))
        is_exact = self.provider.is_local and start == draft
        return ContextUse(self.budget.window, *parts, exact=is_exact, compacts_at=self.budget.compacts_at)

    async def stream(self, request: Request) -> AsyncGenerator[Chunk, None]:
        if self._runtime.launch.debug:
            await asyncio.to_thread(self._dump, request)
        async with aclosing(self.provider.stream(request)) as chunks:
            async for chunk in chunks:
                yield chunk

    def _dump(self, request: Request) -> None:
        """Written before the request is sent, so that it is there whatever the outcome. It holds no key."""
        name = f"{time.strftime('%Y%m%d-%H%M%S')}-{new_id()}.json"
        sent = asdict(replace(request, sampling=request.sampling.over(self.provider.preset.sampling)))
        record = {"session": self.journal.info.id, "model": self.provider.id, **sent}
        with suppress(OSError):
            descriptor = open_private(self._runtime.paths.logs / "requests" / name, os.O_WRONLY)
            with os.fdopen(descriptor, "w", encoding="utf-8", errors="replace") as file:
                json.dump(record, file, ensure_ascii=False, indent=2)
