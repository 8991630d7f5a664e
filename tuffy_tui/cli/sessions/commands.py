"""`tuffy sessions list`, `search` and `delete`."""

from argparse import Namespace
from collections.abc import Sequence

from tuffy_tui.app.standalone_store import SavedChats, opened
from tuffy_tui.cli.console import can_ask, confirm, current_folder, tell, tell_notice, write, write_json, write_table
from tuffy_tui.cli.records import Record, timestamp
from tuffy_tui.core.errors import UsageError
from tuffy_tui.core.events import Notice
from tuffy_tui.core.paths import Paths, abbreviated
from tuffy_tui.core.session_info import SessionInfo
from tuffy_tui.text.formatting import counted, one_line


def session_record(info: SessionInfo) -> Record:
    return {
        **{name: getattr(info, name) for name in ("id", "title", "folder", "model", "messages")},
        "created": timestamp(info.created),
        "updated": timestamp(info.updated),
        "pinned": info.is_pinned,
        "archived": info.is_archived,
        "scripted": info.is_scripted,
    }


def list_sessions(arguments: Namespace, paths: Paths) -> None:
    with opened(SavedChats, paths, tell_notice) as chats:
        sessions = chats.recent(arguments.limit, folder=_folder_filter(arguments), archived=arguments.archived)
    if arguments.json:
        write_json(list(map(session_record, sessions)))
    elif sessions:
        write_table(
            [
                (info.id, _when(info), counted(info.messages, "message"), abbreviated(info.folder), _title(info))
                for info in sessions
            ]
        )
    else:
        kind = "archived" if arguments.archived else "saved"
        tell(f"No {kind} chats {'in this folder' if arguments.here else 'yet'}.")


def search(arguments: Namespace, paths: Paths) -> None:
    with opened(SavedChats, paths, tell_notice) as chats:
        hits = chats.search(" ".join(arguments.words), folder=_folder_filter(arguments), limit=arguments.limit)
    if arguments.json:
        records = [
            session_record(hit.info) | {"entry": hit.entry, "snippet": hit.snippet, "marks": hit.marks} for hit in hits
        ]
        write_json(records)
        return
    for hit in hits:
        write(f"{hit.info.id}  {_when(hit.info)}  {_title(hit.info)}\n" + (f"    {hit.snippet}\n" if hit.entry else ""))
    if not hits:
        tell("No chat matches.")
    elif len(hits) == arguments.limit:
        tell(f"These are the first {arguments.limit:,}. --limit N shows more.")


def delete(arguments: Namespace, paths: Paths) -> None:
    with opened(SavedChats, paths, tell_notice) as chats:
        chosen = {info.id: info for info in map(chats.info, arguments.ids)}
        if not arguments.yes:
            _confirm(list(chosen.values()), is_exact=chosen.keys() == set(arguments.ids))
        remaining: list[Notice] = []
        for info in chosen.values():
            remaining += chats.delete(info.id)
            tell(f"Deleted {info.id}: {one_line(info.title)}")
        for notice in dict.fromkeys(remaining):
            tell_notice(notice)


def _confirm(chosen: Sequence[SessionInfo], *, is_exact: bool) -> None:
    if can_ask():
        lines = [f"{info.id}  {counted(info.messages, 'message')}  {_title(info)}" for info in chosen]
        confirm(f"Delete {counted(len(chosen), 'chat')} for good?", lines, "Nothing was deleted.")
    elif not is_exact:
        raise UsageError("Nobody can be asked whether that is the right chat.", "Give its whole id, or add --yes.")


def _folder_filter(arguments: Namespace) -> str | None:
    return str(current_folder()) if arguments.here else None


def _when(info: SessionInfo) -> str:
    return timestamp(info.updated)[:16].replace("T", " ")


def _title(info: SessionInfo) -> str:
    kind = " (archived)" if info.is_archived else " (script)" if info.is_scripted else ""
    return ("★ " if info.is_pinned else "") + one_line(info.title) + kind
