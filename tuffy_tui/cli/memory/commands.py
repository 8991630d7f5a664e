"""`tuffy memory list`, `search`, `add`, `edit`, `forget` and `purge`."""

import asyncio
import json
import sys
from argparse import Namespace
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager
from typing import Any

from tuffy_tui.cli.console import tell, write, write_table
from tuffy_tui.cli.records import Record, timestamp
from tuffy_tui.cli.sessions.commands import folder_of, opened
from tuffy_tui.core.errors import DeclinedError, UsageError
from tuffy_tui.core.paths import Paths
from tuffy_tui.memory import facts
from tuffy_tui.memory.describing import day_of, place_of
from tuffy_tui.memory.erasing import erase
from tuffy_tui.memory.search import MemorySearch
from tuffy_tui.models.embedding import Embedder
from tuffy_tui.store import memories
from tuffy_tui.store.memories import Memory
from tuffy_tui.store.store import Store
from tuffy_tui.text.formatting import counted, encodable, one_line


def show(arguments: Namespace, paths: Paths) -> None:
    query = encodable(" ".join(getattr(arguments, "words", ())))

    async def look_up(store: Store) -> list[Memory]:
        async with _finder(store, paths) as finder:
            folder, facts = encodable(folder_of(Namespace(here=True)) or ""), arguments.facts or None
            return await finder.look_up(query, folder, facts=facts, is_here=arguments.here, limit=arguments.limit)

    with opened(paths) as store:
        found = asyncio.run(look_up(store))
    if arguments.json:
        write(json.dumps(list(map(_record, found)), indent=2) + "\n")
    elif found:
        write_table([(it.id, day_of(it.updated), it.kind, one_line(place_of(it)), one_line(it.text)) for it in found])
    else:
        tell("No memory matches." if query else "Nothing is remembered yet.")


def add(arguments: Namespace, paths: Paths) -> None:
    fact = facts.fact_from(" ".join(arguments.words), encodable(folder_of(arguments) or ""), "user")
    with opened(paths) as store:
        saved = store.write(lambda db: facts.save(db, fact))
        asyncio.run(_embed(store, paths))
    tell(str(saved))
    write(f"{saved.memory.id}\n")


def edit(arguments: Namespace, paths: Paths) -> None:
    with opened(paths) as store:
        fact = store.write(lambda db: facts.edit(db, encodable(arguments.id), " ".join(arguments.words)))
        asyncio.run(_embed(store, paths))
    tell(f"{fact.id} now says: {fact.text}")


def forget(arguments: Namespace, paths: Paths) -> None:
    with opened(paths) as store:
        doomed = store.read(lambda db: {(it := memories.find(db, encodable(id))).id: it for id in arguments.ids})
        if not (arguments.yes or (doomed.keys() == set(arguments.ids) and not _has_terminal())):
            lines = [f"{each.id}  {one_line(each.text)}" for each in doomed.values()]
            _confirm(lines, "Forget that for good?", "Give whole ids, or add --yes.")
        _erase(store, paths, list(doomed))


def purge(arguments: Namespace, paths: Paths) -> None:
    with opened(paths) as store:
        known, episodes = store.read(memories.counts)
        if not arguments.yes:
            _confirm([], f"Forget {counted(known, 'fact')} and {counted(episodes, 'episode')} for good?", "Add --yes.")
        _erase(store, paths, None)


def _erase(store: Store, paths: Paths, ids: Sequence[str] | None) -> None:
    _, notice = erase(store, paths, ids)
    tell(f"{notice.text} {notice.remedy}".strip())


def _has_terminal() -> bool:
    return bool(sys.stdin and sys.stdin.isatty())


def _confirm(lines: Sequence[str], question: str, remedy: str) -> None:
    if not _has_terminal():
        raise UsageError("Nobody can be asked whether to forget that.", remedy)
    for line in lines:
        tell(line)
    print(f"{question} [y/N] ", end="", file=sys.stderr, flush=True)
    if sys.stdin.readline().strip().lower() not in ("y", "yes"):
        raise DeclinedError("Nothing was forgotten.")


@asynccontextmanager
async def _finder(store: Store, paths: Paths) -> AsyncIterator[MemorySearch]:
    async def at_once(work: Callable[[Store], Any]) -> Any:
        return work(store)

    embedder = Embedder(paths)
    try:
        yield MemorySearch(at_once, embedder)
    finally:
        await embedder.close()


async def _embed(store: Store, paths: Paths) -> None:
    async with _finder(store, paths) as finder:
        await finder.embed_some()


def _record(memory: Memory) -> Record:
    return {
        **{name: getattr(memory, name) for name in ("id", "kind", "text", "source")},
        "folder": memory.folder or None,
        "session": memory.session or None,
        "created": timestamp(memory.created),
        "updated": timestamp(memory.updated),
        "history": [{"text": it.text, "source": it.source, "since": timestamp(it.updated)} for it in memory.history],
    }
