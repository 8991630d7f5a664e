"""A session's branch in memory, kept in step with the store. If saving fails, the chat goes on and catches up."""

import asyncio
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from tuffy_tui.agent.ledger import totals_of, with_entry
from tuffy_tui.agent.runtime import Runtime
from tuffy_tui.core.entries import Body, Charge, Entry, Prompt, Reply, SessionInfo, new_id
from tuffy_tui.core.errors import StoreError, UsageError
from tuffy_tui.core.events import Emit, Notice, Recorded
from tuffy_tui.core.text import counted, encodable, one_line
from tuffy_tui.store.store import SavedSession, Store

_TITLE_LENGTH = 60
_SECONDS_TO_SAVE = 3


def _notices_about(saved: SavedSession) -> list[Notice]:
    notices = []
    if saved.skipped:
        text = f"{counted(saved.skipped, 'damaged record')} of this chat could not be read."
        notices.append(Notice(text, "Everything else is here.", "warning"))
    if saved.is_being_answered:
        remedy = "If both windows add to it, one carries on in a branch, and both are kept."
        notices.append(Notice("Another window is writing a reply in this chat.", remedy, "warning"))
    return notices


class Journal:
    def __init__(self, runtime: Runtime, saved: SavedSession) -> None:
        self.info = saved.info
        self.entries = list(saved.entries)
        self.leaf = saved.leaf
        self.notices = _notices_about(saved)
        self.has_begun = bool(self.entries)
        self.totals = totals_of(self.entries)
        self._runtime = runtime
        self.is_saved = bool(self.entries)
        self._unsaved: list[Entry] = []
        self._stored_leaf = saved.leaf
        self._is_failing = False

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
                raise UsageError(
                    "This folder has no saved chat to continue.",
                    "Find one with `tuffy sessions list`, and use --resume ID.",
                )
        return cls.new(runtime) if session is None else await cls.resume(runtime, session)

    async def add(self, *bodies: Body, emit: Emit) -> None:
        for body in bodies:
            self._take(Entry(body, self.leaf), emit)
        if bodies:
            await self._save(emit)

    async def seal(self, pending_id: str, reply: Reply, charges: Sequence[Charge], emit: Emit) -> None:
        for charge in charges:
            self._take(Entry(charge, self.leaf), emit)
        self._take(Entry(reply, self.leaf, pending_id), emit)
        await self._save(emit)

    async def rewind(self, length: int, bodies: Sequence[Body], emit: Emit) -> None:
        """Go on from the branch's first `length` entries, with `bodies`, which are not announced."""
        self.leaf = self.entries[length].parent
        self.entries = self.entries[:length]
        self.totals = totals_of(self.entries)
        for body in bodies:
            self._take(Entry(body, self.leaf), lambda _: None)
        await self._save(emit)

    async def save_pending(self, reply: Entry) -> None:
        def save(store: Store) -> None:
            self._catch_up(store)
            store.save_pending(self.info.id, reply)

        with suppress(StoreError):  # Sealing the reply reports it.
            await self._runtime.store(save)

    async def close(self) -> None:
        """A last try at whatever is not saved yet."""
        with suppress(StoreError):
            await self._runtime.store(self._catch_up)

    def use_model(self, model_id: str) -> None:
        self.info = replace(self.info, model=encodable(model_id))

    def _take(self, entry: Entry, emit: Emit) -> None:
        if isinstance(entry.body, Prompt) and not self.has_begun:
            self.has_begun = True
            self.info = replace(self.info, title=one_line(entry.body.text, _TITLE_LENGTH), created=entry.created)
        self.entries.append(entry)
        self._unsaved.append(entry)
        self.leaf, self.totals = entry.id, with_entry(self.totals, entry.body)
        emit(Recorded(entry))

    async def _save(self, emit: Emit) -> None:
        session = self.info.id
        try:
            await self._catch_up_promptly()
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

    async def _catch_up_promptly(self) -> None:
        """A write that has to wait for a lock goes on waiting, but the chat does not wait with it."""
        try:
            await asyncio.wait_for(self._runtime.store(self._catch_up), 0.1 if self._is_failing else _SECONDS_TO_SAVE)
        except TimeoutError:
            raise StoreError("The session store is locked or very slow.", "Close any program that holds it.") from None

    def _catch_up(self, store: Store) -> None:
        """Runs on the store's thread, which alone takes from `_unsaved`. A rewind starts a new chain in it."""
        while self.has_begun and (waiting := self._unsaved[:]):
            breaks = (place for place in range(1, len(waiting)) if waiting[place].parent != waiting[place - 1].id)
            chain = waiting[: next(breaks, None)]
            stored_in = store.append(self.info, chain, self._stored_leaf)
            del self._unsaved[: len(chain)]
            self.is_saved, self._stored_leaf = True, chain[-1].id
            if stored_in.id != self.info.id:
                self.info = stored_in
