"""`tuffy models …` and `tuffy sessions …`."""

import asyncio
import json
from argparse import Namespace
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

from tuffy_tui.agent.directory import Directory
from tuffy_tui.cli.console import EXIT_DONE, ProgressLine, tell, write
from tuffy_tui.cli.pull import pull_first_served
from tuffy_tui.cli.records import model_record, session_record, timestamp
from tuffy_tui.core.paths import Paths, abbreviated
from tuffy_tui.core.settings import load_settings
from tuffy_tui.core.text import counted, short_size
from tuffy_tui.models import embedding
from tuffy_tui.models.catalog import CATALOG, entry_named, offers
from tuffy_tui.models.install import Installer
from tuffy_tui.models.library import Library, model_name
from tuffy_tui.models.machine import this_machine
from tuffy_tui.store.export import as_markdown
from tuffy_tui.store.store import Store


def run_subcommand(arguments: Namespace) -> int:
    _COMMANDS[arguments.group, arguments.command](arguments, Paths.for_user())
    return EXIT_DONE


def _write_table(rows: Sequence[Sequence[str]]) -> None:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    write("".join("  ".join(map(str.ljust, row, widths)).rstrip() + "\n" for row in rows))


def _list_models(arguments: Namespace, paths: Paths) -> None:
    settings = load_settings(paths.settings)
    if settings.problems:
        raise settings.problems[0]
    directory = Directory(paths)
    directory.update(settings)
    asyncio.run(directory.ask_all())
    for source in directory.sources:
        if source.problem:
            tell(f"The models of {source.title} are not listed. {source.problem}")
    listings = Library(paths, settings).listings() + directory.listings
    if arguments.json:
        write(json.dumps(list(map(model_record, listings)), indent=2) + "\n")
        return
    _write_table([(each.id, each.summary, abbreviated(each.model)) for each in listings] or [("No models yet.",)])
    present, machine = {listing.name for listing in listings}, this_machine()
    write("\nTo download, with `tuffy models pull ID`:\n")
    _write_table(
        [
            (entry.id, entry.download_size, entry.fit_note(machine))
            for entry in CATALOG
            if entry.model_name not in present
        ]
    )


def _pull(arguments: Namespace, paths: Paths) -> None:
    if arguments.name == embedding.ID:
        tell(f"Getting {embedding.TITLE}: a download of {embedding.SIZE}, under {embedding.LICENCE}.")
        folder = asyncio.run(Installer(paths, lambda _: None).pull_recall_model())
        write(f"{folder}\n")
        return
    entries = [entry_named(arguments.name)] if arguments.name else offers(this_machine())
    _announce(asyncio.run(pull_first_served(paths, entries)))


def _import(arguments: Namespace, paths: Paths) -> None:
    line = ProgressLine()
    try:
        _announce(asyncio.run(Installer(paths, line.show).add(arguments.source, arguments.quant)))
    finally:
        line.clear()


def _announce(model: Path) -> None:
    if model.is_symlink():
        tell(f"Linked, not copied: keep {abbreviated(model.readlink())} where it is.")
    tell(f"Ready ({short_size(model.stat().st_size)}). Chat with it: tuffy --model {model_name(model)}")
    write(f"{model}\n")


def _list_sessions(arguments: Namespace, paths: Paths) -> None:
    with closing(Store(paths.store)) as store:
        sessions = store.sessions()
    if arguments.json:
        write(json.dumps(list(map(session_record, sessions)), indent=2) + "\n")
    elif sessions:
        _write_table(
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


def _export(arguments: Namespace, paths: Paths) -> None:
    with closing(Store(paths.store)) as store:
        session = store.load(arguments.id)
    if session.skipped:
        tell(f"{counted(session.skipped, 'damaged record')} could not be read.")
    write(as_markdown(session))


_COMMANDS = {
    ("models", "list"): _list_models,
    ("models", "pull"): _pull,
    ("models", "import"): _import,
    ("sessions", "list"): _list_sessions,
    ("sessions", "export"): _export,
}
