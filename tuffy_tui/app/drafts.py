"""A chat's unsent text, and how it is saved and recovered."""

import asyncio
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress

from tuffy_tui.agent.config import ChatConfig
from tuffy_tui.agent.history.history import History
from tuffy_tui.app.channel import ChatChannel
from tuffy_tui.app.updates import DraftUpdate, MessageUndone, UndoCancelled, UnsentReturned
from tuffy_tui.core.attachments import merge_messages
from tuffy_tui.core.errors import StoreError
from tuffy_tui.store.store import Draft, Store
from tuffy_tui.text.formatting import encodable


class ChatDraft:
    """The `text` in a chat's input box. It is saved along with all that was submitted and is not yet in the history.

    That is the text of a command `in_preparation`, the message that a turn is `sending`, and the `queued` messages.
    A save replaces only what this window has read or written, so other windows keep their drafts.
    """

    def __init__(
        self,
        config: ChatConfig,
        history: History,
        channel: ChatChannel,
        queued: Callable[[], list[str]],
        on_change: Callable[[], None],
    ) -> None:
        self.text = self.upcoming = ""
        self.in_preparation = self.sending = ""
        self.changed = asyncio.Event()
        self._config = config
        self._history = history
        self._channel = channel
        self._queued = queued
        self._on_change = on_change
        self._stored: Sequence[Draft] = ()

    def set(self, text: str, upcoming: str | None = None) -> None:
        """Take the text from the front end. `upcoming` is what Enter would send, if that differs."""
        self.text, self.upcoming = text, (text if upcoming is None else upcoming).rstrip()
        self.changed.set()
        self._on_change()

    def refresh(self) -> None:
        """Have the text counted and prefilled again."""
        self.set(self.text)

    def put_back(self, text: str) -> None:
        """Put text that was not sent in front of the draft."""
        self._change(merge_messages(text, self.text), UnsentReturned(text))

    def take_back(self, text: str, *, is_edit: bool) -> None:
        """Make an undone message the draft."""
        self._change(merge_messages(text, self.text), MessageUndone(text, is_edit))

    def withdraw(self, text: str) -> None:
        """Take an undone message out of the draft again, unless the user has edited it."""
        is_unedited = text and f"{self.text}\n\n".startswith(f"{text}\n\n")
        self._change(self.text[len(text) + 2 :] if is_unedited else self.text, UndoCancelled(text))

    @contextmanager
    def preparing(self, typed: str) -> Iterator[None]:
        """Keep what was typed while a job makes a message of it. Unless that is sent, it returns to the draft."""
        self.in_preparation = typed
        try:
            yield
        finally:
            if self.in_preparation:
                self.in_preparation = ""
                self.put_back(typed)

    def note_sent(self) -> None:
        """Let go of the message that was `sending`, now that the history has it."""
        self.sending = ""
        self.changed.set()

    async def recover(self) -> None:
        if not (self._config.launch.incognito or self._config.launch.in_editor):
            with suppress(StoreError):
                self._stored = await self._history.store(lambda store: store.drafts(self._place))
        self.text = merge_messages(*(draft.text for draft in self._stored))

    async def save(self) -> None:
        text = merge_messages(self.in_preparation, self.sending, *self._queued(), self.text)

        def replace(store: Store) -> None:
            wanted = [Draft(self._place, encodable(text))] if text.strip() else []
            if wanted != list(self._stored):
                store.replace_drafts(self._stored, wanted)
                self._stored = wanted

        with suppress(StoreError):  # The chat itself reports a store that cannot be written.
            await self._history.store(replace)

    @property
    def _place(self) -> str:
        """The draft's key in the store: the chat's id, or its folder until the chat is first saved."""
        return self._history.info.id if self._history.is_saved else self._config.folder

    def _change(self, text: str, update: DraftUpdate) -> None:
        """Change the text, and have the front end do the same to the copy that is being edited."""
        self.set(text)
        if self._channel.is_shown:
            self._channel.post(update)
