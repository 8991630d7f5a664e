"""`tuffy sessions list`, `search` and `delete`."""

import json
import sys
from argparse import Namespace
from collections.abc import Sequence
from pathlib import Path

from tuffy_tui.app.offline_store import SavedChats, opened
from tuffy_tui.cli.console import tell, tell_notice, write, write_table
from tuffy_tui.cli.records import Record, timestamp
from tuffy_tui.core.entries import SessionInfo
from tuffy_tui.core.errors import DeclinedError, UsageError
from tuffy_tui.core.events import Notice
from tuffy_tui.core.paths import Paths, abbreviated
from tuffy_tui.text.formatting import counted, one_line


def session_record(info: SessionInfo) -> Record:
    return {
        **{name: getattr(info, name) for name in ("id", "title", "folder", "model", "messages")},
        "created": timestamp(info.created),
        "updated": timestamp(info.updated),
        "pinned": info.is_pinned,
        "archived": info.is_archived,
    }


def list_sessions(arguments: Namespace, paths: Paths) -> None:
    with opened(SavedChats, paths, tell_notice) as chats:
        sessions = chats.recent(arguments.limit, folder=folder_of(arguments), archived=arguments.archived)
    if arguments.json:
        write(json.dumps(list(map(session_record, sessions)), indent=2) + "\n")
    elif sessions:
        write_table(
            [
                (info.id, _when(info), counted(info.messages, "message"), abbreviated(info.folder), _title(info))
                for info in sessions
            ]
        )
    else:
        tell(
            f"No {'archived' if arguments.archived else 'saved'} chats {'in this folder' if arguments.here else 'yet'}."
        )


def search(arguments: Namespace, paths: Paths) -> None:
    with opened(SavedChats, paths, tell_notice) as chats:
        hits = chats.search(" ".join(arguments.words), folder=folder_of(arguments), limit=arguments.limit)
    if arguments.json:
        records = [
            session_record(hit.info) | {"entry": hit.entry, "snippet": hit.snippet, "marks": hit.marks} for hit in hits
        ]
        write(json.dumps(records, indent=2) + "\n")
        return
    for hit in hits:
        write(f"{hit.info.id}  {_when(hit.info)}  {_title(hit.info)}\n" + f"    {hit.snippet}\n" * bool(hit.entry))
    if not hits:
        tell("No chat matches.")
    elif len(hits) == arguments.limit:
        tell(f"These are the first {arguments.limit:,}. --limit N shows more.")


def delete(arguments: Namespace, paths: Paths) -> None:
    with opened(SavedChats, paths, tell_notice) as chats:
        doomed = {info.id: info for info in map(chats.info, arguments.ids)}
        if not arguments.yes:
            _confirm(list(doomed.values()), is_exact=doomed.keys() == set(arguments.ids))
        remaining: list[Notice] = []
        for info in doomed.values():
            remaining += chats.delete(info.id)
            tell(f"Deleted {info.id}: {one_line(info.title)}")
        for notice in dict.fromkeys(remaining):
            tell_notice(notice)


def _confirm(doomed: Sequence[SessionInfo], *, is_exact: bool) -> None:
    if not (sys.stdin and sys.stdin.isatty()):
        if not is_exact:
            raise UsageError("Nobody can be asked whether that is the right chat.", "Give its whole id, or add --yes.")
        return
    for info in doomed:
        tell(f"{info.id}  {counted(info.messages, 'message')}  {_title(info)}")
    print(f"Delete {counted(len(doomed), 'chat')} for good? [y/N] ", end="", file=sys.stderr, flush=True)
    if sys.stdin.readline().strip().lower() not in ("y", "yes"):
        raise DeclinedError("Nothing was deleted.")


def folder_of(arguments: Namespace) -> str | None:
    try:
        return str(Path.cwd()) if arguments.here else None
    except FileNotFoundError as error:
        raise UsageError("The current folder no longer exists.", "Change to another one.") from error


def _when(info: SessionInfo) -> str:
    return timestamp(info.updated)[:16].replace("T", " ")


def _title(info: SessionInfo) -> str:
    return "★ " * info.is_pinned + one_line(info.title) + " (archived)" * info.is_archived
