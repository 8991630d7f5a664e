"""What each attachment costs in tokens, and whether the draft fits the window."""

from collections.abc import Sequence
from contextlib import suppress
from datetime import date
from typing import NamedTuple

from tuffy_tui.app.chat import Chat
from tuffy_tui.config.sections import CompactionSettings
from tuffy_tui.context.budget import MOST_CHARACTERS_PER_TOKEN, Budget
from tuffy_tui.context.images import ImageFilter, text_and_images
from tuffy_tui.core.attachments import Attachment, joined
from tuffy_tui.core.errors import TuffyError
from tuffy_tui.core.messages import Message, Request
from tuffy_tui.core.status import ContextUse
from tuffy_tui.providers.base import Provider
from tuffy_tui.text.formatting import short_count

_CHARACTERS_PER_TOKEN, _TOKENS_FOR_A_PICTURE = 4, 1000


class Cost(NamedTuple):
    tokens: int
    is_exact: bool = False

    def __str__(self) -> str:
        return f"{'' if self.is_exact else '~'}{short_count(self.tokens)} tokens"


class AttachmentCosts:
    """The token count of each attachment. It is an estimate until the model has counted."""

    def __init__(self) -> None:
        self._provider: Provider | None = None
        self._known: dict[Attachment, Cost] = {}

    def of(self, attachment: Attachment) -> Cost:
        guess = len(attachment.text) // _CHARACTERS_PER_TOKEN + 1
        return self._known.get(attachment) or Cost(_TOKENS_FOR_A_PICTURE if attachment.kind == "image" else guess)

    def uncounted(self, attachments: Sequence[Attachment], provider: Provider | None) -> list[Attachment]:
        """The attachments that `provider` can count now and has not. The counts of all others are dropped."""
        known = self._known if provider is self._provider else {}
        self._provider, self._known = provider, {each: known[each] for each in attachments if each in known}
        can_count = provider and (provider.is_ready or not provider.is_local)
        return [each for each in attachments if can_count and each not in self._known]

    async def count(self, attachment: Attachment, chat: Chat) -> None:
        if not (provider := chat.provider):
            return
        image_cache = chat.services.images

        async def size(message: Message) -> int:
            image_filter = ImageFilter(provider.capabilities.images, look_up=image_cache.get)
            return await provider.count(Request(image_filter.applied([message]), date.today().isoformat()))

        (block, images), cost = text_and_images(joined([attachment], "")), self.of(attachment)
        await image_cache.fetch(images)
        start = block[: MOST_CHARACTERS_PER_TOKEN * provider.window] or block  # More than that cannot fit anyway.
        with suppress(TuffyError):
            tokens = await size(Message("user", start, images=images)) - await size(Message("user"))
            cost = Cost(tokens * len(block) // len(start), provider.is_local and start == block)
        if provider is self._provider:
            self._known[attachment] = cost


def overflow_warning(context: ContextUse) -> str:
    """A warning if the draft cannot fit beside the system prompt and the tools, which compaction cannot shrink."""
    room = max(0, Budget(context.window, CompactionSettings()).largest_request - context.system - context.tools)
    if not context.window or context.draft <= room:
        return ""
    return f"Will not fit: {Cost(context.draft, context.exact)}, with room for {short_count(room)}."
