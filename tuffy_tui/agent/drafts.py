"""Keeping what has been typed and not sent."""

from collections.abc import Sequence
from contextlib import suppress

from tuffy_tui.agent.journal import Journal
from tuffy_tui.agent.runtime import Runtime
from tuffy_tui.core.attachments import joined, split
from tuffy_tui.core.errors import StoreError
from tuffy_tui.store.store import Draft, Store
from tuffy_tui.text.formatting import encodable


def put_before(*messages: str) -> str:
    """Several as one, with all their attachments in front."""
    if len(written := [message for message in messages if message]) == 1:
        return written[0]  # The usual case, at each key, and an attachment can have megabytes.
    parts = [split(message) for message in messages]
    attachments = [each for attached, _ in parts for each in attached]
    return joined(attachments, "\n\n".join(typed for _, typed in parts if typed))


class DraftKeeper:
    """One window's draft for one chat. It replaces only what it has read or written, so other windows keep theirs."""

    def __init__(self, runtime: Runtime, journal: Journal) -> None:
        self._runtime = runtime
        self._journal = journal
        self._stored: Sequence[Draft] = ()

    @property
    def _place(self) -> str:
        """A chat is saved with its first message. Until then its draft is filed under the folder."""
        return self._journal.info.id if self._journal.is_saved else self._runtime.folder

    async def recover(self) -> str:
        if self._runtime.launch.incognito:
            return ""
        with suppress(StoreError):
            self._stored = await self._runtime.store(lambda store: store.drafts(self._place))
        return put_before(*(draft.text for draft in self._stored))

    async def save(self, text: str) -> None:
        def replace(store: Store) -> None:
            wanted = [Draft(self._place, encodable(text))] if text.strip() else []
            if wanted != list(self._stored):
                store.replace_drafts(self._stored, wanted)
                self._stored = wanted

        with suppress(StoreError):  # The chat itself reports a store that cannot be written.
            await self._runtime.store(replace)
