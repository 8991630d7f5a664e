"""The steps that prepare a draft before it is sent: its prefill, its recall, and a compaction that it needs."""

import time
from collections.abc import Callable
from contextlib import aclosing, suppress
from dataclasses import replace

from tuffy_tui.agent.compaction import early_summary
from tuffy_tui.agent.compaction.compactor import Compactor
from tuffy_tui.agent.compaction.early_summary import SummaryNeededError
from tuffy_tui.agent.compaction.policy import CompactionPolicy
from tuffy_tui.agent.documents.step import attach_passages
from tuffy_tui.agent.memory import recall
from tuffy_tui.agent.memory.lasting_facts import attach_lasting_facts
from tuffy_tui.agent.model.request_builder import RequestBuilder
from tuffy_tui.agent.prefetch.dry_run import as_if_sent
from tuffy_tui.context.state import in_force, latest
from tuffy_tui.core.entries import Reply
from tuffy_tui.core.messages import Request
from tuffy_tui.providers.base import KeepsCache

_NO_CHAT_YET = "system-prompts"  # A folder of snapshots, like a chat's.
_FEWEST_TOKENS_SHOWN, _SECONDS_UNSHOWN = 100, 1
_PREPARING = "Preparing a summary"


def _ignore(_: object) -> None:
    """Nothing of a dry run is shown."""


class Prefiller:
    """Prepares the KV cache for a draft.

    Each step can be cancelled or preempted, and keeps what it has done. `show` gets a few words of status.
    """

    def __init__(self, chat: RequestBuilder, model: KeepsCache, show: Callable[[str], None]) -> None:
        self.is_summarising = False
        self._chat = chat
        self.model = model
        self._show = show
        self.draft = ""
        self._expected = chat
        self._compacted: RequestBuilder | None = None
        self._prepared: Request | None = None

    async def read_draft(self, draft: str) -> None:
        """Prefill the chat and the draft. If the draft makes a compaction due, it is the compacted chat."""
        self.draft, self._expected = draft, await as_if_sent(self._chat, draft)
        history = self._chat.history
        if history.tokens.is_on and not draft and (latest(Reply, history.entries) or Reply()).reasoning:
            return  # Many templates drop earlier reasoning, and a branch from one of its tokens needs it in the cache.
        try:
            await CompactionPolicy(self._expected, _ignore).make_room()
        except SummaryNeededError as needed:
            if not (needed.is_begun or await self._begin_summary()):
                await self._read(await as_if_sent(self._chat, ""))  # That much the summariser will need.
                return
            await self._write_summary(is_due=True)
            await self.read_draft(draft)
        else:
            if draft:  # With none, it may be saved as the snapshot that all chats share, which forgetting leaves alone.
                await attach_lasting_facts(self._expected, _ignore)
            await self._read(self._expected)

    async def read_to_the_end(self) -> None:
        """Also prefill the passages, what is recalled and the reply's opening. The next word typed undoes that."""
        if self.draft:
            if await attach_passages(self._expected, _ignore):
                try:
                    await CompactionPolicy(self._expected, _ignore).make_room()
                except SummaryNeededError:
                    return
            await recall.attach_what_matches(self._expected, _ignore)
            await self._read(self._expected, is_whole=True)

    async def save(self) -> bool:
        if not self._chat.history.has_begun and not self.draft:
            await self._read(self._expected, session=_NO_CHAT_YET, is_idle=True)
        return await self.model.save(is_idle=True)

    async def prepare_summary(self) -> None:
        """Write an early summary, if the threshold is near and the draft has not crossed it."""
        expected, budget = self._expected, self._chat.budget
        self._compacted = None
        await recall.warm_up(expected)
        through = in_force(self._chat.history.entries).through
        if budget.prepares_at is None or in_force(expected.history.entries).through != through:
            return
        whole = expected.conversation()  # Passages are cleared, and need no summary.
        passages = budget.passages(is_local=True) if any(said.passages for said in whole.said) else 0
        if await expected.count(whole) - passages < budget.prepares_at:
            return
        later = await as_if_sent(self._chat, "")
        compactor = Compactor(later, "", _ignore, within_turn=True)
        try:
            await compactor.summarise(least_gain=budget.worthwhile)
        except SummaryNeededError as needed:
            if needed.is_begun or await self._begin_summary():
                await self._write_summary(is_due=False)
                with suppress(SummaryNeededError):
                    await compactor.summarise(least_gain=budget.worthwhile)
        self._compacted = later if in_force(later.history.entries).through != through else None

    async def read_compacted(self) -> None:
        """Prefill and save the chat as it will be once compacted. The chat's own cache has to be on disk."""
        if (later := self._compacted) and later.conversation().request() != self._prepared:
            await self._read(later, is_idle=True, doing=_PREPARING)
            await self.model.save(is_idle=True)
            self._prepared = later.conversation().request()
            await self._read(self._expected, is_whole=bool(self.draft))
            await recall.warm_up(later)

    async def _begin_summary(self) -> bool:
        """Start an early summary. False if there is nothing new to summarise, or if a helper model does that."""
        cache = self._chat.history.early_summary
        early = None if self._chat.config.settings.compaction.summariser else await early_summary.begin(self._expected)
        old = cache.summary
        if not early or (old and (early.through, early.old_summary) == (old.through, old.old_summary)):
            return False
        cache.summary = early
        return True

    async def _write_summary(self, *, is_due: bool) -> None:
        early = self._chat.history.early_summary.summary
        assert early
        self._show(_PREPARING)
        self.is_summarising = not is_due
        try:
            await early_summary.write(early, self._expected, _ignore, is_background=True, is_aside=not is_due)
        finally:
            self.is_summarising = False
        await self._chat.history.early_summary.save(self._chat.history.info.id)

    async def _read(
        self,
        builder: RequestBuilder,
        *,
        session: str = "",
        is_idle: bool = False,
        is_whole: bool = False,
        doing: str = "Reading ahead",
    ) -> None:
        history = self._chat.history  # Until it has begun, nothing could delete a snapshot of its draft.
        request = replace(builder.conversation().request(), session=history.info.id if history.has_begun else session)
        started = 0.0
        async with aclosing(self.model.read_ahead(request, is_idle=is_idle, is_whole=is_whole)) as readings:
            async for read, total, cached in readings:
                started = started or time.monotonic()
                is_long = total - cached >= _FEWEST_TOKENS_SHOWN or time.monotonic() - started > _SECONDS_UNSHOWN
                if is_long and read < total:
                    self._show(f"{doing} · {10 * (read - cached) // (total - cached) * 10}%")
        self._show("")
