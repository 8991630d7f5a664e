"""The app's work, one job at a time. It runs in workers, and reaches the screen only by posting messages."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from contextlib import aclosing, suppress
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from textual.message import Message

from tuffy_tui.agent.drafts import DraftKeeper
from tuffy_tui.agent.journal import Journal
from tuffy_tui.agent.runtime import Runtime
from tuffy_tui.agent.session import AgentSession
from tuffy_tui.agent.thinking import set_thinking
from tuffy_tui.core.crashes import report_bug
from tuffy_tui.core.entries import Entry, Prompt
from tuffy_tui.core.errors import DeclinedError, StoreError, TuffyError
from tuffy_tui.core.events import Event, Notice, Recorded, Result
from tuffy_tui.ui.picker.reach import Reach

_REMEMBERED_PROMPTS = 200
_SECONDS_BETWEEN_DRAFTS = 0.2


class Happened(Message, bubble=False):
    """Events join it until it is taken, so that a burst of tokens costs one message."""

    def __init__(self) -> None:
        super().__init__()
        self.events: list[Event] = []
        self.is_open = True

    def take(self) -> list[Event]:
        self.is_open = False
        return self.events


class Changed(Message, bubble=False):
    """The conductor's state is not what it was: its jobs, its models or the session's status."""


@dataclass(eq=False, repr=False)
class Opened(Message, bubble=False):
    """Another chat is on. `draft` takes the place of `left_behind`, which stays with the last one."""

    entries: Sequence[Entry]
    draft: str
    left_behind: str


@dataclass(eq=False, repr=False)
class Returned(Message, bubble=False):
    """Text that was not sent, and goes back to the composer."""

    text: str


@dataclass(eq=False, repr=False)
class ConsentWanted(Message, bubble=False):
    model: str
    host: str
    answer: asyncio.Future[bool]


class Job(NamedTuple):
    """A message to send, with its `text`, or a command, with none."""

    label: str
    run: Callable[[], Awaitable[object]]
    text: str = ""
    outlasts_a_stop: bool = False


class Conductor:
    def __init__(self, runtime: Runtime, post: Callable[[Message], object]) -> None:
        self.runtime = runtime
        self.journal = Journal.new(runtime)
        self.session = AgentSession(runtime, self.journal, for_transcript=True)
        self.reach = Reach(runtime, self.announce_change)
        self.history: list[str] = []
        self.waiting: list[Job] = []
        self.running: Job | None = None
        self.next_model: str | None = None
        self.has_started = False
        self._deliver = post
        self._latest: Message | None = None
        self._drafts = DraftKeeper(runtime, self.journal)
        self._is_stopped = False
        self._stopped_model: str | None = None
        self._draft = ""
        self._unsaved_prompt = ""
        self._has_work = asyncio.Event()
        self._draft_changed = asyncio.Event()
        if not runtime.launch.allow_remote:
            runtime.confirm = self._confirm

    async def work(self, remarks: Sequence[Notice]) -> None:
        """`remarks` are shown once the first chat is open."""
        job: Job | None = Job("Starting", partial(self._start, remarks))
        while True:
            if job:
                await self._run(job)
            else:
                await self._has_work.wait()
            self._has_work.clear()
            job = self._next_job()

    async def watch_draft(self) -> None:
        """Count and save what is being typed, a few times a second at most."""
        while await self._draft_changed.wait():
            self._draft_changed.clear()
            await self._drafts.save(self._unsent(self._draft))
            await self.session.measure(self._draft.rstrip())
            if self.running:  # The screen is showing new figures anyway, and the model needs the processor.
                await asyncio.sleep(_SECONDS_BETWEEN_DRAFTS)
            if not self.running:
                self.announce_change()
            await asyncio.sleep(_SECONDS_BETWEEN_DRAFTS)

    async def close(self) -> None:
        if self.has_started:
            await self._drafts.save(self._unsent(self._draft))
        await self.session.close()
        await self.runtime.close()

    def note_draft(self, draft: str) -> None:
        self._draft = draft
        if self.has_started:  # Until then, saving would overwrite a draft that has not been read yet.
            self._draft_changed.set()

    def send(self, text: str) -> None:
        self.next_model = self.next_model or self._stopped_model
        self._enqueue(Job(text, partial(self._turn, text), text))

    def retry(self) -> None:
        if not any(job and job.label == "/retry" for job in (self.running, *self.waiting)):
            self._enqueue(Job("/retry", partial(self._turn, None)))

    def think(self, setting: str) -> None:
        async def run() -> None:
            await set_thinking(self.journal, await self.runtime.slot.ready(self.emit), setting, self.emit)
            await self.session.measure(self._draft.rstrip())

        self._enqueue(Job(f"/think {setting}".strip(), run))

    def compact(self) -> None:
        self._enqueue(Job("/compact", lambda: self.session.compact(self.emit)))

    def open_chat(self, session: str | None) -> None:
        """Go to a saved chat, or with `None` to a new one."""
        self._enqueue(
            Job("/resume" if session else "/new", partial(self._open, session, self._draft), outlasts_a_stop=True)
        )

    def switch(self, model: str) -> None:
        """It waits for the running job, but goes ahead of queued messages. The latest wish wins."""
        self.next_model = model
        self._has_work.set()
        self.announce_change()

    def stop(self) -> None:
        self._is_stopped = True
        self.session.cancel()
        self.return_waiting()

    def return_waiting(self) -> None:
        texts = [job.text for job in self.waiting if job.text]
        self.waiting = [job for job in self.waiting if job.outlasts_a_stop]
        if texts:
            self._post(Returned("\n\n".join(texts)))
        self.announce_change()

    def emit(self, event: Event) -> None:
        batch = self._latest
        if not (isinstance(batch, Happened) and batch.is_open):
            self._post(batch := Happened())
        batch.events.append(event)

    def _post(self, message: Message) -> None:
        self._latest = message
        self._deliver(message)

    def announce_change(self) -> None:
        self._post(Changed())

    async def refresh_models(self) -> None:
        """Read config.toml and the models folder again, so that a mended preset works without a restart."""
        known = [str(problem) for problem in self.runtime.settings.problems]
        await self.runtime.read_settings()
        self._report([problem for problem in self.runtime.settings.problems if str(problem) not in known])
        await self.reach.refresh()

    async def _confirm(self, model: str, host: str) -> bool:
        answer = asyncio.get_running_loop().create_future()
        self._post(ConsentWanted(model, host, answer))
        return bool(await answer)

    def _enqueue(self, job: Job) -> None:
        self.waiting.append(job)
        self._has_work.set()
        self.announce_change()

    def _next_job(self) -> Job | None:
        model, self.next_model = self.next_model, None
        if model:
            return Job(model, partial(self._switch, model))
        # Messages wait for a model. Commands need not.
        job = next((job for job in self.waiting if self.runtime.slot.provider or not job.text), None)
        if job:
            self.waiting.remove(job)
        return job

    async def _run(self, job: Job) -> None:
        self.running, self._is_stopped = job, False
        self.announce_change()
        try:
            await job.run()
        except Exception as error:  # noqa: BLE001 - A bug in one job must not take the chat and the draft with it.
            self._report([error if isinstance(error, TuffyError) else report_bug(error, self.runtime.paths)])
            self.return_waiting()
        self.running = None
        self.announce_change()

    def _report(self, errors: Sequence[TuffyError]) -> None:
        for error in errors:
            self.emit(Notice(error.cause, error.remedy, "info" if isinstance(error, DeclinedError) else "error"))

    def _unsent(self, draft: str) -> str:
        return "\n\n".join(filter(None, [self._unsaved_prompt, *(job.text for job in self.waiting), draft]))

    async def _start(self, remarks: Sequence[Notice]) -> None:
        problems: list[TuffyError] = list(self.runtime.settings.problems)
        try:
            journal = await Journal.at_launch(self.runtime)
        except TuffyError as error:
            journal = self.journal
            problems.append(error)
        await self._enter(journal, "")
        self._report(problems)
        for remark in remarks:
            self.emit(remark)
        with suppress(StoreError):
            self.history[:0] = await self.runtime.store(lambda store: store.recent_prompts(_REMEMBERED_PROMPTS))
        await self.reach.refresh()
        model = self.runtime.launch.model or journal.info.model or await self.runtime.usual_model()
        self.next_model, self.has_started = self.next_model or model, True
        self._draft_changed.set()

    async def _open(self, session: str | None, left_behind: str) -> None:
        if session == self.session.id or (session is None and not self.journal.entries):
            return
        journal = await Journal.resume(self.runtime, session) if session else Journal.new(self.runtime)
        if left_behind != self._draft:
            left_behind = ""  # It is still being written, so it stays under the user's hands.
        if not self.runtime.slot.provider:
            self.return_waiting()  # They were waiting for a model, and not for this other chat.
        await self._drafts.save(left_behind)
        await self.session.close()
        await self._enter(journal, left_behind)
        provider = self.runtime.slot.provider
        if journal.info.model and not (provider and provider.id == journal.info.model):
            self.next_model = self.next_model or journal.info.model

    async def _enter(self, journal: Journal, left_behind: str) -> None:
        drafts = DraftKeeper(self.runtime, journal)
        draft = await drafts.recover()
        self._drafts = drafts
        self.journal, self.session = journal, AgentSession(self.runtime, journal, for_transcript=True)
        self._draft = "\n\n".join(filter(None, [draft, self._draft.removeprefix(left_behind)]))
        self._post(Opened(tuple(journal.entries), draft, left_behind))
        for notice in journal.notices:
            self.emit(notice)
        await self.session.measure(self._draft.rstrip())

    async def _switch(self, model: str) -> None:
        self._stopped_model = None
        await self.refresh_models()
        if not self._is_stopped and await self.session.switch_model(model, self.emit):
            await self.runtime.remember_model(self.journal.info.model)
            await self.reach.refresh()
        elif not self.runtime.slot.provider:
            self._stopped_model = model
            self.emit(Notice("Loading was stopped. It starts again when you send a message."))

    async def _turn(self, text: str | None) -> None:
        self._unsaved_prompt, entries = text or "", len(self.journal.entries)
        async with aclosing(self.session.retry() if text is None else self.session.send(text)) as events:
            async for event in events:
                self.emit(event)
                if isinstance(event, Recorded) and isinstance(event.entry.body, Prompt):
                    self._unsaved_prompt = ""
                    self._draft_changed.set()
        assert isinstance(event, Result)
        if event.outcome == "failed" or self._unsaved_prompt:
            self.return_waiting()  # They were written to follow an answer.
        if unsent := self._unsaved_prompt:
            self._unsaved_prompt = ""
            self._post(Returned(unsent))
        if event.error and len(self.journal.entries) == entries:  # No reply is there to tell of it.
            self._report([TuffyError(event.error, event.remedy)])
