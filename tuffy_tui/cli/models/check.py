"""`tuffy models check`."""

import asyncio
from argparse import Namespace

from tuffy_tui.app import model_check_and_tune
from tuffy_tui.cli.console import EXIT_DONE, EXIT_FAILED, ProgressLine, write, write_json
from tuffy_tui.core.paths import Paths


def check(arguments: Namespace, _: Paths) -> int:
    def print_probe(text: str) -> None:
        line.clear()
        write("" if arguments.json else f"{text}\n")

    name = arguments.name or arguments.model
    with ProgressLine() as line:
        model_id, probes = asyncio.run(model_check_and_tune.check(name, line.emit, print_probe))
    if arguments.json:
        write_json({"id": model_id, "probes": [probe._asdict() for probe in probes]})
    return EXIT_FAILED if any(probe.verdict == "fails" for probe in probes) else EXIT_DONE
