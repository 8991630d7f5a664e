"""The chats that are open: one on the screen, and any that were left in mid-turn, undecided or not fully saved."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, Protocol

from tuffy_tui.agent.config import ChatConfig
from tuffy_tui.agent.history.history import History
from tuffy_tui.app import startup
from tuffy_tui.app.chat import Chat
from tuffy_tui.app.chat_status import chosen_model
from tuffy_tui.app.services import Services
from tuffy_tui.app.updates import BackgroundAlert, Deliver, StateChanged, Update
from tuffy_tui.config.launch import LaunchOptions
from tuffy_tui.core.attachments import merge_messages
from tuffy_tui.core.errors import StoreError, TuffyError, UsageError
from tuffy_tui.core.events import Notice
from tuffy_tui.core.gc_control import collect_frozen
from tuffy_tui.core.paths import abbreviated
from tuffy_tui.text.formatting import one_line

_RECENT_PROMPTS = 200
_ENTRIES_OF_A_LONG_CHAT = 2000
_ALERTS = {"asking": "needs your answer", "finished": "has finished"}


class Worker(Protocol):
    def cancel(self) -> object: ...


StartWorker = Callable[[Callable[[], Awaitable[object]]], Worker]


class ChatManager:
    """Opens, switches and closes chats. `current` is the one shown. New ones work in the folder of the launch."""

    def __init__(self, launch: LaunchOptions) -> None:
        self.services = Services(is_incognito=launch.incognito, is_person=True)
        self.sent_messages: list[str] = []  # Of all chats, oldest first.
        self.start_worker: StartWorker = self._start_task  # A front end that sets its own cancels them itself.
        self._listener: Deliver = lambda _: None
        self._on_leaving: Callable[[], None] = lambda: None
        self._launch = launch
        self._tasks: set[asyncio.Future[object]] = set()
        config = self.services.join(launch)
        self.current = Chat(self.services, config, startup.new_history(self.services, config), self._deliver)
        self._workers: dict[Chat, list[Worker]] = {self.current: []}
        self._background: dict[Chat, str] = {}
        self._switching = asyncio.Lock()
        # Keys work before the first chat is opened, but no other may overtake it.
        self._is_first_opening = asyncio.Event()
        self._first_history: asyncio.Future[History] | None = None
        if self._launch.resume or self._launch.resume_latest:
            self.current.held = []

    @property
    def background(self) -> list[str]:
        """The state of each open chat that is not shown."""
        return list(self._background.values())

    @property
    def open_chats(self) -> list[Chat]:
        return list(self._workers)

    def subscribe(self, listener: Deliver, on_leaving: Callable[[], None] = lambda: None) -> None:
        """`listener` gets every update. `on_leaving` is called before a switch, to bring the draft up to date."""
        self._listener, self._on_leaving = listener, on_leaving

    async def read_settings(self) -> None:
        await self.services.read_settings(self.current.config)

    def load_first_history(self) -> asyncio.Future[History]:
        """Start reading the chat that the launch names. A front end can call it early, since a long one is slow."""
        if not self._first_history:
            self._first_history = asyncio.ensure_future(startup.history_at_launch(self.services, self.current.config))
        return self._first_history

    def start(self, notices: Sequence[Notice]) -> None:
        """Open the first chat, and show `notices` in it."""
        self.start_worker(partial(self._open_first, notices))
        self.start_worker(self.current.models.probe)

    def open(self, session: str | None, entry: str = "", query: str = "") -> None:
        """Switch to a saved chat and reveal `entry`, or with `None` to a new chat. Messages sent meanwhile follow."""
        if session != self.current.agent.id:
            self._on_leaving()
        self.current.held = self.current.held or []
        self.start_worker(partial(self._open, session, entry, query, self.current, self.current.draft.text))

    def state_of(self, session: str) -> str:
        """`shown`, or for a chat in the background `working`, `asking` or `finished`. Otherwise empty."""
        chat = self._chat_of(session)
        return "shown" if chat is self.current else self._background[chat] if chat else ""

    def hides_answers(self, session: str) -> bool:
        """Whether that chat awaits a blind choice. Its saved answers would tell the models."""
        chat = self._chat_of(session)
        return bool(chat and chat.comparison and chat.comparison.is_blind and chat.awaits_choice)

    async def close_for_deletion(self, session: str) -> None:
        """Stop and close a chat that is about to be deleted."""
        if chat := self._chat_of(session):
            chat.stop()
            if chat is self.current:
                await self._open(None, "", "", chat, "")  # What was never sent moves along, and is not deleted.
            async with self._switching:
                await self._close(chat)
            self.current.announce_change()

    async def reread_info(self, session: str) -> None:
        """Reload a chat's title, and whether it is pinned or archived."""
        if chat := self._chat_of(session):
            await chat.history.reread_info()
        self.current.announce_change()

    async def close(self) -> None:
        """Stop all work, and close every chat."""
        tasks: list[asyncio.Future[Any]] = [*self._tasks, *filter(None, [self._first_history])]
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
        for chat in self.open_chats:
            await chat.close()

    def _start_task(self, work: Callable[[], Awaitable[object]]) -> Worker:
        self._tasks.add(task := asyncio.ensure_future(work()))
        task.add_done_callback(self._tasks.remove)
        return task

    def _chat_of(self, session: str) -> Chat | None:
        return next((chat for chat in (self.current, *self._background) if chat.agent.id == session), None)

    def _deliver(self, update: Update) -> None:
        if isinstance(update, StateChanged):
            self._update_background()
        self._listener(update)

    def _update_background(self) -> None:
        for chat, before in self._background.items():
            is_busy = chat.running or chat.is_working
            self._background[chat] = state = "asking" if chat.is_asking else "working" if is_busy else "finished"
            if state != before and state in _ALERTS:
                text = f"“{one_line(chat.history.info.title, 40)}” {_ALERTS[state]}."
                self._listener(BackgroundAlert(text, chat.agent.id))

    async def _open_first(self, notices: Sequence[Notice]) -> None:
        async with self._switching:
            self._is_first_opening.set()
            first, services = self.current, self.services
            problems: list[TuffyError] = list(first.config.settings.problems)
            await services.read_workspace(first.config)
            with suppress(StoreError):
                self.sent_messages[:0] = await services.store(lambda store: store.recent_prompts(_RECENT_PROMPTS))
            try:
                history = await self.load_first_history()
                chat = await self._prepare(history) if history.is_saved else None
            except TuffyError as error:
                chat = None
                problems.append(error)
            self._first_history = None
            if chat:
                chat.next_model = first.next_model
                early, first.waiting = first.waiting, []  # They are bound to the placeholder, which runs no jobs.
                problems += [UsageError(f"{job.label} came before the chat was open.", "Try again.") for job in early]
                await self._show(chat, "")
            else:
                await first.draft.recover()
                first.show("")
            self.current.report(problems)
            for notice in (*notices, *await startup.store_notices(services)):
                self.current.emit(notice)
            self._start_workers(self.current, partial(_start_first, self.current))
            self._release_held(first)

    async def _open(self, session: str | None, entry: str, query: str, asked_in: Chat, draft: str) -> None:
        await self._is_first_opening.wait()
        async with self._switching:
            before = self.current
            try:
                await self._go_to(session, draft if before is asked_in else before.draft.text)
            except TuffyError as error:
                before.report([error])
            finally:
                has_opened = self.current is not before or session in (None, before.agent.id)
                self._release_held(before, has_opened=has_opened)
            if entry and has_opened:
                await _reveal(self.current, entry, query)

    async def _go_to(self, session: str | None, draft: str) -> None:
        before = self.current
        if session is None and not (before.history.entries or before.is_working):
            return
        if session and not self._chat_of(session):  # It may be only the start of an id.
            session = (await self.services.store(lambda store: store.info(str(session)))).id
        if chat := self._chat_of(session or ""):
            if chat is not before:
                await self._show(chat, draft)
            return
        history = (
            await startup.saved_history(self.services, session)
            if session
            else startup.new_history(self.services, before.config)
        )
        if chat := await self._prepare(history):
            model = chosen_model(before)
            await self._show(chat, draft, takes_model=True)
            self._start_workers(chat, partial(self._start, chat, before.config, model))

    async def _prepare(self, history: History) -> Chat | None:
        """Make a chat that is not shown yet. `None` if the user cancels the question about its folder."""
        before, notices = self.current, [*history.notices]
        folder = await self._folder_for(history, notices)
        if folder is None:
            return None
        trust = self._launch.trust and folder == self._launch.folder
        config = self.services.join(self._launch._replace(folder=folder, trust=trust))
        startup.restore_settings(config, history, is_first=not before.has_started)
        chat = Chat(self.services, config, history, self._deliver)
        chat.hide()
        chat.models.listings, chat.models.favourites = before.models.listings, before.models.favourites
        self._workers[chat] = []
        await self._recover_draft(chat)
        if folder != before.config.launch.folder:
            await self.services.read_workspace(config)
        for notice in notices:
            chat.emit(notice)
        return chat

    async def _recover_draft(self, chat: Chat) -> None:
        """Load the chat's draft. New chats keep theirs under the folder, so only one open new chat may load it."""
        others = () if chat.history.is_saved else (self.current, *self._background)
        if all(each.history.is_saved for each in others):
            for each in others:
                await each.draft.save()
            await chat.draft.recover()

    async def _folder_for(self, history: History, notices: list[Notice]) -> Path | None:
        home, before = self._launch.folder, self.current
        if history.is_saved and history.info.folder == before.config.folder:
            return before.config.launch.folder
        if not history.is_saved or not (own := await startup.other_folder(home, history, notices.append)):
            return home
        if self._launch.in_editor:
            notices.append(Notice(f"This chat was in {abbreviated(own)}, and now works in {abbreviated(home)}."))
            return home
        answers = (f"Work in {abbreviated(own)}", f"Work here, in {abbreviated(home)}")
        text = f"“{history.info.title}” was started in another folder. Choose the folder that its tools work in."
        answer = await before.choose("Which folder?", text, answers)
        return {answers[0]: own, answers[1]: home}.get(answer or "")

    async def _show(self, chat: Chat, draft: str, *, takes_model: bool = False) -> None:
        """Make `chat` current. `draft` is the text at the time of asking. It may take over the last chat's model."""
        before, self.current = self.current, chat
        self._background.pop(chat, None)
        before.hide()
        if draft != before.draft.text:  # The user has typed on since asking to leave, so the text moves along.
            before.draft.set(draft := "")
        is_left_running = before.is_working or before.awaits_choice or before.history.is_behind
        if is_left_running:
            self._background[before] = "working" if before.is_working else "finished"
        elif takes_model:
            chat.agent.model.provider = before.provider
        chat.show(draft)
        self._release_held(before)
        if not is_left_running:
            await chat.agent.model.rejoin()  # First, or closing `before` would unload a model that both use.
            chat.draft.refresh()
            await self._close(before, chat if takes_model else None)

    async def _start(self, chat: Chat, before: ChatConfig, last_model: str) -> None:
        if chat.config.folder != before.folder:
            chat.report_workspace()
        else:
            for notice in chat.agent.toolset.warnings():
                chat.emit(notice)
        if before.launch.profile and not chat.history.is_saved:
            with suppress(UsageError):  # Another folder may not have it.
                await startup.use_profile(chat.agent, before.launch.profile, chat.emit)
        own = await startup.own_model(chat.models, chat.history, chat.emit)
        model = own or last_model or await chat.models.usual_model()
        is_alike = (before.own, before.folder) == (chat.config.own, chat.config.folder)
        if chat.provider and chat.provider.id == model and is_alike:
            model = None
        elif model and await self._would_compete(chat, model):
            chat.deferred_model, model = model, None
            chat.emit(Notice("Another chat is using a different local model. This one loads at your next message."))
        chat.begin(model or (chat.deferred_model if chat.waiting else None))
        await chat.remeasure()

    async def _would_compete(self, opened: Chat, model: str) -> bool:
        """Whether loading `model` would take memory and time from a turn that is running."""
        busy = [chat.provider for chat in self._background if chat.running and chat.provider]
        preset = await opened.models.preset_of(model) if busy else None
        others = [each for each in busy if each.is_local and preset and each.preset.model != preset.model]
        return bool(others and preset and preset.provider == "local")

    def _start_workers(self, chat: Chat, start: Callable[[], Awaitable[None]]) -> None:
        self._workers[chat] = [
            self.start_worker(partial(chat.run_jobs, start)),
            self.start_worker(chat.watch_draft),
            self.start_worker(partial(chat.history.keep_trying, chat.emit)),
        ]

    def _release_held(self, chat: Chat, *, has_opened: bool = True) -> None:
        """Send the messages that were held while a chat was opening, or return them to the draft if it failed."""
        held, chat.held = chat.held or [], None
        if has_opened:
            for message in held:
                self.current.submit(message)
        elif held:
            chat.draft.put_back(merge_messages(*(each.as_typed for each in held)))

    async def _close(self, chat: Chat, successor: Chat | None = None) -> None:
        self._background.pop(chat, None)
        for worker in self._workers.get(chat, ()):
            worker.cancel()
        if chat.comparison:
            await chat.comparison.end()
        await chat.agent.close()
        if successor:
            successor.agent.model.take_over_from(chat.agent.model)
        await chat.close()
        self._workers.pop(chat, None)
        if len(chat.history.entries) > _ENTRIES_OF_A_LONG_CHAT:  # Opening one freezes it. This frees the earlier ones.
            collect_frozen()


async def _start_first(chat: Chat) -> None:
    chat.report_workspace()
    await chat.models.refresh()
    try:
        model = await startup.first_model(chat.agent, chat.models, chat.emit)
    except UsageError as error:  # The profile is unknown, and the chat starts without it.
        chat.report([error])
        chat.config.launch = chat.config.launch._replace(profile=None)
        model = await startup.first_model(chat.agent, chat.models, chat.emit)
    chat.begin(model)


async def _reveal(chat: Chat, entry: str, query: str) -> None:
    """Scroll to an entry. If it is on another branch, queue a move to that branch first."""
    from tuffy_tui.agent.history import undo
    from tuffy_tui.agent.history.branches import go_to

    def is_elsewhere() -> bool:
        return any(each.id == entry for each in chat.history.others)

    async def show() -> None:
        if is_elsewhere() and (undone := undo.open_undo(chat.history)) and undone.reversals:
            chat.draft.withdraw(await undo.redo(chat.history, chat.config.folder, chat.emit))
        if is_elsewhere():
            await go_to(chat.history, [entry], chat.emit)
            await chat.remeasure()
        chat.reveal(entry, query)

    if is_elsewhere():
        chat.enqueue("Go to the branch of that message", show)
    else:
        await show()
