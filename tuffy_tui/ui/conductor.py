"""The app's work, one job at a time. It runs in workers, and reaches the screen only by posting messages."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from contextlib import aclosing, suppress
from functools import partial
from typing import NamedTuple

from textual.message import Message

from tuffy_tui.agent.drafts import DraftKeeper
from tuffy_tui.agent.journal import Journal
from tuffy_tui.agent.opening import first_model, workspace_notices
from tuffy_tui.agent.outfit import Outfit
from tuffy_tui.agent.permissions import Permissions
from tuffy_tui.agent.runtime import Runtime
from tuffy_tui.agent.session import AgentSession
from tuffy_tui.context.history import in_force
from tuffy_tui.core.approval import Answer, Approval
from tuffy_tui.core.crashes import report_bug
from tuffy_tui.core.entries import Body, Prompt
from tuffy_tui.core.errors import DeclinedError, StoreError, TuffyError, UsageError
from tuffy_tui.core.events import Event, Notice, Recorded, Result
from tuffy_tui.models import embedding
from tuffy_tui.ui.messages import ApprovalWanted, Changed, ChoiceWanted, Happened, Opened, Returned
from tuffy_tui.ui.picker.reach import Reach

_REMEMBERED_PROMPTS = 200
_SECONDS_BETWEEN_DRAFTS = 0.2
_HOW_TO_TRUST = "/trust shows what they would do."


class Job(NamedTuple):
    """A message to send, with its `text`, or a command, with none."""

    label: str
    run: Callable[[], Awaitable[object]]
    text: str = ""
    outlasts_a_stop: bool = False
    steers: bool = False


class Conductor:
    def __init__(self, runtime: Runtime, post: Callable[[Message], object]) -> None:
        self.runtime = runtime
        self.journal = Journal.new(runtime)
        self.permissions = Permissions(runtime, self._approve)
        self.session = AgentSession(runtime, self.journal, self.permissions, for_transcript=True)
        self.reach = Reach(runtime, self.announce_change)
        self.history: list[str] = []
        self.waiting: list[Job] = []
        self.running: Job | None = None
        self.next_model: str | None = None
        self.has_started = False
        self.model_before_profile = ""
        self.last_result: Result | None = None
        self._failed_servers: set[str] = set()
        self._deliver = post
        self._latest: Message | None = None
        self._drafts = DraftKeeper(runtime, self.journal)
        self._is_stopped = False
        self._has_suggested = False
        self._stopped_model: str | None = None
        self._draft = ""
        self._unsaved_prompt = ""
        self._has_work = asyncio.Event()
        self._draft_changed = asyncio.Event()
        runtime.on_change = self._note_mcp_change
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

    def send(self, text: str, *, goal: str = "", may_steer: bool = True) -> None:
        """During a turn it waits. If the model takes it at its next step, it is not sent again."""
        self.next_model = self.next_model or self._stopped_model
        is_next = may_steer and not goal and not self.next_model and all(job.steers for job in self.waiting)
        steers = is_next and self.session.steer(text)
        typed = f"/goal {goal}" if goal else text
        self._enqueue(Job(typed, partial(self._turn, text, goal), typed, steers=steers))

    def retry(self) -> None:
        if not any(job and job.label == "/retry" for job in (self.running, *self.waiting)):
            self.enqueue("/retry", partial(self._turn, None, ""))

    def enqueue(self, label: str, run: Callable[[], Awaitable[object]]) -> None:
        """A command that has to wait for what is running."""
        self._enqueue(Job(label, run))

    async def record(self, choice: Body) -> None:
        await self.journal.add(choice, emit=self.emit)
        await self.remeasure()
        self.announce_change()

    async def remeasure(self) -> None:
        await self.session.measure(self._draft.rstrip())

    async def choose(self, heading: str, text: str, answers: Sequence[str]) -> str | None:
        wanted = ChoiceWanted(heading, text, answers, asyncio.get_running_loop().create_future())
        self.post(wanted)
        return await wanted.answer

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
            self.post(Returned("\n\n".join(texts)))
        self.announce_change()

    def emit(self, event: Event) -> None:
        batch = self._latest
        if not (isinstance(batch, Happened) and batch.is_open):
            self.post(batch := Happened())
        batch.events.append(event)

    def post(self, message: Message) -> None:
        self._latest = message
        self._deliver(message)

    def announce_change(self) -> None:
        self.post(Changed())

    async def refresh_models(self) -> None:
        """Read config.toml and the models folder again, so that a mended preset works without a restart."""
        known = [str(problem) for problem in self.runtime.settings.problems]
        await self.runtime.read_settings()
        self._report([problem for problem in self.runtime.settings.problems if str(problem) not in known])
        await self.reach.refresh()

    async def read_workspace(self) -> None:
        await self.refresh_models()
        await self.runtime.read_workspace()
        await self.reach.refresh()
        for notice in (*workspace_notices(self.runtime, _HOW_TO_TRUST), *Outfit(self.runtime, self.journal).warnings()):
            self.emit(notice)
        await self.remeasure()

    def _note_mcp_change(self) -> None:
        failed = {state.name: state.detail for state in self.runtime.mcp.states if state.state == "failed"}
        for name in failed.keys() - self._failed_servers:
            self.emit(Notice(f"The MCP server {name} has failed. {failed[name]}", "/mcp can restart it.", "warning"))
        self._failed_servers = set(failed)
        self.note_draft(self._draft)  # Its tools are counted along with the draft.

    async def _confirm(self, model: str, host: str) -> bool:
        text = f"This chat has run on this machine. {model} runs at {host}, which would get its messages"
        answers = ("Keep it here", f"Send it to {host}")
        heading = "Send this chat to another machine?"
        return await self.choose(heading, f"{text}, its tools' results and this folder's name.", answers) == answers[1]

    async def _approve(self, approval: Approval) -> Answer:
        wanted = ApprovalWanted(approval, asyncio.get_running_loop().create_future())
        self.post(wanted)
        return await wanted.answer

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
        await self.runtime.read_workspace()
        try:
            journal = await Journal.at_launch(self.runtime)
        except TuffyError as error:
            journal = self.journal
            problems.append(error)
        await self._enter(journal, "")
        self._report(problems)
        for remark in (*remarks, *workspace_notices(self.runtime, _HOW_TO_TRUST)):
            self.emit(remark)
        with suppress(StoreError):
            self.history[:0] = await self.runtime.store(lambda store: store.recent_prompts(_REMEMBERED_PROMPTS))
        await self.reach.refresh()
        try:
            model = await first_model(self.runtime, journal, self.emit)
        except UsageError as error:  # The profile is unknown, and the chat starts without it.
            self._report([error])
            self.runtime.launch = self.runtime.launch._replace(profile=None)
            model = await first_model(self.runtime, journal, self.emit)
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
        self._drafts, self.last_result = drafts, None
        self.permissions = Permissions(self.runtime, self._approve)
        self.journal, self.session = journal, AgentSession(self.runtime, journal, self.permissions, for_transcript=True)
        self._draft = "\n\n".join(filter(None, [draft, self._draft.removeprefix(left_behind)]))
        self.post(Opened(tuple(journal.entries), draft, left_behind))
        for notice in (*journal.notices, *Outfit(self.runtime, journal).warnings()):
            self.emit(notice)
        await self.session.measure(self._draft.rstrip())

    async def _suggest_recall_model(self) -> None:
        """Once a launch, when there is first something to recall."""
        if self._has_suggested or not (
            in_force(self.journal.entries).through and self.runtime.settings.compaction.recall
        ):
            return
        self._has_suggested = True
        if not await asyncio.to_thread(embedding.is_installed, self.runtime.paths):
            remedy = f"/get {embedding.ID} downloads a model ({embedding.SIZE}) that finds them by meaning too."
            self.emit(Notice("Older messages are recalled when your words match theirs.", remedy))

    async def _switch(self, model: str) -> None:
        self._stopped_model = None
        await self.refresh_models()
        if not self._is_stopped and await self.session.switch_model(model, self.emit):
            provider = self.runtime.slot.provider
            assert provider
            await self.runtime.remember_model(provider.id, for_next_launch=not provider.is_unlisted)
            await self.reach.refresh()
        elif not self.runtime.slot.provider:
            self._stopped_model = model
            self.emit(Notice("Loading was stopped. It starts again when you send a message."))

    async def _turn(self, text: str | None, goal: str) -> None:
        self._unsaved_prompt, entries = f"/goal {goal}" if goal else text or "", len(self.journal.entries)
        async with aclosing(self.session.retry() if text is None else self.session.send(text, goal=goal)) as events:
            async for event in events:
                self.emit(event)
                if isinstance(event, Recorded) and isinstance(event.entry.body, Prompt):
                    self._unsaved_prompt = ""
                    self._draft_changed.set()
                    if event.entry.body.kind == "steer" and self.waiting and self.waiting[0].steers:
                        del self.waiting[0]
        assert isinstance(event, Result)
        self.last_result, provider = event, self.runtime.slot.provider
        self.waiting = [job._replace(steers=False) for job in self.waiting]
        await self._suggest_recall_model()
        if provider and provider.is_unlisted and event.outcome == "completed":
            await self.runtime.remember_model(provider.id, for_next_launch=True)
        if event.outcome == "failed" or self._unsaved_prompt:
            self.return_waiting()  # They were written to follow an answer.
        if unsent := self._unsaved_prompt:
            self._unsaved_prompt = ""
            self.post(Returned(unsent))
        if event.error and len(self.journal.entries) == entries:  # No reply is there to tell of it.
            self._report([TuffyError(event.error, event.remedy)])
