"""The chats that are open: one on the screen, and any that were left in the middle of a turn, or not fully saved."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

from textual.message import Message
from textual.screen import Screen
from textual.worker import Worker

from tuffy_tui.agent import opening
from tuffy_tui.agent.drafts import put_before
from tuffy_tui.agent.journal import Journal
from tuffy_tui.agent.outfit import Outfit
from tuffy_tui.agent.runtime import Runtime
from tuffy_tui.core.errors import StoreError, TuffyError, UsageError
from tuffy_tui.core.events import Notice
from tuffy_tui.core.paths import abbreviated
from tuffy_tui.text.formatting import one_line
from tuffy_tui.ui.conductor import Conductor
from tuffy_tui.ui.keymap import KEYS
from tuffy_tui.ui.messages import Changed, News, Opened, Sought, Withdrawn
from tuffy_tui.ui.workers import start_worker

_REMEMBERED_PROMPTS = 200
_NEWS = {"asking": "needs your answer", "finished": "has finished"}


class Desk:
    """`current` is the chat on the screen. New chats work in the folder that Tuffy was started in."""

    def __init__(self, runtime: Runtime, screen: Screen[None], on_leaving: Callable[[], None]) -> None:
        self._screen = screen
        self._on_leaving = on_leaving
        self._launch = runtime.launch
        self._history: list[str] = []
        self.current = Conductor(runtime, Journal.new(runtime), self._deliver, self._history)
        self.unseen_openings = 0  # `Opened` messages that the screen has yet to take.
        self._workers: dict[Conductor, list[Worker[None]]] = {self.current: []}
        self._states: dict[Conductor, str] = {}
        self._one_at_a_time = asyncio.Lock()
        self._has_begun = asyncio.Event()  # Keys work before the first chat is opened, but no other may overtake it.
        if self._launch.resume or self._launch.resume_latest:
            self.current.held = []

    @property
    def background(self) -> list[str]:
        """The state of each chat that is not on the screen."""
        return list(self._states.values())

    @property
    def chats(self) -> list[Conductor]:
        return list(self._workers)

    def start(self, remarks: Sequence[Notice]) -> None:
        """`remarks` are shown once the first chat is open."""
        self._run(partial(self._open_first, remarks))
        self._run(self.current.reach.probe)

    def open(self, session: str | None, entry: str = "", query: str = "") -> None:
        """Go to a saved chat, and to `entry` in it, or with `None` to a new one. What is sent meanwhile goes there."""
        if session != self.current.session.id:
            self._on_leaving()
        self.current.held = self.current.held or []
        self._run(partial(self._open, session, entry, query, self.current, self.current.draft))

    def state_of(self, session: str) -> str:
        """`shown`, or for a chat in the background `working`, `asking` or `finished`. Otherwise empty."""
        chat = self._chat_of(session)
        return "shown" if chat is self.current else self._states[chat] if chat else ""

    async def forget(self, session: str) -> None:
        """Stop and close a chat that is about to be deleted."""
        if chat := self._chat_of(session):
            chat.stop()
            if chat is self.current:
                await self._open(None, "", "", chat, chat.draft)
            async with self._one_at_a_time:
                await self._close(chat)
            self.current.announce_change()

    async def reread(self, session: str) -> None:
        """Take note of a chat's new title, pin or archiving."""
        if chat := self._chat_of(session):
            await chat.journal.reread_info()
        self.current.announce_change()

    async def close(self) -> None:
        for chat in list(self._workers):
            await chat.close()

    def _chat_of(self, session: str) -> Conductor | None:
        return next((chat for chat in (self.current, *self._states) if chat.session.id == session), None)

    def _run(self, work: Callable[[], Awaitable[None]]) -> Worker[None]:
        return start_worker(self._screen.app, work, group="desk", exit_on_error=False)

    def _deliver(self, message: Message) -> None:
        self.unseen_openings += isinstance(message, Opened)
        for chat, before in self._states.items() if isinstance(message, Changed) else ():
            is_busy = chat.running or chat.is_at_work
            self._states[chat] = state = "asking" if chat.is_asking else "working" if is_busy else "finished"
            if state != before and state in _NEWS:
                title = one_line(chat.journal.info.title, 40)
                text = f"“{title}” {_NEWS[state]}. Click to go there, or use {KEYS.label('resume')}."
                self._screen.post_message(News(text, chat.session.id))
        self._screen.post_message(message)

    async def _open_first(self, remarks: Sequence[Notice]) -> None:
        async with self._one_at_a_time:
            self._has_begun.set()
            first, runtime = self.current, self.current.runtime
            problems: list[TuffyError] = list(runtime.settings.problems)
            await runtime.read_workspace()
            with suppress(StoreError):
                self._history[:0] = await runtime.store(lambda store: store.recent_prompts(_REMEMBERED_PROMPTS))
            try:
                journal = await Journal.at_launch(runtime)
                chat = await self._prepare(journal) if journal.is_saved else None
            except TuffyError as error:
                chat = None
                problems.append(error)
            if chat:
                chat.next_model = first.next_model
                early, first.waiting = first.waiting, []  # These are bound to the stand-in, which never works.
                problems += [UsageError(f"{job.label} came before the chat was open.", "Try again.") for job in early]
                await self._show(chat, "")
            else:
                await first.recover_draft()
                first.show("")
            self.current.report(problems)
            for remark in (*remarks, *await opening.store_remarks(runtime)):
                self.current.emit(remark)
            self._set_to_work(self.current, partial(_start_first, self.current))
            self._release(first)

    async def _open(self, session: str | None, entry: str, query: str, asked_in: Conductor, draft: str) -> None:
        await self._has_begun.wait()
        async with self._one_at_a_time:
            before = self.current
            try:
                await self._go_to(session, draft if before is asked_in else before.draft)
            except TuffyError as error:
                before.report([error])
            finally:
                is_there = self.current is not before or session in (None, before.session.id)
                self._release(before, is_there=is_there)
            if entry and is_there:
                await _seek(self.current, entry, query)

    async def _go_to(self, session: str | None, draft: str) -> None:
        before = self.current
        if session is None and not (before.journal.entries or before.is_at_work):
            return
        if session and not self._chat_of(session):  # It may be only the start of an id.
            session = (await before.runtime.store(lambda store: store.info(str(session)))).id
        if chat := self._chat_of(session or ""):
            if chat is not before:
                await self._show(chat, draft)
            return
        journal = await Journal.resume(before.runtime, session) if session else Journal.new(before.runtime)
        if chat := await self._prepare(journal):
            provider = before.runtime.slot.provider
            model = before.next_model or before.loading or before.deferred_model or (provider.id if provider else "")
            await self._show(chat, draft, inherits=True)
            self._set_to_work(chat, partial(self._start, chat, before.runtime, model))

    async def _prepare(self, journal: Journal) -> Conductor | None:
        """A conductor that is not on the screen yet. `None` if the user would rather not open the chat."""
        before, notices = self.current, [*journal.notices]
        folder = await self._folder_for(journal, notices)
        if folder is None:
            return None
        trust = self._launch.trust and folder == self._launch.folder
        runtime = before.runtime.sibling(self._launch._replace(folder=folder, trust=trust))
        opening.settle_in(runtime, journal, is_first=not before.has_started)
        chat = Conductor(runtime, journal, self._deliver, self._history)
        chat.hide()
        chat.reach.listings, chat.reach.favourites = before.reach.listings, before.reach.favourites
        self._workers[chat] = []
        await self._recover_draft(chat)
        if folder != before.runtime.launch.folder:
            await runtime.read_workspace()
        for notice in notices:
            chat.emit(notice)
        return chat

    async def _recover_draft(self, chat: Conductor) -> None:
        """That of a chat with no message yet is filed under the folder, so it must not be an open chat's."""
        others = () if chat.journal.is_saved else (self.current, *self._states)
        if all(each.journal.is_saved for each in others):
            for each in others:
                await each.save_draft()
            await chat.recover_draft()

    async def _folder_for(self, journal: Journal, notices: list[Notice]) -> Path | None:
        home, before = self._launch.folder, self.current
        if journal.is_saved and journal.info.folder == before.runtime.folder:
            return before.runtime.launch.folder
        if not journal.is_saved or not (own := await opening.other_folder(home, journal, notices.append)):
            return home
        answers = (f"Work in {abbreviated(own)}", f"Work here, in {abbreviated(home)}")
        text = f"“{journal.info.title}” was in another folder. Its tools read and write in the one that you choose."
        answer = await before.choose("Which folder?", text, answers)
        return (answer and (own if answer == answers[0] else home)) or None

    async def _show(self, chat: Conductor, draft: str, *, inherits: bool = False) -> None:
        """`draft` is what the composer held when the user asked to leave. One that `inherits` gets an idle model."""
        before, self.current = self.current, chat
        self._states.pop(chat, None)
        before.hide()
        if draft != before.draft:  # It is still being written, so it stays under the user's hands.
            before.note_draft(draft := "")
        is_left_running = before.is_at_work or before.journal.is_behind
        if is_left_running:
            self._states[before] = "working" if before.is_at_work else "finished"
        elif inherits:
            chat.runtime.slot.provider = before.runtime.slot.provider
        chat.show(draft)
        self._release(before)
        if not is_left_running:
            await chat.runtime.slot.rejoin()  # Or the last hold on a model that both use would go with this chat.
            chat.note_draft(chat.draft)
            await self._close(before, chat if inherits else None)

    async def _start(self, chat: Conductor, before: Runtime, last_model: str) -> None:
        runtime = chat.runtime
        if runtime.folder != before.folder:
            chat.tell_of_workspace()
        else:
            for notice in Outfit(runtime, chat.journal).warnings():
                chat.emit(notice)
        if before.launch.profile and not chat.journal.is_saved:
            with suppress(UsageError):  # Another folder may not have it.
                await opening.use_profile(runtime, chat.journal, before.launch.profile, chat.emit)
        model = await opening.own_model(runtime, chat.journal, chat.emit) or last_model or await runtime.usual_model()
        provider = runtime.slot.provider
        if provider and (provider.id, before.own, before.folder) == (model, runtime.own, runtime.folder):
            model = None
        elif model and await self._would_crowd(runtime, model):
            chat.deferred_model, model = model, None
            chat.emit(Notice("Another chat is using another local model. This one's loads when you send a message."))
        chat.begin(model or (chat.deferred_model if chat.waiting else None))
        await chat.remeasure()

    async def _would_crowd(self, runtime: Runtime, model: str) -> bool:
        """Only looking at a chat must not take memory and time from a turn that is running."""
        busy = [provider for chat in self._states if chat.running and (provider := chat.runtime.slot.provider)]
        preset = await runtime.preset_of(model) if busy else None
        others = [each for each in busy if each.is_local and preset and each.preset.model != preset.model]
        return bool(others and preset and preset.provider == "local")

    def _set_to_work(self, chat: Conductor, start: Callable[[], Awaitable[None]]) -> None:
        self._workers[chat] = [
            self._run(partial(chat.work, start)),
            self._run(chat.watch_draft),
            self._run(partial(chat.journal.keep_trying, chat.emit)),
        ]

    def _release(self, chat: Conductor, *, is_there: bool = True) -> None:
        """Pass on what was sent while another chat was being opened, or hand it back if that came to nothing."""
        held, chat.held = chat.held or [], None
        if held and not is_there:
            chat.give_back(put_before(*(text for text, _ in held)))
        for text, goal in held if is_there else ():
            self.current.send(text, goal=goal)

    async def _close(self, chat: Conductor, heir: Conductor | None = None) -> None:
        self._states.pop(chat, None)
        for worker in self._workers.get(chat, ()):
            worker.cancel()
        await chat.session.close()
        if heir:
            left, taken = chat.runtime.slot, heir.runtime.slot
            taken.provider, taken.health, taken.is_resting = left.provider, left.health, left.is_resting
            left.provider = None
        await chat.close()
        self._workers.pop(chat, None)


async def _start_first(chat: Conductor) -> None:
    runtime = chat.runtime
    chat.tell_of_workspace()
    await chat.reach.refresh()
    try:
        model = await opening.first_model(runtime, chat.journal, chat.emit)
    except UsageError as error:  # The profile is unknown, and the chat starts without it.
        chat.report([error])
        runtime.launch = runtime.launch._replace(profile=None)
        model = await opening.first_model(runtime, chat.journal, chat.emit)
    chat.begin(model)


async def _seek(chat: Conductor, entry: str, query: str) -> None:
    """A message on another branch is shown once nothing is being written on this one."""
    from tuffy_tui.agent import undo
    from tuffy_tui.agent.branches import go_to

    def is_elsewhere() -> bool:
        return any(each.id == entry for each in chat.journal.others)

    async def show() -> None:
        if is_elsewhere() and (undone := undo.open_undo(chat.journal)) and undone.reversals:
            chat.post(Withdrawn(await undo.redo(chat.journal, chat.runtime.folder, chat.emit)))
        if is_elsewhere():
            await go_to(chat.journal, [entry], chat.emit)
            await chat.remeasure()
        chat.post(Sought(entry, query))

    if is_elsewhere():
        chat.enqueue("Go to the branch of that message", show)
    else:
        await show()
