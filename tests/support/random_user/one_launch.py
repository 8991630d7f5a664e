"""From a launch to its end: the user acts, and now and then stops to see that all is as it should be."""

import asyncio
import faulthandler
import sys
import time
from contextlib import suppress
from pathlib import Path

from textual.worker import Worker, WorkerState

from tests.support.random_user.actions import Actions, has_caught_up, uses_an_engine
from tests.support.random_user.feature_actions import FeatureActions
from tests.support.textual_internals import task_of
from tests.support.user import strips_of
from tuffy_tui.app.chats import ChatManager
from tuffy_tui.app.session import AgentSession
from tuffy_tui.config.launch import LaunchOptions
from tuffy_tui.core.errors import TuffyError
from tuffy_tui.ui.app import TuffyApp
from tuffy_tui.ui.transcript.items import ReplyItem
from tuffy_tui.ui.workers import WorkFailed

SECONDS_TO_A_HANG = 60
_SECONDS_FOR_AN_ENGINE, _SECONDS_TO_SAVE = 4, 10
_ACTIONS_BETWEEN_RESTS = 40
_ACTIONS_IN_A_LAUNCH = (20, 300)


class OneLaunch:
    def __init__(self, run):
        self._run, self._tracker, self._rng = run, run.tracker, run.rng

    async def play(self):
        asyncio.get_running_loop().set_exception_handler(self._run.note_loop_error)
        await self._run_a_script()
        resumes, trusts = self._run.done > 0 and self._rng.random() < 0.5, self._rng.random() < 0.6
        chats = ChatManager(LaunchOptions(Path.cwd(), resume_latest=resumes, trust=trusts))
        await chats.read_settings()
        self._app = app = TuffyApp(chats)
        self._watch = asyncio.create_task(self._report_a_hang())
        async with app.run_test(size=(80, 24), notifications=True, message_hook=self._observe):
            self._screen = app.chat_screen
            kind = Actions if self._run.is_steady else FeatureActions
            self._actions = kind(app, self._rng, self._tracker, self._run.note)
            try:
                await self._use()
            except AssertionError as error:
                rows = (strip.text.rstrip() for strip in strips_of(app))
                self._run.fail("\n".join([str(error), *rows]))
            self._tracker.note_quitting(self._screen)

    async def _run_a_script(self):
        """Its chat is listed under Scripts. The user may have removed the model, or spoiled the settings."""
        with suppress(TuffyError):
            async with await AgentSession.open("plain", tools=False) as session:
                async for _ in session.send(f"A script asks {self._tracker.new_mark()}."):
                    pass

    async def _report_a_hang(self):
        """The threads' stacks, which end a stuck run, do not say what a task is waiting for."""
        done = None
        while done != (done := self._run.done):
            await asyncio.sleep(1.4 * SECONDS_TO_A_HANG)
        for task in asyncio.all_tasks():
            self._run.fail(f"{task.get_name()}: {' > '.join(_awaited_by(task))}")
        self._run.report()

    @property
    def _is_over(self):
        return self._app.return_code is not None

    async def _use(self):
        run = self._run
        last = min(run.actions, run.done + self._rng.randint(*_ACTIONS_IN_A_LAUNCH))
        patience = 1 if run.is_steady else self._rng.choice((0.3, 0.5, 0.9))
        if run.is_steady or not run.done:
            await self._rest()
        while run.done < last and not self._is_over and not run.has_failed:
            faulthandler.dump_traceback_later(3 * SECONDS_TO_A_HANG, exit=True, file=sys.__stderr__)  # If it is stuck.
            run.counts[await self._actions.act()] += 1
            if self._rng.random() < patience:
                await self._until(self._has_caught_up, "It stopped taking input.")
            if self._is_over:
                return
            self._tracker.look(self._screen)
            run.seen.update(self._reached())
            if run.done % _ACTIONS_BETWEEN_RESTS == 0:
                await self._rest()
        await self._actions.press("ctrl+q")  # If it asks first, it is ended as by a signal.
        await self._until(self._has_caught_up, "It stopped taking input.")

    def _reached(self):
        """For telling how much of the app a run has reached."""
        chat = self._screen
        parts = (self._app.screen, chat.questions.panel, *chat.transcript.items[-3:])
        return {type(part).__name__ for part in parts if part} | {each.kind for each in chat.composer.attachments}

    def _observe(self, message):
        self._run.features.observe(message)
        if isinstance(message, Worker.StateChanged) and message.state == WorkerState.ERROR:
            self._run.note_error(message.worker.error)
        elif isinstance(message, WorkFailed) and not isinstance(message.error, TuffyError):
            self._run.note_error(message.error)

    async def _until(self, condition, complaint):
        deadline = time.monotonic() + SECONDS_TO_A_HANG
        await asyncio.sleep(0.005)
        while not (self._is_over or condition()):
            assert time.monotonic() < deadline, complaint
            await asyncio.sleep(0.005)

    def _has_caught_up(self):
        return has_caught_up(self._app)

    async def _rest(self):
        """With the server calm and each question waved away, all work has to end by itself."""
        self._run.note("rest")
        self._run.server.calm.set()
        started = worked = time.monotonic()
        while not self._is_over and (complaint := (work := self._unfinished_work()) or self._losses()):
            now = time.monotonic()
            waited, worked = now - started, now if work else worked
            assert waited < SECONDS_TO_A_HANG and now - worked < _SECONDS_TO_SAVE, complaint
            self._stop_slow_engines(waited)
            if self._app.screen is not self._screen or self._screen.questions.panel:
                await self._actions.press("escape")
                await self._until(self._has_caught_up, "It stopped taking input.")
            await asyncio.sleep(0.05 + waited / 10)
        self._run.server.calm.clear()

    def _stop_slow_engines(self, waited):
        """A model with random weights writes to its limit, which on a busy machine would pass for a hang."""
        for chat in self._screen.chats.open_chats if waited > _SECONDS_FOR_AN_ENGINE else ():
            if chat.running and uses_an_engine(chat):
                self._run.note("stop a local model")
                chat.stop()

    def _unfinished_work(self):
        screen, chat = self._screen, self._screen.chat
        commands = [worker for worker in self._app.workers if worker.group == "command" and worker.is_running]
        items = (item for view in (screen.transcript, *screen.answers) for item in view.items)
        signs = {
            "a dialog": self._app.screen is not screen,
            "an approval": screen.questions.is_waiting,
            "the start": not chat.has_started,
            "a chat being opened": chat.held is not None,
            "a job": chat.running or chat.next_model or chat.is_working,
            "another chat": "working" in screen.chats.background,
            "an attachment": screen.attacher.queue.pending,
            f"a command, in {[_awaited_by(task_of(each))[-3:] for each in commands]}": commands,
            "a live reply": any(isinstance(item, ReplyItem) and not item.ending for item in items),
        }
        return ", ".join(f"It never came to rest: {name}" for name, sign in signs.items() if sign)

    def _losses(self):
        self._tracker.look(self._screen)
        lost = self._tracker.lost()
        return lost and f"Lost: {lost}"


def _awaited_by(task):
    step, names = task.get_coro(), []
    while hasattr(step, "cr_await"):
        step, names = step.cr_await, [*names, step.__qualname__]
    return names
