"""A session's requests to one model: building them and counting them."""

from collections.abc import Sequence
from dataclasses import replace

from tuffy_tui.agent import own_settings
from tuffy_tui.agent.journal import Journal
from tuffy_tui.agent.outfit import Outfit
from tuffy_tui.agent.runtime import Runtime
from tuffy_tui.context.budget import MOST_CHARACTERS_PER_TOKEN, Budget
from tuffy_tui.context.conversation import Conversation, conversation_of
from tuffy_tui.context.images import ImageFilter
from tuffy_tui.context.prompts import CONTINUE, entries_for_prompt
from tuffy_tui.context.state import latest
from tuffy_tui.context.tree import last_message
from tuffy_tui.core.entries import WRITE_ON, Body, Compaction, Prompt, Reply, Setup, Switch
from tuffy_tui.core.status import ContextUse
from tuffy_tui.providers.base import Provider
from tuffy_tui.text.formatting import encodable


class Exchange:
    def __init__(self, runtime: Runtime, journal: Journal, provider: Provider) -> None:
        self.runtime = runtime
        self.journal = journal
        self.provider = provider
        self.outfit = Outfit(runtime, journal)

    @property
    def budget(self) -> Budget:
        """It shrinks when a server turns out to have a smaller window."""
        return Budget(self.provider.window, self.runtime.settings.compaction, self.provider.preset.sampling.max_tokens)

    def can_use(self, tool: str) -> bool:
        return any(each.spec.name == tool for each in self.outfit.usable(self.provider))

    def unrecorded_switch(self) -> list[Switch]:
        """A switch counts once the chat has begun, and also when it is resumed on another model."""
        has_switched = self.journal.has_begun and self.journal.info.model != encodable(self.provider.id)
        return [Switch(self.provider.name)] if has_switched else []

    def additions_for(self, text: str, *planned: Body) -> list[Body]:
        """The entries that sending `text` would add, now or after what is `planned`."""
        switch, provider = self.unrecorded_switch(), self.provider
        entries = self.journal.entries.plus(*planned, *switch)
        tools = tuple(tool.spec for tool in self.outfit.offered(provider, entries))
        *setup, prompt = entries_for_prompt(
            entries, text, self.outfit.briefing(provider), self.runtime.calendar.today(), tools
        )
        assert isinstance(prompt, Prompt)
        prompt = replace(prompt, notes=(*prompt.notes, *self.runtime.standing_notes))
        prompt = WRITE_ON if text == CONTINUE and self._can_write_on() else prompt
        return [*switch, *own_settings.unrecorded(self.runtime.to_keep, entries), *setup, prompt]

    def _can_write_on(self) -> bool:
        """Asked for the rest, a small model starts again. After reasoning, the text would be taken for more of it."""
        reply = last.body if (last := last_message(self.journal.entries)) else None
        if not (isinstance(reply, Reply) and self.provider.is_local and reply.origin == self.provider.origin):
            return False
        return reply.outcome != "completed" and bool(reply.text.strip()) and not (reply.reasoning or reply.calls)

    def conversation(self, additions: Sequence[Body] = ()) -> Conversation:
        entries = self.journal.entries.plus(*additions)
        if not latest(Setup, entries):  # An imported chat has none until its next message.
            entries = entries.plus(*self.due_setup(*additions))
        sight = ImageFilter(
            self.provider.abilities.images, self.runtime.settings.vision.max_images, self.runtime.album.get
        )
        return conversation_of(entries, self.provider.origin, sight)

    def after(self, compaction: Compaction) -> Conversation:
        return self.conversation([*self.due_setup(compaction), compaction])

    def due_setup(self, *planned: Body) -> list[Body]:
        return [body for body in self.additions_for("", *planned) if isinstance(body, Setup)]

    async def count(self, conversation: Conversation) -> int:
        """From here on, its request has the bytes of its pictures."""
        await self.fetch_pictures(conversation)
        return await self.provider.count(conversation.request())

    async def fetch_pictures(self, conversation: Conversation) -> None:
        if shown := [image for image, fate in conversation.sight.plan(conversation.messages()) if fate == "shown"]:
            await self.runtime.album.fetch(shown)

    async def measure(self, draft: str) -> ContextUse:
        """Each source counts as what it adds to the request, so the parts add up to the true total."""
        from tuffy_tui.agent.harness.opening import opening_for  # Not needed for the first frame.

        budget = self.budget
        whole = self.conversation(await opening_for(self, "", is_a_draft=True))
        bare = whole.bare
        system = await self.count(bare)
        tools = system - await self.count(bare.in_plain_words()) if bare.setup.tools else 0
        summarised = await self.count(whole.with_only(())) if whole.summary else system
        so_far = await self.count(whole)
        # Of a draft that is far too large, only the start is counted: the engine's counts wait for each other.
        start = draft[: MOST_CHARACTERS_PER_TOKEN * budget.window]
        total = (
            await self.count(self.conversation(await opening_for(self, start, is_a_draft=True))) if draft else so_far
        )
        parts = (
            system - tools,
            summarised - system,
            so_far - summarised,
            (total - so_far) * len(draft) // max(len(start), 1),
        )
        is_exact = self.provider.is_local and start == draft
        return ContextUse(budget.window, *parts, exact=is_exact, compacts_at=budget.compacts_at, tools=tools)
