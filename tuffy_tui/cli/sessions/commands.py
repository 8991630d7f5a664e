"""`tuffy sessions …`."""

import json
from argparse import Namespace
from contextlib import closing

from tuffy_tui.cli.console import tell, write, write_table
from tuffy_tui.cli.records import session_record, timestamp
from tuffy_tui.core.paths import Paths, abbreviated
from tuffy_tui.core.text import counted
from tuffy_tui.store.export import as_markdown
from tuffy_tui.store.store import Store


def list_sessions(arguments: Namespace, paths: Paths) -> None:
    with closing(Store(paths.store)) as store:
        sessions = store.sessions()
    if arguments.json:
        write(json.dumps(list(map(session_record, sessions)), indent=2) + "\n")
    elif sessions:
        write_table(
            [
                (
                    info.id,
                    timestamp(info.updated)[:16].replace("T", " "),
                    counted(info.messages, "message"),
                    abbreviated(info.folder),
                    info.title,
                )
                for info in sessions
            ]
        )
    else:
        tell("No saved chats yet.")


def export(arguments: Namespace, paths: Paths) -> None:
    with closing(Store(paths.store)) as store:
        session = store.load(arguments.id)
    if session.skipped:
        tell(f"{counted(session.skipped, 'damaged record')} could not be read.")
    write(as_markdown(session))
