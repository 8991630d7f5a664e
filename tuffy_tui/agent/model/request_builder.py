"""Building a chat's requests to one model, and counting their tokens."""

import math
import time
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, replace
from datetime import date

from tuffy_tui.agent.config import ChatConfig
from tuffy_tui.agent.history.history import History
from tuffy_tui.agent.memory.chat_memory import ChatMemory
from tuffy_tui.agent.toolset import Toolset
from tuffy_tui.context.branch import Branch
from tuffy_tui.context.budget import Budget
from tuffy_tui.context.conversation import Conversation, conversation_of
from tuffy_tui.context.images import ImageFilter
from tuffy_tui.context.prompts import CONTINUE, entries_for_prompt
from tuffy_tui.context.state import latest, pinned
from tuffy_tui.context.tree import last_message
from tuffy_tui.core.entries import CONTINUE_REPLY, Body, Compaction, Note, Reply, Setup, Switch
from tuffy_tui.core.events import Emit
from tuffy_tui.providers.base import Provider
from tuffy_tui.text.formatting import encodable

SECONDS_TO_HOLD_THE_DATE = 600


class PromptInputs:
    """What goes into a prompt besides the chat: the date, the front end's `notes`, and the folder's `overview`."""

    def __init__(self) -> None:
        self.notes: tuple[Note, ...] = ()
        self.overview, self.overview_time = "", -math.inf
        self._held: tuple[date, float] | None = None

    def hold_date(self) -> None:
        """Fix the date for a while, so that midnight does not undo what has been read ahead."""
        self._held = date.today(), time.time()

    def today(self) -> date:
        return (
            self._held[0]
            if self._held and abs(time.time() - self._held[1]) < SECONDS_TO_HOLD_THE_DATE
            else date.today()
        )


@dataclass(frozen=True, eq=False)
class RequestBuilder:
    """Builds and counts the requests that a chat's history makes for one model.

    One that `is_dry_run` works on a copy of the history, and nobody may be asked anything for it.
    """

    history: History
    provider: Provider
    toolset: Toolset
    config: ChatConfig
    inputs: PromptInputs
    memory: ChatMemory
    load_helper: Callable[[str, Emit], Awaitable[Provider | None]]
    is_dry_run: bool = False

    @property
    def budget(self) -> Budget:
        """How the window is shared out. It shrinks when a server turns out to have a smaller one."""
        return Budget(self.provider.window, self.config.settings.compaction, self.provider.preset.sampling.max_tokens)

    async def for_helper(self, wanted: str | None, emit: Emit) -> "RequestBuilder":
        """The builder for a model that summarises or judges. It is this one if no other model is named."""
        provider = await self.load_helper(wanted, emit) if wanted else None
        return replace(self, provider=provider) if provider else self

    def can_use(self, tool: str) -> bool:
        return any(each.spec.name == tool for each in self.toolset.usable(self.provider))

    def unrecorded_switch(self) -> list[Switch]:
        """The entry for a change of model, if the chat has begun on another one."""
        has_switched = self.history.has_begun and self.history.info.model != encodable(self.provider.id)
        return [Switch(self.provider.name)] if has_switched else []

    def additions_for(self, text: str, *planned: Body) -> list[Body]:
        """The entries that sending `text` would add, now or after what is `planned`."""
        switch, provider = self.unrecorded_switch(), self.provider
        entries = self.history.entries.plus(*planned, *switch)
        tools = tuple(tool.spec for tool in self.toolset.offered(provider, entries))
        setup, prompt = entries_for_prompt(
            entries, text, self.toolset.system_prompt_parts(provider, self.inputs.overview), self.inputs.today(), tools
        )
        prompt = replace(prompt, notes=(*prompt.notes, *self.inputs.notes))
        prompt = CONTINUE_REPLY if text == CONTINUE and self._can_write_on() else prompt
        return [*switch, *self.config.unrecorded(entries), *setup, prompt]

    def _can_write_on(self) -> bool:
        """Whether a cut-off reply can be continued from its last word.

        Asked for the rest, a small model starts again. After reasoning, the text would be taken for more of it.
        """
        reply = last.body if (last := last_message(self.history.entries)) else None
        if not (isinstance(reply, Reply) and self.provider.is_local and reply.origin == self.provider.origin):
            return False
        return reply.outcome != "completed" and bool(reply.text.strip()) and not (reply.reasoning or reply.calls)

    def conversation(self, additions: Sequence[Body] = (), *, end: int | None = None) -> Conversation:
        """What the model would be sent, with `additions` appended to the history, or to its first `end` entries."""
        entries = (self.history.entries if end is None else Branch(self.history.entries[:end])).plus(*additions)
        if not latest(Setup, entries):  # An imported chat has none until its next message.
            entries = entries.plus(*self.due_setup(*additions))
        image_filter = ImageFilter(
            self.provider.capabilities.images, self.config.settings.vision.max_images, self.history.images.get
        )
        return conversation_of(entries, self.provider.origin, image_filter)

    def after(self, compaction: Compaction) -> Conversation:
        return self.conversation([*self.due_setup(compaction), compaction])

    def due_setup(self, *planned: Body) -> list[Body]:
        """A new system prompt and list of tools, if those have changed."""
        return [body for body in self.additions_for("", *planned) if isinstance(body, Setup)]

    async def count(self, conversation: Conversation) -> int:
        """The tokens of a conversation's request. It also loads the pictures that the request needs."""
        await self.fetch_pictures(conversation)
        return await self.provider.count(conversation.request())

    async def room_left(self, whole: Conversation) -> int:
        """The tokens by which the newest message could grow, if all that can be summarised were. It may be negative."""
        *earlier, newest = whole.said
        pins = pinned(self.history.entries)
        staying = whole.bare.with_only([*(said for said in earlier if said.entry in pins), newest])
        summary = self.budget.summary_with_frame if whole.summary or earlier else 0
        return self.budget.largest_request - summary - await self.count(staying)

    async def fetch_pictures(self, conversation: Conversation) -> None:
        if shown := [
            image for image, fate in conversation.image_filter.plan(conversation.messages()) if fate == "shown"
        ]:
            await self.history.images.fetch(shown)
