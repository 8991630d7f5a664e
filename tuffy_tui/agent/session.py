"""`AgentSession`: a chat with a model, saved as it goes."""

import asyncio
import os
from collections.abc import AsyncGenerator, Awaitable, Callable, Coroutine
from contextlib import nullcontext, suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from tuffy_tui.agent.consent import require_consent
from tuffy_tui.agent.exchange import Exchange
from tuffy_tui.agent.journal import Journal
from tuffy_tui.agent.lookahead import Lookahead
from tuffy_tui.agent.opening import open_unattended
from tuffy_tui.agent.pastime import Pastime
from tuffy_tui.agent.permissions import Permissions
from tuffy_tui.agent.runtime import Runtime
from tuffy_tui.config.launch import LaunchOptions
from tuffy_tui.config.sections import Mode
from tuffy_tui.config.settings import LIMIT_RULES, PRESET_RULES, SAMPLING_RULES, TOP_RULES
from tuffy_tui.core.approval import Approve
from tuffy_tui.core.entries import Compaction, Reply
from tuffy_tui.core.errors import NoModelError, TuffyError, UsageError
from tuffy_tui.core.events import Compacted, Emit, Event, Notice, TranscriptEvent
from tuffy_tui.core.messages import Sampling
from tuffy_tui.core.status import ContextUse, Status
from tuffy_tui.providers.base import Provider
from tuffy_tui.text.formatting import encodable, one_line

if TYPE_CHECKING:
    from tuffy_tui.agent.jotting import Jotter
    from tuffy_tui.agent.task import Task

_ENTRIES_FOR_SPEED = 200


class AgentSession:
    """A chat with a model. Make one with `open`, and close it.

        async with await AgentSession.open() as session:
            async for event in session.send("Hello"):
                if isinstance(event, TextDelta):
                    print(event.text, end="")

    Turns, switches and compactions run one at a time, in the order they are asked for.
    """

    def __init__(
        self,
        runtime: Runtime,
        journal: Journal,
        permissions: Permissions | None = None,
        *,
        for_transcript: bool = False,
        on_learned: Emit = lambda _: None,
    ) -> None:
        """Private to Tuffy. Programs use `open`."""
        self._runtime = runtime
        self._journal = journal
        self._for_transcript = for_transcript
        self._owns_runtime = False
        self._closing: asyncio.Task[None] | None = None
        self._one_at_a_time = asyncio.Lock()
        self._work: asyncio.Task[Any] | None = None
        self._permissions = permissions or Permissions(runtime, None)
        self._task: Task | None = None
        self._untold: list[Event] = []
        self._draft = ""
        self._context = ContextUse()
        self._memory: int | None = None
        self._measuring = asyncio.Lock()
        self._lookahead = Lookahead(runtime, journal, self._note_background)
        self._pastime = Pastime(runtime, journal, lambda: bool(self._lookahead.activity), on_learned)
        self._jotter: Jotter | None = None
        self._on_background: Callable[[], None] = lambda: None

    @classmethod
    async def open(
        cls,
        model: str | None = None,
        *,
        resume: str | None = None,
        folder: str | os.PathLike[str] | None = None,
        context: int | None = None,
        temperature: float | None = None,
        max_tokens: int | None = None,
        max_cost: float | None = None,
        allow_remote: bool = False,
        tools: bool = True,
        permissions: Mode | None = None,
        approve: Approve | None = None,
        max_turns: int | None = None,
        profile: str | None = None,
        trust: bool = False,
    ) -> Self:
        """Load a model and start a chat, or go on with the saved one whose id is `resume`.

        `model` is what `--model` takes. Raises `TuffyError` if the settings, the session or the model cannot be used.
        """
        given = {"context": context, "temperature": temperature, "max_tokens": max_tokens, "max_cost": max_cost}
        for name, value in (given | {"max_turns": max_turns, "permissions": permissions}).items():
            rule = (PRESET_RULES | SAMPLING_RULES | LIMIT_RULES | TOP_RULES)[name]
            if value is not None and not rule.accepts(value):
                raise UsageError(f"{name} cannot be {value!r}.", f"It must be {rule.wanted}.")
        launch = LaunchOptions(
            Path(folder or ".").absolute(),
            model=model,
            resume=resume,
            context=context,
            sampling=Sampling(temperature, max_tokens=max_tokens),
            max_cost=max_cost,
            allow_remote=allow_remote,
            no_tools=not tools,
            permissions=permissions,
            max_turns=max_turns,
            profile=profile,
            trust=trust,
        )
        runtime, told = Runtime(launch), list[Event]()
        try:
            journal, model = await open_unattended(runtime, told.append)
            if not model:
                raise NoModelError("There is no model yet.", "Get one with: tuffy models pull")
            session = cls(runtime, journal, Permissions(runtime, approve))
            await session.switch_model(model)
        except BaseException:
            await runtime.close()
            raise
        session._untold = told
        session._owns_runtime = True
        return session

    @property
    def id(self) -> str:
        """What `resume` takes, once a message has been sent. It changes if another window makes the chat branch."""
        return self._journal.info.id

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
        self._on_background = on_change or self._on_background
        if not self._closing and not self._one_at_a_time.locked():
            self._lookahead.follow(encodable(draft))
            self._pastime.follow(draft)

    def stop_anticipating(self) -> None:
        self._lookahead.cancel()
        self._pastime.cancel()

    async def unload_model(self) -> None:
        """Free a local model's memory. It loads again when it is needed, and its cache comes back from disk."""

        async def run() -> None:
            await self._runtime.slot.save()
            await self._runtime.slot.rest()

        await self._perform(run, self._raise_or_remeasure)

    def steer(self, text: str) -> bool:
        """Put a message to the model at the running turn's next step. False if no turn is running.

        If the turn ends first, the message is in its result's `unsent`.
        """
        if self._task and text.strip():
            self._task.steers.append(encodable(text))
            return True
        return False

    def answer_now(self) -> bool:
        """End the model's reasoning, so that it goes on to its answer. False if it is not reasoning."""
        asking = self._task.turn.asking if self._task and self._task.turn else None
        return bool(asking and asking.answer_now())

    async def _run_task(self, text: str | None, goal: str) -> AsyncGenerator[Event, None]:
        from tuffy_tui.agent.task import Task  # Not needed for the first frame.

        events: asyncio.Queue[Event | None] = asyncio.Queue()
        emit = self._filtered(events.put_nowait)
        task = Task(self._runtime, self._journal, self._permissions, emit)
        while self._untold:
            emit(self._untold.pop(0))

        async def run() -> None:
            self._task, self._draft = task, ""
            await task.run(text, goal, self._remeasure)

        async def conclude(error: BaseException | None) -> None:
            result = await task.conclude(error)
            self._task = None
            self._runtime.slot.observe(result)
            self._jot(task.first_entry)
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
        emit = self._filtered(on_event)

        async def vet(provider: Provider) -> None:
            await require_consent(self._journal, provider, self._runtime.confirm, emit)

        async def run() -> None:
            provider = await self._runtime.slot.switch(model, emit, vet)
            switch = Exchange(self._runtime, self._journal, provider).unrecorded_switch()
            if is_a_switch or not switch:
                self._journal.use_model(provider.id)
                await self._journal.add(*switch, emit=emit)

        return await self._perform(run, self._raise_or_remeasure)

    async def check_model(self, model: str, on_event: Emit | None = None) -> None:
        """Private to Tuffy. Try a model on a few requests, which are no part of the chat, and tell what works."""
        from tuffy_tui.agent.model_check import report_check

        await self._perform(
            lambda: report_check(self._runtime, model, self._filtered(on_event)), self._raise_or_remeasure
        )

    async def compact(self, on_event: Emit | None = None, *, focus: str = "") -> Compacted | None:
        """Summarise the older turns now, with an eye to `focus`. `None` if that was cancelled or would gain nothing."""
        from tuffy_tui.agent.compactor import Compactor

        emit, compacted = self._filtered(on_event), None

        async def run() -> None:
            nonlocal compacted
            exchange = Exchange(self._runtime, self._journal, await self._runtime.slot.ready(emit))
            await require_consent(self._journal, exchange.provider, self._runtime.confirm, emit)
            compactor = Compactor(exchange, "you asked", emit, within_turn=False)
            last = self._journal.entries[-1].body if self._journal.entries else None
            if focus or not (isinstance(last, Compaction) and last.tier == "summarise"):
                compacted = await compactor.summarise(focus=one_line(encodable(focus), 300))
            if not compactor.has_asked:
                emit(Notice("There is nothing new to summarise."))
            self._jot(None)

        await self._perform(run, self._raise_or_remeasure)
        return compacted

    def cancel(self) -> None:
        """Stop the running turn, switch or compaction, if there is one. The prompt and any partial reply are kept."""
        if self._work and not self._work.cancelling():
            self._work.cancel()

    async def measure(self, draft: str = "") -> Status:
        """The status, with `draft` counted into the context as if it were sent now."""
        self._draft = encodable(draft)
        await self._remeasure()
        return self.status()

    def status(self) -> Status:
        slot, context = self._runtime.slot, self._context
        recent = reversed(self._journal.entries[-_ENTRIES_FOR_SPEED:])
        replies = (entry.body for entry in recent if isinstance(entry.body, Reply))
        name = slot.provider.name if slot.provider else ""
        timed = next((reply for reply in replies if reply.first_token_seconds is not None), None)
        latest = timed if timed and timed.model == name else None
        live = self._task.turn.recorder if self._task and self._task.turn else None
        if live and live.usage.input_tokens:
            held = live.usage.input_tokens + live.usage.output_tokens
            context = replace(context, chat=max(0, held - context.system - context.tools - context.summary))
        last = live if live and live.tokens_per_second else latest
        knows_reuse = last and last.usage.input_tokens and (context.exact or last.usage.cached_tokens)
        cap = slot.provider.preset.limits.max_cost if slot.provider else None
        return Status(
            **vars(replace(self._journal.totals, max_cost=cap)),
            model=name,
            context=context,
            health=slot.health,
            tokens_per_second=last.tokens_per_second if last else None,
            first_token_seconds=last.first_token_seconds if last else None,
            cache_reuse=last.usage.cached_tokens / last.usage.input_tokens if last and knows_reuse else None,
            memory_bytes=None if slot.is_resting else self._memory,
            background=self._lookahead.activity,
        )

    async def close(self) -> None:
        """Stop any work, save what there is and unload the model."""
        self._closing = self._closing or asyncio.create_task(self._close())
        self.cancel()
        await asyncio.shield(self._closing)  # A caller that is cancelled must not leave the chat half saved.

    async def _close(self) -> None:
        async with self._one_at_a_time:
            await self._lookahead.close()
            await self._pastime.close()
            await self._journal.close()
            if self._jotter:
                self._jotter.end()
            if self._owns_runtime:
                await self._runtime.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def _perform(
        self, run: Callable[[], Coroutine[Any, Any, None]], conclude: Callable[[BaseException | None], Awaitable[None]]
    ) -> bool:
        """`run` is what a cancel stops, and `conclude` always follows it. False if it was cancelled."""
        async with self._one_at_a_time:
            if self._closing:
                raise UsageError("This session is closed.", "Open another.")
            self.stop_anticipating()
            provider = self._runtime.slot.provider

            async def take_over() -> None:
                with self._runtime.lock.in_demand() if provider and provider.is_local else nullcontext():
                    await self._lookahead.stop()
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

    async def _raise_or_remeasure(self, error: BaseException | None) -> None:
        await self._remeasure()
        if isinstance(error, Exception):
            raise error

    async def _remeasure(self) -> None:
        async with self._measuring:
            provider = self._runtime.slot.provider
            if provider and (provider.is_ready or not provider.is_local):
                # A model that cannot count cannot answer either, and the next turn says why.
                with suppress(TuffyError):
                    self._context = await Exchange(self._runtime, self._journal, provider).measure(self._draft)
            self._memory = await asyncio.to_thread(provider.memory_bytes) if provider else None

    def _jot(self, since: int | None) -> None:
        from tuffy_tui.agent.jotting import Jotter

        self._jotter = self._jotter or Jotter(self._runtime, self._journal)
        self._jotter.note(since)

    def _note_background(self) -> None:
        if self._lookahead.activity:
            self._pastime.give_way()
        self._on_background()

    def _filtered(self, listener: Emit | None) -> Emit:
        def emit(event: Event) -> None:
            if listener and (self._for_transcript or not isinstance(event, TranscriptEvent)):
                listener(event)

        return emit
