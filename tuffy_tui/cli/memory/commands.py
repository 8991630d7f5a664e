"""`tuffy memory list`, `search`, `add`, `edit`, `forget` and `purge`."""

import asyncio
from argparse import Namespace
from collections.abc import Sequence

from tuffy_tui.app.standalone_store import SavedMemories, opened
from tuffy_tui.cli.console import can_ask, confirm, current_folder, tell, tell_notice, write, write_json, write_table
from tuffy_tui.cli.pull import ensure_recall_model
from tuffy_tui.cli.records import Record, timestamp
from tuffy_tui.core.errors import UsageError
from tuffy_tui.core.memories import Memory
from tuffy_tui.core.paths import Paths
from tuffy_tui.memory import facts
from tuffy_tui.memory.describing import day_of, scope_label
from tuffy_tui.text.formatting import counted, encodable, one_line


def show(arguments: Namespace, paths: Paths) -> None:
    query = encodable(" ".join(getattr(arguments, "words", ())))
    folder = encodable(str(current_folder()))
    with opened(SavedMemories, paths, tell_notice) as memories:
        if query and any(memories.counts()):
            asyncio.run(ensure_recall_model(paths, query))
        found = memories.look_up(
            query, folder, facts=arguments.facts or None, is_here=arguments.here, limit=arguments.limit
        )
    if arguments.json:
        write_json(list(map(_record, found)))
    elif found:
        write_table(
            [(it.id, day_of(it.updated), it.kind, one_line(scope_label(it)), one_line(it.text)) for it in found]
        )
    else:
        tell("No memory matches." if query else "Nothing is remembered yet.")


def add(arguments: Namespace, paths: Paths) -> None:
    fact = facts.fact_from(
        " ".join(arguments.words), encodable(str(current_folder())) if arguments.here else "", "user"
    )
    with opened(SavedMemories, paths, tell_notice) as memories:
        saved = memories.add(fact)
    tell(str(saved))
    write(f"{saved.memory.id}\n")
    asyncio.run(ensure_recall_model(paths, fact.text))


def edit(arguments: Namespace, paths: Paths) -> None:
    with opened(SavedMemories, paths, tell_notice) as memories:
        fact = memories.edit(encodable(arguments.id), " ".join(arguments.words))
    tell(f"{fact.id} now says: {fact.text}")


def forget(arguments: Namespace, paths: Paths) -> None:
    with opened(SavedMemories, paths, tell_notice) as memories:
        chosen = {(it := memories.find(encodable(id))).id: it for id in arguments.ids}
        if not (arguments.yes or (chosen.keys() == set(arguments.ids) and not can_ask())):
            lines = [f"{each.id}  {one_line(each.text)}" for each in chosen.values()]
            _confirm(lines, "Forget that for good?", "Give whole ids, or add --yes.")
        tell_notice(memories.erase(list(chosen)))


def purge(arguments: Namespace, paths: Paths) -> None:
    with opened(SavedMemories, paths, tell_notice) as memories:
        known, episodes = memories.counts()
        if not arguments.yes:
            _confirm([], f"Forget {counted(known, 'fact')} and {counted(episodes, 'episode')} for good?", "Add --yes.")
        tell_notice(memories.erase(None))


def _confirm(lines: Sequence[str], question: str, remedy: str) -> None:
    if not can_ask():
        raise UsageError("Nobody can be asked whether to forget that.", remedy)
    confirm(question, lines, "Nothing was forgotten.")


def _record(memory: Memory) -> Record:
    return {
        **{name: getattr(memory, name) for name in ("id", "kind", "text", "source")},
        "folder": memory.folder or None,
        "session": memory.session or None,
        "created": timestamp(memory.created),
        "updated": timestamp(memory.updated),
        "history": [{"text": it.text, "source": it.source, "since": timestamp(it.updated)} for it in memory.history],
    }
