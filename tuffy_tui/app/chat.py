"""One open chat and its queue of jobs."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import aclosing
from functools import partial
from typing import TYPE_CHECKING

from tuffy_tui.agent.config import ChatConfig
from tuffy_tui.agent.history.branches import ask_again, place_of, retry_place
from tuffy_tui.agent.history.history import History
from tuffy_tui.agent.idle import Priority
from tuffy_tui.app.base_chat import BaseChat
from tuffy_tui.app.changed_files import ChangedFiles
from tuffy_tui.app.drafts import ChatDraft
from tuffy_tui.app.jobs import Job, Submission
from tuffy_tui.app.services import Services
from tuffy_tui.app.updates import ChatOpened, Deliver
from tuffy_tui.context.branch import newest_first
from tuffy_tui.context.prompts import CONTINUE
from tuffy_tui.core.attachments import merge_messages
from tuffy_tui.core.crashes import report_bug
from tuffy_tui.core.entries import Body, Prompt, Reply, Stepped
from tuffy_tui.core.errors import TuffyError, UsageError
from tuffy_tui.core.events import Notice, Recorded, Result

if TYPE_CHECKING:
    from tuffy_tui.app.comparing.comparison import Comparison

_SECONDS_BETWEEN_DRAFTS = 0.2


class Chat(BaseChat):
    """Runs a chat's jobs one at a time. While another chat is opening, `held` is a list that collects messages."""

    def __init__(self, services: Services, config: ChatConfig, history: History, deliver: Deliver) -> None:
        super().__init__(services, config, history, deliver)
        self.changed_files = ChangedFiles(history, config.folder)
        self.waiting: list[Job] = []
        self.held: list[Submission] | None = None
        self.running: Job | None = None
        self.comparison: Comparison | None = None
        self.has_started = False
        self.model_before_profile = ""
        self.last_result: Result | None = None
        self.draft = ChatDraft(config, history, self, self._queued_texts, self._start_prefetch)
        self._failed_servers = {state.name for state in self.project.mcp.states if state.state == "failed"}
        self._has_tried_title = False
        self._has_work = asyncio.Event()
        self.project.chats[config] = self._note_mcp_change

    @property
    def is_working(self) -> bool:
        """Whether a turn is running or about to. Messages that wait for the user to pick a model do not count."""
        can_go_on = self.provider or self.running or self.next_model or self.comparison
        return bool(can_go_on) and any(job and job.is_a_turn for job in (self.running, *self.waiting))

    @property
    def awaits_choice(self) -> bool:
        """Whether two models have the last message, and neither has been kept yet."""
        return bool(self.comparison and self.comparison.sides)

    async def run_jobs(self, start: Callable[[], Awaitable[object]]) -> None:
        """Run `start`, and then each job as it comes, until cancelled."""
        job: Job | None = Job("Starting", start)
        while True:
            if job:
                await self._run(job)
            else:
                await self._idle()
            self._has_work.clear()
            job = self._next_job()

    async def watch_draft(self) -> None:
        """Count and save what is being typed, a few times a second at most, once the chat has started."""
        while await self.draft.changed.wait():
            self.draft.changed.clear()
            if not self.has_started:
                continue
            await self.draft.save()
            await self.agent.measure(self.draft.upcoming)
            if self.running:  # The screen is showing new figures anyway, and the model needs the processor.
                await asyncio.sleep(_SECONDS_BETWEEN_DRAFTS)
            if not self.running:
                self.announce_change()
            await asyncio.sleep(_SECONDS_BETWEEN_DRAFTS)

    async def close(self) -> None:
        if self.comparison:
            await self.comparison.end()
        await self.draft.save()
        await self.agent.close()
        await self.services.leave(self.config, self.agent.model)

    def show(self, left_behind: str) -> None:
        """Put the chat on the screen. `left_behind` is the draft that stays with the previous chat."""
        self._resume_delivery(self._opened(left_behind))
        if self.config.launch.incognito and not self.history.has_begun:
            text = "Incognito: nothing is saved, and memory is not used."
            self.emit(Notice(text, "This chat is gone when you leave it."))
        self.draft.refresh()

    def begin(self, model: str | None) -> None:
        """Mark the chat as started, and load `model` unless the user has already picked one."""
        self._opening_model = None if self.next_model else model
        self.next_model, self.has_started = self.next_model or model, True
        self.draft.changed.set()

    def hide(self) -> None:
        super().hide()
        self.agent.stop_anticipating()

    def submit(self, message: Submission) -> None:
        """Queue a message. A running turn may take it at its next step, and then it is not sent again."""
        if self.held is not None:
            self.held.append(message)
            return
        (text, goal, may_steer), typed = message, message.as_typed
        self.queue_deferred_model()
        is_next = may_steer and not goal and not self.next_model and all(job.steers for job in self.waiting)
        steers = is_next and self.agent.steer(text)
        self.add_job(Job(typed, partial(self._turn, text, goal), typed, is_a_turn=True, steers=steers, compares=True))

    def retry(self, reply: str = "", model: str = "") -> None:
        """Ask again in place of the entry `reply`, or of the last answer, with another model if one is named."""

        async def run() -> None:
            if model:
                self.require_one_model(f"/retry {model}")
            place = place_of(self.history, reply) if reply else retry_place(self.history)
            if (wanted := model or self.deferred_model) and not await self._switch(wanted):
                return
            if reply:
                await ask_again(self.history, place, self.emit)
            await self._turn(None, "")

        if not any(job and job.label == "/retry" for job in (self.running, *self.waiting)):
            self.add_job(Job("/retry", run, is_a_turn=True, compares=not (reply or model)))

    def enqueue(
        self, label: str, run: Callable[[], Awaitable[object]], *, is_a_turn: bool = False, text: str = ""
    ) -> None:
        """Queue a command. One that `is_a_turn` keeps running if the user leaves. `text` is kept if it never runs.

        With both, it sends a message, and so may run in a comparison.
        """
        self.add_job(Job(label, run, text, is_a_turn=is_a_turn, compares=is_a_turn and bool(text)))

    def add_job(self, job: Job) -> None:
        self.waiting.append(job)
        self._has_work.set()
        self.announce_change()

    async def send_now(self, text: str | None, model: str = "") -> None:
        """From inside a job, send a message, after a switch to any `model`. `None` asks for the missing reply."""
        if not model or await self._switch_for_one_turn(model):
            self.draft.in_preparation = ""  # From here on, the turn looks after the text.
            await self._turn(text, "")

    def continue_reply(self) -> None:
        self.queue_deferred_model()
        self.add_job(Job("/continue", partial(self._turn, CONTINUE, ""), is_a_turn=True, compares=True))

    def decide(self, place: int | None) -> None:
        """End the comparison, and keep the answer at `place`. With `None`, neither model wins."""
        if not self.comparison:
            raise UsageError("No models are being compared.", "/compare starts that.")
        self.comparison.decide(place)
        self._has_work.set()
        self.announce_change()

    def require_current(self) -> None:
        """Refuse what would be lost if this chat were about to close."""
        if self.held is not None or not self.is_shown:
            raise UsageError("Another chat is opening.", "Try again when it is there.")

    def require_no_answers(self) -> None:
        if self.awaits_choice:
            raise UsageError("Keep one of the two answers first.", "Use /keep a or /keep b, or /compare off.")

    def require_one_model(self, command: str) -> None:
        """Refuse what only one model can do, even before the compared models have their first message."""
        self.require_no_answers()
        if self.comparison:
            raise UsageError(f"{command} is for one model, and two are being compared.", "/compare off ends that.")

    async def apply_settings(self) -> None:
        """Reload config.toml, and apply it and the chat's own settings to the model."""
        await self.refresh_models()
        if (provider := self.provider) and not self.next_model:
            self.switch(provider.id)

    async def record(self, choice: Body) -> None:
        self.require_no_answers()
        await self.history.add(choice, emit=self.emit)
        await self.remeasure()
        self.announce_change()

    async def record_mode(self) -> None:
        self.announce_change()
        if self.history.has_begun and not self.awaits_choice:
            await self.history.add(*self.config.unrecorded(self.history.entries), emit=self.emit)

    async def remeasure(self) -> None:
        await self.agent.measure(self.draft.upcoming)
        self._start_prefetch()

    def switch(self, model: str) -> None:
        """Switch models after the running job, and ahead of queued messages. The latest request wins."""
        self.next_model = model
        if self._is_waiting_for_engine:  # That can take minutes, and a server needs no engine.
            self.agent.cancel()
        self._has_work.set()
        self.announce_change()

    def stop(self) -> None:
        self._is_stopped = True
        self.agent.cancel()
        if self.comparison:
            self.comparison.stop()
        self.return_waiting()

    def return_waiting(self) -> None:
        """Empty the queue, and return its messages to the draft."""
        texts = [job.text for job in self.waiting if job.text]
        self.waiting = []
        if texts:
            self.draft.put_back(merge_messages(*texts))
        self.announce_change()

    async def read_workspace(self) -> None:
        await self.refresh_models()
        await self.services.read_workspace(self.config)
        await self.models.refresh()
        self.report_workspace()
        await self.remeasure()

    def _opened(self, left_behind: str) -> ChatOpened:
        history, folder = self.history, self.config.folder
        return ChatOpened(tuple(history.entries), history.others, folder, self.draft.text, left_behind, history.tokens)

    def _start_prefetch(self) -> None:
        """Let the model prefill the draft, if the chat is shown and idle and no other model is about to load."""
        is_busy = self.running or self.waiting or self.next_model or self.deferred_model or self.awaits_choice
        if self.has_started and self.is_shown and not is_busy:
            self.agent.anticipate(self.draft.upcoming, self.announce_change)

    def _note_mcp_change(self) -> None:
        failed = {state.name: state.detail for state in self.project.mcp.states if state.state == "failed"}
        for name in failed.keys() - self._failed_servers:
            self.emit(Notice(f"The MCP server {name} has failed. {failed[name]}", "/mcp can restart it.", "warning"))
        self._failed_servers = set(failed)
        self.draft.set(self.draft.text, self.draft.upcoming)  # Its tools are counted along with the draft.

    def _next_job(self) -> Job | None:
        if self.comparison and self.comparison.is_decided:
            return Job("/keep", self._end_comparison, compares=True)
        model, self.next_model = self.next_model, None
        if model:
            return Job(model, partial(self._switch, model))
        has_model = self.provider or self.comparison  # Messages wait for one. Commands need not.
        job = next((job for job in self.waiting if has_model or not (job.text and job.is_a_turn)), None)
        if job:
            self.waiting.remove(job)
        return job

    async def _run(self, job: Job) -> None:
        self.running, self._is_stopped = job, False
        self.agent.stop_anticipating()
        self.announce_change()
        try:
            if self.awaits_choice and not job.compares:
                self.waiting.insert(0, job)  # So that its text returns to the draft, with the rest of the queue.
                self.require_no_answers()
            await job.run()
        except Exception as error:  # noqa: BLE001 - A bug in one job must not take the chat and the draft with it.
            self.report([error if isinstance(error, TuffyError) else report_bug(error, self.config.paths)])
            self.return_waiting()
        self.running = None
        self.announce_change()

    def _queued_texts(self) -> list[str]:
        return [*(job.text for job in self.waiting), *(each.as_typed for each in self.held or ())]

    async def _idle(self) -> None:
        """Wait for work. Meanwhile make a title, or else unload a hidden chat's local model."""
        has_answered = self.last_result and self.last_result.outcome == "completed"
        is_untitled = self.config.settings.titles and not self.history.info.titled_by
        is_local = self.provider and self.provider.is_local
        would_evict = is_local and not self.is_shown and not self.config.settings.speed.snapshot_gb
        if self.comparison and self.awaits_choice:
            if not self.is_shown:
                await self.comparison.rest()
        elif has_answered and is_untitled and not self._has_tried_title and not would_evict:
            self.agent.idle.start(Priority.TITLE, self._make_title)
        elif is_local and not self.is_shown:
            await self.agent.model.rest()
        self._start_prefetch()
        await self._has_work.wait()
        self.agent.idle.cancel(Priority.TITLE)

    async def _make_title(self) -> None:
        from tuffy_tui.app.titles import make_title

        await make_title(self.agent)
        self._has_tried_title = True
        self._has_work.set()
        self.announce_change()

    async def _end_comparison(self) -> None:
        comparison = self.comparison
        assert comparison
        try:
            await comparison.end()
        except Exception:  # A quit leaves it in place, so that `close` waits for it.
            self.comparison = None
            raise
        self.comparison = None
        if comparison.kept:
            self.last_result, self.deferred_model = comparison.kept.result, None
            await self._note_model()
            await self.remeasure()

    async def _ask_both(self, comparison: "Comparison", text: str | None, goal: str) -> None:
        try:
            await comparison.ask(text, goal, self.draft.note_sent)
        except TuffyError as error:
            self.report([error])
        self._return_unsaved()

    def _return_unsaved(self) -> None:
        if unsent := self.draft.sending:
            self.draft.sending = ""
            self.return_waiting()  # They were written to follow an answer.
            self.draft.put_back(unsent)

    async def _turn(self, text: str | None, goal: str) -> None:
        """Send `text`, or with `None` retry the last message."""
        typed, leaf = "/continue" if text == CONTINUE else text or "", self.history.leaf
        self.draft.sending = Submission(typed, goal).as_typed
        if self.comparison:
            await self._ask_both(self.comparison, text, goal)
            return
        async with aclosing(self.agent.retry() if text is None else self.agent.send(text, goal=goal)) as events:
            async for event in events:
                self.emit(event)
                if isinstance(event, Recorded) and isinstance(event.entry.body, Prompt):
                    self.draft.note_sent()
                    if event.entry.body.kind == "steer" and self.waiting and self.waiting[0].steers:
                        del self.waiting[0]
        assert isinstance(event, Result)
        self.last_result, provider = event, self.provider
        self.waiting = [job._replace(steers=False) for job in self.waiting]
        if provider and provider.is_unlisted and event.outcome == "completed":
            await self.models.note_use(provider.id, for_next_launch=True)
        if event.outcome == "failed":
            self.return_waiting()
        self._return_unsaved()
        ends = (each.body for each in newest_first(self.history.entries, Stepped, Prompt, Reply))
        has_gone_back = isinstance(next(ends, None), Stepped)
        if event.error and (self.history.leaf == leaf or has_gone_back):  # No reply shows the error.
            self.report([TuffyError(event.error, event.remedy)])
