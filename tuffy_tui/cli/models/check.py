"""`tuffy models check`."""

import asyncio
import json
from argparse import Namespace
from pathlib import Path

from tuffy_tui.agent.model_check import Probe, check_model
from tuffy_tui.agent.runtime import Runtime
from tuffy_tui.cli.console import EXIT_DONE, EXIT_FAILED, ProgressLine, write
from tuffy_tui.config.launch import LaunchOptions
from tuffy_tui.core.errors import NoModelError
from tuffy_tui.core.events import Event, Progress
from tuffy_tui.core.paths import Paths


def check(arguments: Namespace, _: Paths) -> int:
    model_id, probes = asyncio.run(_check(arguments.name or arguments.model, is_quiet=arguments.json))
    if arguments.json:
        write(json.dumps({"id": model_id, "probes": [probe._asdict() for probe in probes]}, indent=2) + "\n")
    return EXIT_FAILED if any(probe.verdict == "fails" for probe in probes) else EXIT_DONE


async def _check(name: str | None, *, is_quiet: bool) -> tuple[str, list[Probe]]:
    runtime, line, probes = Runtime(LaunchOptions(Path())), ProgressLine(), []

    def show(event: Event) -> None:
        if isinstance(event, Progress):
            line.show(event)

    try:
        await runtime.read_settings()
        if runtime.settings.problems:
            raise runtime.settings.problems[0]
        if not (wanted := name or await runtime.usual_model()):
            raise NoModelError("There is no model to check.", "Get one with: tuffy models pull")
        provider = await runtime.slot.switch(wanted, show, lambda _: asyncio.sleep(0))
        show(trying := Progress("waiting", provider.name))
        async for probe in check_model(provider):
            probes.append(probe)
            line.clear()
            write(f"{probe}\n" * (not is_quiet))
            show(trying)
        return provider.id, probes
    finally:
        line.clear()
        await runtime.close()
