"""`tuffy models check`."""

import asyncio
import json
from argparse import Namespace

from tuffy_tui.app import model_tools
from tuffy_tui.cli.console import EXIT_DONE, EXIT_FAILED, ProgressLine, write
from tuffy_tui.core.events import Event, Progress
from tuffy_tui.core.paths import Paths


def check(arguments: Namespace, _: Paths) -> int:
    line = ProgressLine()

    def show(event: Event) -> None:
        if isinstance(event, Progress):
            line.show(event)

    def print_probe(text: str) -> None:
        line.clear()
        write(f"{text}\n" * (not arguments.json))

    try:
        model_id, probes = asyncio.run(model_tools.check(arguments.name or arguments.model, show, print_probe))
    finally:
        line.clear()
    if arguments.json:
        write(json.dumps({"id": model_id, "probes": [probe._asdict() for probe in probes]}, indent=2) + "\n")
    return EXIT_FAILED if any(probe.verdict == "fails" for probe in probes) else EXIT_DONE
