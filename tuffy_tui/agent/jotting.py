"""What a chat leaves for memory as it goes and when it ends. It asks no model, so nothing waits long for it."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from sqlite3 import Connection

from tuffy_tui.agent.journal import Journal
from tuffy_tui.agent.runtime import Runtime
from tuffy_tui.context.state import in_force, latest, out_of_context
from tuffy_tui.core.entries import Entry, Prompt, Reply
from tuffy_tui.core.errors import StoreError
from tuffy_tui.memory import episodes
from tuffy_tui.memory.extraction import statements
from tuffy_tui.store import memories, memory_jobs
from tuffy_tui.store.store import Store


class Jotter:
    """Only a chat that a person holds is learned from: a script's message may be a whole file."""

    def __init__(self, runtime: Runtime, journal: Journal) -> None:
        self._runtime = runtime
        self._journal = journal
        self._through = ""
        self._kept: set[str] = set()
        self._has_spoken = False

    def note(self, since: int | None) -> None:
        """After a compaction, or a turn that began with `since` entries."""
        journal, entries = self._journal, self._journal.entries
        if not journal.is_saved or self._runtime.launch.incognito:
            return
        if not self._runtime.has_memory:
            self._keep_out(entries[since:] if since is not None else [])
        elif not journal.is_behind:
            self._take_in(since)

    def _keep_out(self, added: Sequence[Entry]) -> None:
        """Or the chat's summary would take them in, once memory is on again."""
        if said := [entry.id for entry in added if isinstance(entry.body, Prompt)]:
            self._write(lambda db: memories.mark_forgotten(db, said))

    def _take_in(self, since: int | None) -> None:
        journal, entries = self._journal, self._journal.entries
        info, host, gone = journal.info, self._host(), []
        if self._through != (through := in_force(entries).through):
            left = {entry.id for entry in out_of_context(entries)} - self._kept
            gone = [turn for turn in episodes.turns_of(entries) if turn.entry in left]
            self._through, self._kept = through, self._kept | left
        added = entries[since:] if since is not None and self._runtime.choose else []
        said = {each.id: each.body for each in added if isinstance(each.body, Prompt)}
        told = [entry for entry, body in said.items() if body.kind in ("", "steer") and statements(body.text)]
        self._has_spoken |= bool(said)

        def jot(db: Connection) -> None:
            episodes.keep_turns(db, info, gone)
            for job, entry in [*(("facts", entry) for entry in told), *[("summary", "")] * bool(said)]:
                memory_jobs.add(db, info.id, job, entry, host, is_open=True)

        if gone or said:
            self._write(jot)

    def end(self) -> None:
        info, host, entries = self._journal.info, self._host(), list(self._journal.entries)

        def jot(db: Connection) -> None:
            if episodes.is_worth_a_summary(turns := episodes.unforgotten(db, episodes.turns_of(entries))):
                episodes.keep_summary(db, info, turns)
                memory_jobs.add(db, info.id, "summary", "", host, is_open=False)
            memory_jobs.release(db, info.id)

        if self._has_spoken and self._runtime.has_memory and not self._journal.is_behind:
            self._write(jot)

    def _host(self) -> str:
        return (latest(Reply, self._journal.entries) or Reply()).host

    def _write(self, work: Callable[[Connection], None]) -> None:
        """The store's thread does it in its turn, and before the store is closed."""

        def write(store: Store) -> None:
            with suppress(StoreError):  # The chat itself reports a store that cannot be written.
                store.write(work)

        self._runtime.store(write)
