"""`Agent`: one chat with a model, saved as it goes."""

import asyncio
from collections.abc import AsyncGenerator, Awaitable, Callable, Coroutine
from contextlib import nullcontext, suppress
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Self

from tuffy_tui.agent.config import ChatConfig
from tuffy_tui.agent.documents.worker import DocumentWorker
from tuffy_tui.agent.history.history import History
from tuffy_tui.agent.idle import IdleScheduler, Priority
from tuffy_tui.agent.interaction import Interaction
from tuffy_tui.agent.memory.chat_memory import ChatMemory
from tuffy_tui.agent.memory.worker import MemoryWorker
from tuffy_tui.agent.model.consent import require_consent
from tuffy_tui.agent.model.request_builder import PromptInputs, RequestBuilder
from tuffy_tui.agent.model.slot import ModelSlot
from tuffy_tui.agent.prefetch.draft_watcher import DraftWatcher
from tuffy_tui.agent.toolset import Toolset
from tuffy_tui.agent.turn.permissions import Permissions
from tuffy_tui.core.attachments import split
from tuffy_tui.core.entries import Compaction, Reply
from tuffy_tui.core.errors import TuffyError, UsageError
from tuffy_tui.core.events import Compacted, Emit, Event, Notice
from tuffy_tui.core.messages import AnswerForm
from tuffy_tui.core.status import ContextUse, Status
from tuffy_tui.providers.base import Provider
from tuffy_tui.text.formatting import encodable, one_line

if TYPE_CHECKING:
    from tuffy_tui.agent.memory.indexer import MemoryIndexer
    from tuffy_tui.agent.model.recorder import ReplyRecorder
    from tuffy_tui.agent.turn.task import Task

_ENTRIES_FOR_SPEED = 200


class Agent:
    """Runs a chat's turns, model switches and compactions, one at a time and in the order they are asked for."""

    def __init__(
        self,
        history: History,
        model: ModelSlot,
        toolset: Toolset,
        config: ChatConfig,
        memory: ChatMemory,
        interaction: Interaction,
        on_learned: Emit = lambda _: None,
    ) -> None:
        self.history = history
        self.model = model
        self.toolset = toolset
        self.config = config
        self.memory = memory
        self.permissions = Permissions(config, history.store, interaction.approve)
        self.prompt_inputs = PromptInputs()
        self.idle = IdleScheduler(config.paths)
        self._interaction = interaction
        self._closing: asyncio.Task[None] | None = None
        self._one_at_a_time = asyncio.Lock()
        self._work: asyncio.Task[Any] | None = None
        self._task: Task | None = None
        self._pending_notices: list[Event] = []
        self._draft = self._anticipated = ""
        self._context = ContextUse()
        self._memory_bytes: int | None = None
        self._measuring = asyncio.Lock()
        self._draft_watcher = DraftWatcher(config, model, self.idle, self.builder_for)
        self._memory_worker = MemoryWorker(memory, self.idle, self.builder_for, on_learned)
        self.document_worker = DocumentWorker(toolset.documents, self.idle)
        self._indexer: MemoryIndexer | None = None

    def builder_for(self, provider: Provider) -> RequestBuilder:
        """What builds this chat's requests for `provider`."""
        return RequestBuilder(
            self.history, provider, self.toolset, self.config, self.prompt_inputs, self.memory, self._load_helper
        )

    @property
    def id(self) -> str:
        """The id that `resume` takes, once a message has been sent.

        It changes if another window makes the chat branch.
        """
        return self.history.info.id

    def send(self, text: str, *, goal: str = "") -> AsyncGenerator[Event, None]:
        """Run a turn. Its last event is always a `Result`, which also reports a failure or a cancel.

        With a `goal`, turns follow until it is judged met. Closing the iterator early is a cancel.
        """
        return self._run_task(encodable(text), encodable(goal.strip()))

    def retry(self) -> AsyncGenerator[Event, None]:
        """Like `send`, for the last message again. The model does not see the reply that it had, which stays saved."""
        return self._run_task(None, "")

    def anticipate(self, draft: str = "", on_change: Callable[[], None] | None = None) -> None:
        """Say what has been typed so far, so that a local model can get ready for it in the background.

        It returns at once. `on_change` is called whenever `status().background` changes.
        """
        self.idle.on_change = on_change or self.idle.on_change
        if self._closing or self._one_at_a_time.locked():
            return
        before, self._anticipated = self._anticipated, draft
        if draft and not before:
            self.prompt_inputs.hold_date()
        self._draft_watcher.follow(encodable(draft))
        self._memory_worker.follow(has_typed=draft != before)
        self.document_worker.follow(draft, restarts=draft != before)

    def stop_anticipating(self) -> None:
        self.idle.cancel(Priority.PREFILL, Priority.MEMORY, Priority.DOCUMENTS)

    async def unload_model(self) -> None:
        """Free a local model's memory. It loads again when it is needed, and its cache comes back from disk."""

        async def run() -> None:
            await self.model.save()
            await self.model.rest()

        await self.perform(run)

    def steer(self, text: str) -> bool:
        """Put a message to the model at the running turn's next step. False if no turn is running.

        If the turn ends first, the message is in its result's `unsent`.
        """
        attachments = split(text)[0]  # Only a new turn can index what is too long.
        is_long = any(each.kind == "documents" or len(each.text) > self._context.window for each in attachments)
        if self._task and text.strip() and not is_long:
            self._task.steers.append(encodable(text))
            return True
        return False

    def answer_now(self) -> bool:
        """End the model's reasoning, so that it goes on to its answer. False if it is not reasoning."""
        model_call = self._task.turn.model_call if self._task and self._task.turn else None
        return bool(model_call and model_call.answer_now())

    async def _run_task(
        self, text: str | None, goal: str, form: AnswerForm | None = None
    ) -> AsyncGenerator[Event, None]:
        from tuffy_tui.agent.turn.task import Task  # Not needed for the first frame.

        events: asyncio.Queue[Event | None] = asyncio.Queue()
        emit = self._filtered(events.put_nowait)
        task = Task(self.history, self.config, self.permissions, self._interaction, emit, form or AnswerForm())
        while self._pending_notices:
            emit(self._pending_notices.pop(0))

        async def run() -> None:
            self._task, self._draft = task, ""
            await asyncio.to_thread(self.toolset.documents.registry.refresh)  # Another window may have added one.
            await task.run(self._load_builder, text, goal, self._remeasure)

        async def conclude(error: BaseException | None) -> None:
            result = await task.conclude(error)
            self._task = None
            self.model.observe(result)
            self.index_for_memory(task.first_entry)
            await self._remeasure()
            emit(result)

        performance = asyncio.create_task(self._perform(run, conclude))
        performance.add_done_callback(lambda _: events.put_nowait(None))
        try:
            while event := await events.get():
                yield event
        finally:
            performance.cancel()
            await asyncio.wait([performance])
        if not performance.cancelled():
            performance.result()

    async def switch_model(self, model: str, on_event: Emit | None = None) -> bool:
        """Load another model and keep the history. On a `TuffyError`, or a cancel (False), the old one stays."""
        return await self.load_model(model, on_event, is_a_switch=True)

    async def load_model(self, model: str, on_event: Emit | None = None, *, is_a_switch: bool = False) -> bool:
        """Load a model. Unless it `is_a_switch`, a change of model is recorded only with the next message."""
        emit = self._filtered(on_event)

        async def vet(provider: Provider) -> None:
            await require_consent(self.history, provider, self._interaction, emit)

        async def run() -> None:
            provider = await self.model.switch(model, emit, vet)
            switch = self.builder_for(provider).unrecorded_switch()
            if is_a_switch or not switch:
                self.history.use_model(provider.id)
                await self.history.add(*switch, emit=emit)

        return await self.perform(run)

    async def check_model(self, model: str, on_event: Emit | None = None) -> None:
        """Try a model on a few requests, which are no part of the chat, and tell what works."""
        from tuffy_tui.agent.model.check import report_check

        await self.perform(lambda: report_check(self.model, model, self._filtered(on_event)))

    async def perform(self, work: Callable[[], Coroutine[Any, Any, None]]) -> bool:
        """Do work between turns, so that `cancel` stops it. False if it was cancelled."""

        async def conclude(error: BaseException | None) -> None:
            await self._remeasure()
            if isinstance(error, Exception):
                raise error

        return await self._perform(work, conclude)

    async def compact(self, on_event: Emit | None = None, *, focus: str = "") -> Compacted | None:
        """Summarise the older turns now, with an eye to `focus`. `None` if that was cancelled or would gain nothing."""
        from tuffy_tui.agent.compaction.compactor import Compactor
        from tuffy_tui.agent.memory.recall import fetch_model_if_needed

        emit, compacted = self._filtered(on_event), None

        async def run() -> None:
            nonlocal compacted
            builder = await self._load_builder(emit)
            await require_consent(self.history, builder.provider, self._interaction, emit)
            compactor = Compactor(builder, "you asked", emit, within_turn=False)
            last = self.history.entries[-1].body if self.history.entries else None
            if focus or not (isinstance(last, Compaction) and last.tier == "summarise"):
                compacted = await compactor.summarise(focus=one_line(encodable(focus), 300))
            if not compactor.has_asked:
                emit(Notice("There is nothing new to summarise."))
            self.index_for_memory(None)
            await fetch_model_if_needed(builder, emit)

        await self.perform(run)
        return compacted

    async def score(self, entry: str, emit: Emit) -> bool:
        """Get the token probabilities of a local reply. False if that was cancelled."""
        from tuffy_tui.agent.model.scoring import score

        async def run() -> None:
            await score(await self._load_builder(emit), entry, emit)

        return await self.perform(run)

    @property
    def is_working(self) -> bool:
        return self._work is not None

    @property
    def recorder(self) -> "ReplyRecorder | None":
        """The reply that is being written, if there is one."""
        return self._task.turn.recorder if self._task and self._task.turn else None

    def cancel(self) -> None:
        """Stop the running turn, switch or compaction, if there is one. The prompt and any partial reply are kept."""
        if self._work and not self._work.cancelling():
            self._work.cancel()

    def skip_download(self) -> bool:
        """Let the running work go on without the recall model. False if it is not downloading that."""
        return bool(self._work and self.memory.embedder.skip_download(self._work))

    async def measure(self, draft: str = "") -> Status:
        """The status, with `draft` counted into the context as if it were sent now."""
        self._draft = encodable(draft)
        await self._remeasure()
        return self.status()

    def status(self) -> Status:
        slot, context = self.model, self._context
        recent = reversed(self.history.entries[-_ENTRIES_FOR_SPEED:])
        replies = (entry.body for entry in recent if isinstance(entry.body, Reply))
        name = slot.provider.name if slot.provider else ""
        timed = next((reply for reply in replies if reply.first_token_seconds is not None), None)
        latest = timed if timed and timed.model == name else None
        live = self.recorder
        if live and live.usage.input_tokens:
            held = live.usage.input_tokens + live.usage.output_tokens
            context = replace(context, chat=max(0, held - context.system - context.tools - context.summary))
        last = live if live and live.tokens_per_second else latest
        knows_reuse = last and last.usage.input_tokens and (context.exact or last.usage.cached_tokens)
        cap = slot.provider.preset.limits.max_cost if slot.provider else None
        return Status(
            **vars(replace(self.history.totals, max_cost=cap)),
            model=name,
            context=context,
            health=slot.health,
            tokens_per_second=last.tokens_per_second if last else None,
            first_token_seconds=last.first_token_seconds if last else None,
            cache_reuse=last.usage.cached_tokens / last.usage.input_tokens if last and knows_reuse else None,
            memory_bytes=None if slot.is_resting else self._memory_bytes,
            background=self.idle.activity or self.document_worker.activity,
        )

    async def close(self) -> None:
        """Stop any work, and save what there is. An `AgentSession` also unloads its model."""
        self._closing = self._closing or asyncio.create_task(self._close())
        self.cancel()
        await asyncio.shield(self._closing)  # A caller that is cancelled must not leave the chat half saved.

    async def _close(self) -> None:
        async with self._one_at_a_time:
            await self.idle.stop(*Priority)
            await self.model.stop_waking()
            await self.history.early_summary.save(self.id)
            await self.history.close()
            with suppress(TuffyError):
                await self.toolset.documents.drop_unsent_copies()
            if self._indexer:
                self._indexer.end()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def _perform(
        self, run: Callable[[], Coroutine[Any, Any, None]], conclude: Callable[[BaseException | None], Awaitable[None]]
    ) -> bool:
        """Do `run` once earlier work is over, and then always `conclude`. False if `run` was cancelled."""
        async with self._one_at_a_time:
            if self._closing:
                raise UsageError("This session is closed.", "Open another.")
            self.stop_anticipating()
            provider = self.model.provider

            async def take_over() -> None:
                with self.model.lock.in_demand() if provider and provider.is_local else nullcontext():
                    await self._draft_watcher.stop()
                    await self.history.drop_forgotten()
                    await run()

            work = self._work = asyncio.create_task(take_over())

            async def follow() -> None:
                await asyncio.wait([work])
                await conclude(asyncio.CancelledError() if work.cancelled() else work.exception())

            conclusion = asyncio.create_task(follow())
            try:
                await asyncio.shield(conclusion)
            except asyncio.CancelledError:
                self.cancel()
                await asyncio.wait([conclusion])
                raise
            finally:
                self._work = None
        return not work.cancelled()

    async def _remeasure(self) -> None:
        from tuffy_tui.agent.model.measuring import measure  # Not needed for the first frame.

        async with self._measuring:
            provider = self.model.provider
            if provider and (provider.is_ready or not provider.is_local):
                # A model that cannot count cannot answer either, and the next turn says why.
                with suppress(TuffyError):
                    self._context = await measure(self.builder_for(provider), self._draft)
            self._memory_bytes = await asyncio.to_thread(provider.memory_bytes) if provider else None

    async def _load_builder(self, emit: Emit) -> RequestBuilder:
        return self.builder_for(await self.model.ready(emit))

    async def _load_helper(self, wanted: str, emit: Emit) -> Provider | None:
        if provider := await self.model.helper(wanted, emit):
            await require_consent(self.history, provider, self._interaction, emit)
        return provider

    def index_for_memory(self, since: int | None) -> None:
        """Pass on to memory a compaction, or the messages from the position `since` on."""
        from tuffy_tui.agent.memory.indexer import MemoryIndexer

        self._indexer = self._indexer or MemoryIndexer(self.memory)
        self._indexer.note(since)

    def _filtered(self, listener: Emit | None) -> Emit:
        """What gets the events that are meant for `listener`."""
        return listener or (lambda _: None)
