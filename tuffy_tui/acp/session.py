"""One chat in an editor."""

import asyncio
import sys
from collections import deque
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from acp import schema

from tuffy_tui.acp import questions, state
from tuffy_tui.acp.commands import EditorFrontEnd, is_a_command, may_be_custom, run_line
from tuffy_tui.acp.editor import Editor
from tuffy_tui.acp.prompts import Block, attachments_of, typed_text
from tuffy_tui.acp.transcript import EditorTranscript
from tuffy_tui.app.chat import Chat
from tuffy_tui.app.chat_status import chosen_model
from tuffy_tui.app.chats import ChatManager, Worker
from tuffy_tui.app.jobs import Submission
from tuffy_tui.app.startup import first_model
from tuffy_tui.app.updates import ApprovalWanted, ChoiceWanted, EventBatch, StateChanged, Update
from tuffy_tui.core.attachments import gist, joined
from tuffy_tui.core.errors import NoModelError, TuffyError, UsageError
from tuffy_tui.core.events import Event, Moved, Notice, Progress, Result, ToolOutput
from tuffy_tui.core.markdown import fenced

T = TypeVar("T")
_SECONDS_FOR_MCP_SERVERS, _SECONDS_TO_OPEN = 10, 120
_SECONDS_BETWEEN_STATES, _SECONDS_BETWEEN_LOOKS = 0.1, 0.5
_STOP_REASONS: dict[str | None, schema.StopReason] = {
    "max_tokens": "max_tokens",
    "window": "max_tokens",
    "max_turns": "max_turn_requests",
    "max_tool_rounds": "max_turn_requests",
}


class UnsavedFileQuestion(NamedTuple):
    """The question about a file whose `text` in the editor is not on disk."""

    path: Path
    text: str
    answer: asyncio.Future[bool]


Pending = Event | ApprovalWanted | ChoiceWanted | UnsavedFileQuestion | str  # A string is a command's Markdown.


@dataclass
class Outcome:
    """How the work of a prompt went. Those that overlap share one, and `prompts` counts the unanswered."""

    prompts: int = 0
    is_command: bool = False
    is_cancelled: bool = False
    has_moved: bool = False
    has_no_model: bool = False
    result: Result | None = None
    error: BaseException | None = None
    last_problem: str = ""


class Session:
    """Runs an editor's prompts on a chat.

    An editor shows messages and questions only during a prompt, so those that come between two wait for the next.
    """

    def __init__(self, chats: ChatManager, editor: Editor) -> None:
        self.id = editor.session
        self._chats = chats
        self._editor = editor
        self._transcript = EditorTranscript(editor)
        self._front_end = EditorFrontEnd(chats, self._queue)
        self._pending = deque[Pending]()
        self._outcome = Outcome()
        self._workers: set[asyncio.Future[object]] = set()
        self._picked_model = ""
        self._is_closed = False
        self._sent_state: dict[type, Any] = {}
        self._state_sender: asyncio.Task[None] | None = None
        self._has_news, self._has_new_state = asyncio.Event(), asyncio.Event()
        self._sending = asyncio.Lock()
        chats.subscribe(self._receive)

    @property
    def chat(self) -> Chat:
        return self._chats.current

    @property
    def is_answering(self) -> bool:
        return self._outcome.prompts > 0

    async def start(self) -> None:
        """Open the chat. Its model goes on loading."""
        self._chats.start(())
        async with asyncio.timeout(_SECONDS_TO_OPEN):
            await self._until(lambda: self.chat.has_started)
        self._chats.start_worker = self._start_worker  # From here on, workers are those of commands.
        self.chat.agent.permissions.is_saved = self._is_saved

    def introduce(self) -> dict[str, Any]:
        """The fields of the response that opens the session. The rest of its state follows that."""
        self._sent_state.clear()
        self._has_new_state.set()
        self._state_sender = self._state_sender or asyncio.create_task(self._keep_sending_state())
        return {"modes": state.modes(self.chat), "config_options": state.options(self.chat)}

    async def replay(self) -> None:
        await EditorTranscript(self._editor).replay(self.chat)

    async def prompt(self, blocks: Sequence[Block]) -> schema.StopReason:
        """Run a message or a command, and send all that follows from it. Raises `TuffyError` if it failed."""
        await self._until(lambda: not (self.is_answering and self._outcome.is_cancelled))
        if not self.is_answering:
            self._outcome, self._transcript = Outcome(), EditorTranscript(self._editor)
        outcome = self._outcome
        outcome.prompts += 1
        self._start_worker(partial(self._submit, blocks))
        try:
            async with self._sending:
                await self._follow()
        except BaseException:  # The request was withdrawn, or the editor has left.
            self.cancel()
            self._pending.clear()
            raise
        else:
            return await self._conclude(outcome)
        finally:
            outcome.prompts -= 1
            self._has_news.set()

    def cancel(self) -> None:
        if self.is_answering:
            self._outcome.is_cancelled = True
            for worker in self._workers:
                worker.cancel()
            self.chat.stop()

    async def set_option(self, option: str, value: str) -> None:
        if value not in state.values_of(self.chat, option):
            raise UsageError(f"Tuffy has no {option} named {value}.", "Pick one from the menu.")
        if option != state.MODEL:
            await run_line(self._front_end.context, f"/{'permissions' if option == state.MODE else 'think'} {value}")
        elif value not in (chosen_model(self.chat), state.NO_MODEL):
            self._picked_model = value
            self.chat.switch(value)

    async def close(self) -> None:
        """Stop all work and save the chat. A message that was not sent yet becomes its draft in the app."""
        self._is_closed = True
        self._has_news.set()
        tasks: list[asyncio.Future[Any]] = [*self._workers, *filter(None, [self._state_sender])]
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
        await asyncio.shield(self._chats.close())
        with suppress(OSError):  # The editor may be gone.
            for line in self._chats.services.exit_messages:
                print(f"tuffy: {line}", file=sys.stderr)

    def _receive(self, update: Update) -> None:
        if isinstance(update, EventBatch):
            self._pending += (each for each in update.take() if self.is_answering or isinstance(each, Notice))
        elif isinstance(update, ApprovalWanted | ChoiceWanted):
            self._pending.append(update)
        elif isinstance(update, StateChanged):
            self._has_new_state.set()
        self._has_news.set()

    def _queue(self, item: Pending) -> None:
        self._pending.append(item)
        self._has_news.set()

    def _start_worker(self, work: Callable[[], Awaitable[object]]) -> Worker:
        def end(worker: asyncio.Future[object]) -> None:
            self._workers.remove(worker)
            if not worker.cancelled() and worker.exception():
                self._outcome.error = worker.exception()
            self._has_news.set()

        self._workers.add(worker := asyncio.ensure_future(work()))
        worker.add_done_callback(end)
        return worker

    async def _until(self, condition: Callable[[], bool]) -> None:
        while not condition():
            self._has_news.clear()
            await self._has_news.wait()

    async def _submit(self, blocks: Sequence[Block]) -> None:
        chat, context, outcome = self.chat, self._front_end.context, self._outcome
        typed, picked, self._picked_model = typed_text(blocks, chat.config.folder), self._picked_model, ""
        if may_be_custom(typed):  # It may be a server's prompt, and its turn needs their tools.
            await chat.project.mcp.settled(_SECONDS_FOR_MCP_SERVERS)
        outcome.is_command = is_command = is_a_command(context, typed)
        if not is_command:
            chat.draft.set(typed, "")  # So that it is on disk while it waits.
        # A command needs no model, but it may start a turn, and that must not go to the one from before a pick.
        needs_model = not is_command or (picked and not typed.startswith("/model"))
        if needs_model and not await self._has_model(picked):
            outcome.has_no_model = True
            return
        self._front_end.attachments = attachments = await attachments_of(blocks, chat, self._editor)
        if is_command:
            await run_line(context, typed)
        elif typed.strip() or attachments:
            await chat.project.mcp.settled(_SECONDS_FOR_MCP_SERVERS)
            chat.submit(Submission(joined(attachments, typed)))
            chat.draft.set("")
        else:
            raise UsageError("The message is empty.", "Write something to send.")

    async def _has_model(self, picked: str) -> bool:
        """Wait for the model, and load again one that has failed. After one was `picked`, no other will do."""
        chat = self.chat
        if not (wanted := picked or chosen_model(chat) or await first_model(chat.agent, chat.models, chat.emit)):
            raise NoModelError("There is no model yet.", "Send /get to see a download that suits this machine.")
        if wanted != chosen_model(chat) or chat.deferred_model:
            chat.switch(wanted)
        await self._until(lambda: not (chat.next_model or chat.loading))
        return bool(chat.provider and picked in ("", chat.provider.id))

    async def _conclude(self, outcome: Outcome) -> schema.StopReason:
        """Say how the prompt ended."""
        chat, transcript = self.chat, self._transcript
        await transcript.end_progress(has_failed=outcome.is_cancelled or bool(outcome.error))
        if self._is_closed:
            return "cancelled"
        unsent, result = chat.draft.text, outcome.result
        chat.draft.set("")  # The editor still shows it.
        await self._send_state()
        if outcome.is_cancelled:
            return "cancelled"
        failure = TuffyError(result.error, result.remedy) if result and result.outcome == "failed" else None
        error = outcome.error or failure
        if isinstance(error, TuffyError):
            await transcript.tell(str(error))  # An editor may report an error as a crash, without its text.
        if error and not (outcome.is_command and isinstance(error, UsageError)):
            raise error
        if outcome.has_no_model:
            again = f"Send it again to use {chat.provider.name}" if chat.provider else "Send it again to retry"
            remedy = f"{again}, or first pick a model with the menu or /model."
            raise TuffyError(f"The message was not sent. {outcome.last_problem}".strip(), remedy)
        if result and result.error:
            await transcript.tell(f"{result.error} {result.remedy}")
        if outcome.is_command and outcome.has_moved and not result:
            await transcript.tell("The chat is now on another branch. Open it again to see it as the model does.")
        if unsent:
            await transcript.say(f"Not sent:\n\n{fenced(gist(unsent))}")
        if outcome.is_command and transcript.is_empty:
            await transcript.tell("Done.")
        return _STOP_REASONS.get(result.stop_reason, "end_turn") if result else "end_turn"

    async def _follow(self) -> None:
        """Send what the chat does, and ask its questions, until it has nothing left to do."""
        while True:
            self._has_news.clear()
            while self._pending:
                await self._pass_on(self._pending.popleft())
            chat = self.chat
            has_jobs = chat.running or chat.next_model or any(chat.provider or not job.text for job in chat.waiting)
            if self._is_closed or not (has_jobs or self._workers):
                chat.return_waiting()  # What is left waits for a model.
                return
            if self._outcome.is_cancelled:  # A job may have begun since.
                chat.agent.cancel()
            if progress := self._front_end.context.downloads.progress:
                await self._transcript.show(progress)
            with suppress(TimeoutError):
                async with asyncio.timeout(_SECONDS_BETWEEN_LOOKS):
                    await self._has_news.wait()

    async def _pass_on(self, item: Pending) -> None:
        editor, transcript, following = self._editor, self._transcript, self._pending[0] if self._pending else None
        match item:
            case str():
                await transcript.say(item)
            case ApprovalWanted(approval, answer):
                await _relay(partial(questions.approve, editor, transcript, approval), answer)
            case ChoiceWanted(answer=choice) if self._outcome.is_cancelled and not choice.done():
                choice.set_result(None)
            case ChoiceWanted(heading, text, labels, choice):
                await _relay(partial(questions.choose, editor, transcript, heading, text, labels), choice)
            case UnsavedFileQuestion(path, text, is_saved):
                await _relay(partial(questions.settle_unsaved, editor, transcript, path, text), is_saved)
            case ToolOutput(id, text) if isinstance(following, ToolOutput):
                self._pending[0] = ToolOutput(id, text + following.text)
            case Progress() if isinstance(following, Progress):
                pass
            case Notice(text, level="error"):
                if text != self._outcome.last_problem:  # A load that failed before the prompt was tried again.
                    await transcript.show(item)
                self._outcome.last_problem = text
            case Result():
                self._outcome.result = item
            case Moved():
                self._outcome.has_moved = True
            case _:
                await transcript.show(item)

    async def _is_saved(self, path: Path) -> bool:
        if (text := await self._editor.unsaved_text(path)) is None:
            return True
        self._queue(question := UnsavedFileQuestion(path, text, asyncio.get_running_loop().create_future()))
        return await question.answer

    async def _keep_sending_state(self) -> None:
        while await self._has_new_state.wait():
            await asyncio.sleep(_SECONDS_BETWEEN_STATES)  # The first must also come after the session's id.
            self._has_new_state.clear()
            await self._send_state()

    async def _send_state(self) -> None:
        for update in list(state.updates(self._front_end.context)):
            if self._sent_state.get(type(update)) != update:
                self._sent_state[type(update)] = update
                await self._editor.send(update)


async def _relay(ask: Callable[[], Awaitable[T]], answer: asyncio.Future[T]) -> None:
    """Ask the editor and give the chat its answer, unless the chat withdraws the question first."""
    if answer.done():
        return
    asking = asyncio.ensure_future(ask())
    try:
        await asyncio.wait([asking, answer], return_when=asyncio.FIRST_COMPLETED)
    finally:
        asking.cancel()
    await asyncio.wait([asking])
    if not answer.done():
        answer.set_result(asking.result())
