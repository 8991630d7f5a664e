"""One chat's work, one job at a time. It runs in workers, and reaches the screen only by posting messages."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from contextlib import aclosing
from functools import partial
from typing import NamedTuple

from textual.message import Message

from tuffy_tui.agent.branches import ask_again, place_of, retry_place
from tuffy_tui.agent.consent import has_memories_new_to
from tuffy_tui.agent.drafts import DraftKeeper, put_before
from tuffy_tui.agent.journal import Journal
from tuffy_tui.agent.opening import workspace_notices
from tuffy_tui.agent.outfit import Outfit
from tuffy_tui.agent.own_settings import unrecorded
from tuffy_tui.agent.permissions import Permissions
from tuffy_tui.agent.runtime import Runtime
from tuffy_tui.agent.session import AgentSession
from tuffy_tui.context.branch import newest_first
from tuffy_tui.context.prompts import CONTINUE
from tuffy_tui.context.state import in_force
from tuffy_tui.core.attachments import joined, split
from tuffy_tui.core.crashes import report_bug
from tuffy_tui.core.entries import Body, Prompt, Reply, Stepped
from tuffy_tui.core.errors import DeclinedError, TuffyError
from tuffy_tui.core.events import Notice, Recorded, Result
from tuffy_tui.models import embedding
from tuffy_tui.ui.messages import Opened, Returned
from tuffy_tui.ui.outlet import Outlet
from tuffy_tui.ui.picker.reach import Reach

_SECONDS_BETWEEN_DRAFTS = 0.2


class Job(NamedTuple):
    """A message to send, with its `text`, or a command, with none."""

    label: str
    run: Callable[[], Awaitable[object]]
    text: str = ""
    is_a_turn: bool = False
    steers: bool = False


class Conductor(Outlet):
    """`history` is what has been sent in any chat. While `held` is a list, messages go there and are not sent."""

    def __init__(
        self, runtime: Runtime, journal: Journal, post: Callable[[Message], object], history: list[str]
    ) -> None:
        super().__init__(post)
        self.runtime = runtime
        self.journal = journal
        self.permissions = Permissions(runtime, self._approve)
        self.session = AgentSession(runtime, journal, self.permissions, for_transcript=True, on_learned=self.emit)
        self.reach = Reach(runtime, self.announce_change)
        self.history = history
        self.waiting: list[Job] = []
        self.held: list[tuple[str, str]] | None = None
        self.running: Job | None = None
        self.next_model: str | None = None
        self.deferred_model: str | None = None
        self.loading: str | None = None
        self.has_started = False
        self.model_before_profile = ""
        self.last_result: Result | None = None
        self.draft = self._upcoming = ""
        self._failed_servers = {state.name for state in runtime.mcp.states if state.state == "failed"}
        self._drafts = DraftKeeper(runtime, journal)
        self._titling: asyncio.Task[None] | None = None
        self._has_tried_title = False
        self._is_stopped = False
        self._opening_model: str | None = None
        self._has_suggested = False
        self._unsaved_prompt = ""
        self._returns: list[Returned] = []  # A quit drops the messages that are on their way.
        self._has_work = asyncio.Event()
        self._draft_changed = asyncio.Event()
        runtime.on_change, runtime.choose = self._note_change, self.choose
        if not runtime.launch.allow_remote:
            runtime.confirm = self._confirm

    @property
    def is_at_work(self) -> bool:
        """Whether leaving would cut off a turn. Messages that wait for the user to pick a model do not count."""
        can_go_on = self.runtime.slot.provider or self.running or self.next_model
        return bool(can_go_on) and any(job and job.is_a_turn for job in (self.running, *self.waiting))

    async def work(self, start: Callable[[], Awaitable[object]]) -> None:
        job: Job | None = Job("Starting", start)
        while True:
            if job:
                await self._run(job)
            else:
                await self._rest()
            self._has_work.clear()
            job = self._next_job()

    async def watch_draft(self) -> None:
        """Count and save what is being typed, a few times a second at most."""
        while await self._draft_changed.wait():
            self._draft_changed.clear()
            await self.save_draft()
            await self.session.measure(self._upcoming)
            if self.running:  # The screen is showing new figures anyway, and the model needs the processor.
                await asyncio.sleep(_SECONDS_BETWEEN_DRAFTS)
            if not self.running:
                self.announce_change()
            await asyncio.sleep(_SECONDS_BETWEEN_DRAFTS)

    async def close(self) -> None:
        if self._titling:
            self._titling.cancel()
            await asyncio.wait([self._titling])
        await self._drafts.save(self._unsent(self.draft))  # Even if it has not started: it is now or never.
        await self.session.close()
        await self.runtime.close()

    async def save_draft(self) -> None:
        if self.has_started:
            await self._drafts.save(self._unsent(self.draft))

    async def recover_draft(self) -> None:
        self.draft = await self._drafts.recover()

    def show(self, left_behind: str) -> None:
        journal = self.journal
        self.post(Opened(tuple(journal.entries), journal.others, self.runtime.folder, self.draft, left_behind))
        self._catch_up()
        if self.runtime.launch.incognito and not journal.has_begun:
            self.emit(
                Notice("Incognito: nothing is saved, and memory is not used.", "This chat is gone when you leave it.")
            )
        self.note_draft(self.draft)

    def begin(self, model: str | None) -> None:
        self._opening_model = None if self.next_model else model
        self.next_model, self.has_started = self.next_model or model, True
        self._draft_changed.set()

    def note_draft(self, draft: str, upcoming: str | None = None) -> None:
        """All of `draft` is kept. `upcoming` is what Enter would send, if that is something else."""
        self.draft, self._upcoming = draft, (draft if upcoming is None else upcoming).rstrip()
        if self.has_started:  # Until then, saving would overwrite a draft that has not been read yet.
            self._draft_changed.set()
        self._anticipate()

    def hide(self) -> None:
        super().hide()
        self.session.stop_anticipating()

    def send(self, text: str, *, goal: str = "", may_steer: bool = True) -> None:
        """During a turn it waits. If the model takes it at its next step, it is not sent again."""
        if self.held is not None:
            self.held.append((text, goal))
            return
        self.next_model = self.next_model or self.deferred_model
        is_next = may_steer and not goal and not self.next_model and all(job.steers for job in self.waiting)
        steers = is_next and self.session.steer(text)
        typed = _as_typed(text, goal)
        self._enqueue(Job(typed, partial(self._turn, text, goal), typed, is_a_turn=True, steers=steers))

    def retry(self, reply: str = "", model: str = "") -> None:
        """Ask again in place of the entry `reply`, or of the last answer, with another model if one is named."""

        async def run() -> None:
            place = place_of(self.journal, reply) if reply else retry_place(self.journal)
            if (wanted := model or self.deferred_model) and not await self._switch(wanted):
                return
            if reply:
                await ask_again(self.journal, place, self.emit)
            await self._turn(None, "")

        if not any(job and job.label == "/retry" for job in (self.running, *self.waiting)):
            self._enqueue(Job("/retry", run, is_a_turn=True))

    def enqueue(self, label: str, run: Callable[[], Awaitable[object]], *, is_a_turn: bool = False) -> None:
        """A command that has to wait for what is running. One that `is_a_turn` goes on in the background."""
        self._enqueue(Job(label, run, is_a_turn=is_a_turn))

    def carry_on(self) -> None:
        self.next_model = self.next_model or self.deferred_model
        self._enqueue(Job("/continue", partial(self._turn, CONTINUE, ""), is_a_turn=True))

    async def apply_settings(self) -> None:
        """Read config.toml again, and have the model take on what it and the chat's own settings now say."""
        await self.refresh_models()
        if (provider := self.runtime.slot.provider) and not self.next_model:
            self.switch(provider.id)

    async def record(self, choice: Body) -> None:
        await self.journal.add(choice, emit=self.emit)
        await self.remeasure()
        self.announce_change()

    async def record_mode(self) -> None:
        self.announce_change()
        if self.journal.has_begun:
            await self.journal.add(*unrecorded(self.runtime.to_keep, self.journal.entries), emit=self.emit)

    async def remeasure(self) -> None:
        await self.session.measure(self._upcoming)
        self._anticipate()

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
        self.waiting = []
        if texts:
            self.give_back(put_before(*texts))
        self.announce_change()

    def give_back(self, text: str, message: Message | None = None) -> None:
        """Put text that was not sent in front of the draft. On the screen, another `message` may see to it."""
        if self.is_shown and message:
            self.post(message)
        elif self.is_shown:
            self._returns = [*(each for each in self._returns if not each.has_arrived), Returned(text)]
            self.post(self._returns[-1])
        else:
            self.note_draft(put_before(text, self.draft))

    def report(self, errors: Sequence[TuffyError]) -> None:
        for error in errors:
            self.emit(Notice(error.cause, error.remedy, "info" if isinstance(error, DeclinedError) else "error"))

    async def refresh_models(self) -> None:
        """Read config.toml and the models folder again, so that a mended preset works without a restart."""
        known = [str(problem) for problem in self.runtime.settings.problems]
        await self.runtime.read_settings()
        self.report([problem for problem in self.runtime.settings.problems if str(problem) not in known])
        await self.reach.refresh()

    async def read_workspace(self) -> None:
        await self.refresh_models()
        await self.runtime.read_workspace()
        await self.reach.refresh()
        self.tell_of_workspace()
        await self.remeasure()

    def tell_of_workspace(self) -> None:
        notices = workspace_notices(self.runtime, "/trust shows what they would do.")
        for notice in (*notices, *Outfit(self.runtime, self.journal).warnings()):
            self.emit(notice)

    def _anticipate(self) -> None:
        """Only for the chat on the screen, and for the model that will get the message."""
        is_busy = self.running or self.waiting or self.next_model or self.deferred_model
        if self.has_started and self.is_shown and not is_busy:
            self.session.anticipate(self._upcoming, self.announce_change)

    def _note_change(self) -> None:
        failed = {state.name: state.detail for state in self.runtime.mcp.states if state.state == "failed"}
        for name in failed.keys() - self._failed_servers:
            self.emit(Notice(f"The MCP server {name} has failed. {failed[name]}", "/mcp can restart it.", "warning"))
        self._failed_servers = set(failed)
        self.note_draft(self.draft, self._upcoming)  # Its tools are counted along with the draft.

    async def _confirm(self, model: str, host: str) -> bool:
        has_memories = has_memories_new_to(host, self.journal.entries)
        start = (
            "This chat has recalled things from your memory." if has_memories else "This chat has run on this machine."
        )
        text = f"{start} {model} runs at {host}, which would get {'those, ' * has_memories}its messages"
        answers = ("Keep it here", f"Send it to {host}")
        heading = "Send this chat to another machine?"
        return await self.choose(heading, f"{text}, its tools' results and this folder's name.", answers) == answers[1]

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
        self.session.stop_anticipating()
        self.announce_change()
        try:
            await job.run()
        except Exception as error:  # noqa: BLE001 - A bug in one job must not take the chat and the draft with it.
            self.report([error if isinstance(error, TuffyError) else report_bug(error, self.runtime.paths)])
            self.return_waiting()
        self.running = None
        self.announce_change()

    def _unsent(self, draft: str) -> str:
        held = (text for text, _ in self.held or ())
        returning = (each.text for each in self._returns if not each.has_arrived)
        return put_before(self._unsaved_prompt, *(job.text for job in self.waiting), *held, *returning, draft)

    async def _rest(self) -> None:
        """A title is made in the pauses. A chat in the background lets go of its model once its work is done."""
        provider, has_answered = (
            self.runtime.slot.provider,
            self.last_result and self.last_result.outcome == "completed",
        )
        is_untitled = self.runtime.settings.titles and not self.journal.info.titled_by
        is_local = provider and provider.is_local
        would_evict = is_local and not self.is_shown and not self.runtime.settings.speed.snapshot_gb
        if has_answered and is_untitled and not self._has_tried_title and not would_evict:
            self._titling = asyncio.create_task(self._make_title())
        elif is_local and not self.is_shown:
            await self.runtime.slot.rest()
        self._anticipate()
        await self._has_work.wait()
        if self._titling:
            self._titling.cancel()

    async def _make_title(self) -> None:
        from tuffy_tui.agent.titles import make_title

        await make_title(self.runtime, self.journal)
        self._has_tried_title = True
        self._has_work.set()
        self.announce_change()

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

    async def _switch(self, model: str) -> bool:
        """Only opening a chat changes nothing in it: the model that it comes with is recorded with a message."""
        change = self.session.load_model if model == self._opening_model else self.session.switch_model
        self.deferred_model, self.loading, self._opening_model = None, model, None
        try:
            await self.refresh_models()
            has_switched = not self._is_stopped and await change(model, self.emit)
        finally:
            self.loading = None
        if has_switched:
            provider = self.runtime.slot.provider
            assert provider
            await self.runtime.remember_model(provider.id, for_next_launch=not provider.is_unlisted)
            await self.reach.refresh()
            return True
        if not self.runtime.slot.provider:
            self.deferred_model = model
            self.emit(Notice("Loading was stopped. It starts again when you send a message."))
        return False

    async def _turn(self, text: str | None, goal: str) -> None:
        typed, leaf = "/continue" if text == CONTINUE else text or "", self.journal.leaf
        self._unsaved_prompt = _as_typed(typed, goal)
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
            self.give_back(unsent)
        ends = (each.body for each in newest_first(self.journal.entries, Stepped, Prompt, Reply))
        has_gone_back = isinstance(next(ends, None), Stepped)
        if event.error and (self.journal.leaf == leaf or has_gone_back):  # No reply is there to tell of it.
            self.report([TuffyError(event.error, event.remedy)])


def _as_typed(text: str, goal: str) -> str:
    return joined(split(text)[0], f"/goal {goal}") if goal else text
