"""A session's branch in memory, kept in step with the store. If saving fails, the chat goes on and catches up."""

import time
from contextlib import suppress
from dataclasses import replace

from tuffy_tui.agent.runtime import Runtime
from tuffy_tui.core.entries import Body, Entry, Prompt, SessionInfo, new_id
from tuffy_tui.core.errors import StoreError, UsageError
from tuffy_tui.core.events import Emit, Notice, Recorded
from tuffy_tui.core.text import counted, encodable, one_line
from tuffy_tui.store.store import SavedSession, Store

_TITLE_LENGTH = 60


class Journal:
    def __init__(self, runtime: Runtime, saved: SavedSession) -> None:
        self.info = saved.info
        self.entries = list(saved.entries)
        self.leaf = saved.leaf
        self._skipped = saved.skipped
        self.opening_draft = saved.draft
        self._runtime = runtime
        self._stored = len(self.entries)
        self._is_failing = False
        # A chat is saved with its first message. Until then its draft is filed under the folder.
        self._new_chat_draft = f"draft:{runtime.folder}"

    @classmethod
    def new(cls, runtime: Runtime) -> "Journal":
        now = time.time()
        return cls(runtime, SavedSession(SessionInfo(new_id(), "", runtime.folder, "", now, now)))

    @classmethod
    async def resume(cls, runtime: Runtime, session: str) -> "Journal":
        return cls(runtime, await runtime.store(lambda store: store.load(session)))

    @classmethod
    async def at_launch(cls, runtime: Runtime) -> "Journal":
        session = runtime.launch.resume
        if runtime.launch.resume_latest:
            session = await runtime.store(lambda store: store.latest(runtime.folder))
            if session is None:
                raise UsageError("There is no saved chat to continue.", "Start one without --continue.")
        return cls.new(runtime) if session is None else await cls.resume(runtime, session)

    @property
    def is_saved(self) -> bool:
        return self._stored > 0

    @property
    def damage(self) -> Notice | None:
        """What the user should know about records that could not be read."""
        if not self._skipped:
            return None
        text = f"{counted(self._skipped, 'damaged record')} of this chat could not be read."
        return Notice(text, "Everything else is here.", "warning")

    async def recover_draft(self) -> None:
        """Take up what was left unsent in this folder's last new chat."""
        with suppress(StoreError):
            self.opening_draft = await self._runtime.store(lambda store: store.state(self._new_chat_draft))

    async def add(self, *bodies: Body, emit: Emit) -> None:
        for body in bodies:
            self._take(Entry(body, self.leaf), emit)
        await self._save(emit)

    async def seal(self, reply: Entry, emit: Emit) -> None:
        self._take(reply, emit)
        await self._save(emit)

    async def save_pending(self, reply: Entry) -> None:
        def save(store: Store) -> None:
            self._catch_up(store)
            store.save_pending(self.info.id, reply)

        with suppress(StoreError):  # Sealing the reply reports it.
            await self._runtime.store(save)

    async def save_draft(self, draft: str) -> None:
        def save(store: Store) -> None:
            if self._stored:
                store.save_draft(self.info.id, encodable(draft))
            else:
                store.set_state(self._new_chat_draft, encodable(draft))

        with suppress(StoreError):
            await self._runtime.store(save)

    async def close(self) -> None:
        """A last try at whatever is not saved yet."""
        with suppress(StoreError):
            await self._runtime.store(self._catch_up)

    def use_model(self, model_id: str) -> None:
        self.info = replace(self.info, model=encodable(model_id))

    def _take(self, entry: Entry, emit: Emit) -> None:
        if isinstance(entry.body, Prompt) and not self.info.title:
            self.info = replace(self.info, title=one_line(entry.body.text, _TITLE_LENGTH), created=entry.created)
        self.entries.append(entry)
        self.leaf = entry.id
        emit(Recorded(entry))

    async def _save(self, emit: Emit) -> None:
        session = self.info.id
        try:
            await self._runtime.store(self._catch_up)
        except StoreError as error:
            if not self._is_failing:
                remedy = f"{error.remedy} The chat goes on, and is saved as soon as that works."
                emit(Notice(f"Saving failed. {error.cause}", remedy, "error"))
            self._is_failing = True
            return
        if self._is_failing:
            self._is_failing = False
            emit(Notice("Saving works again, and the whole chat is saved."))
        if self.info.id != session:
            text = f"Another window has added to this chat, so this one carries on in a branch: session {self.info.id}."
            emit(Notice(text, "Both are kept.", "warning"))

    def _catch_up(self, store: Store) -> None:
        """Runs on the store's thread, which alone moves `_stored`."""
        if not self.info.title or not (unsaved := self.entries[self._stored :]):
            return
        is_first = not self._stored
        stored_in = store.append(self.info, unsaved)
        self._stored += len(unsaved)
        if stored_in.id != self.info.id:
            self.info = stored_in
        if is_first:
            store.set_state(self._new_chat_draft, "")
