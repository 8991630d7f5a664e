"""`tuffy models …`."""

import asyncio
import json
from argparse import Namespace
from pathlib import Path

from tuffy_tui.agent.directory import Directory
from tuffy_tui.cli.console import ProgressLine, tell, write, write_table
from tuffy_tui.cli.pull import pull_first_served
from tuffy_tui.cli.records import model_record
from tuffy_tui.core.paths import Paths, abbreviated
from tuffy_tui.core.settings import load_settings
from tuffy_tui.core.text import short_size
from tuffy_tui.models import embedding
from tuffy_tui.models.catalog import CATALOG, entry_named, offers
from tuffy_tui.models.install import Installer
from tuffy_tui.models.library import Library, model_name
from tuffy_tui.models.machine import this_machine


def list_models(arguments: Namespace, paths: Paths) -> None:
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
    write_table([(each.id, each.summary, abbreviated(each.model)) for each in listings] or [("No models yet.",)])
    present, machine = {listing.name for listing in listings}, this_machine()
    write("\nTo download, with `tuffy models pull ID`:\n")
    write_table(
        [
            (entry.id, entry.download_size, entry.fit_note(machine))
            for entry in CATALOG
            if entry.model_name not in present
        ]
    )


def pull(arguments: Namespace, paths: Paths) -> None:
    if arguments.name == embedding.ID:
        tell(f"Getting {embedding.TITLE}: a download of {embedding.SIZE}, under {embedding.LICENCE}.")
        folder = asyncio.run(Installer(paths, lambda _: None).pull_recall_model())
        write(f"{folder}\n")
        return
    entries = [entry_named(arguments.name)] if arguments.name else offers(this_machine())
    _announce(asyncio.run(pull_first_served(paths, entries)))


def import_model(arguments: Namespace, paths: Paths) -> None:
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
