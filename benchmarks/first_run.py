"""From a new clone, with an empty pip cache, to the prompt, and on to a local model's first answer.

    python -m benchmarks.first_run [--wheel FILE [--stand-in SECONDS]]

The model is the 1.7B starter, from a hub on loopback. With no options, llama.cpp is really built. With --wheel, an
index on loopback serves that file. With --stand-in too, a build that keeps every core busy for so long hands it over.
"""

import argparse
import json
import os
import subprocess
import tempfile
import time
from pathlib import Path

from benchmarks.common import pass_time, report, time_until
from tests.support.hub import Hub
from tests.support.installing import WheelIndexes, stand_in_source
from tests.support.models import STARTER, real_model
from tests.support.server import sealed_off
from tests.support.terminal import Terminal
from tuffy_tui.models.catalog import CATALOG

ROOT = Path(__file__).resolve().parent.parent
PATIENCE = 1800
STAGES = ("Loading", "Calibrating", "Reading", "Writing")
BUSY = """os.system("for _ in $(seq $(nproc)); do timeout {} yes >/dev/null & done; wait")"""


def has_ended(status: Path) -> bool:
    return json.loads(status.read_bytes())["state"] != "running"


def first_run(folder: Path, variables: dict[str, str]) -> None:
    started, clone, home = time.monotonic(), folder / "clone", folder / "home"
    subprocess.run(["git", "clone", "--quiet", ROOT, clone], check=True)
    home.mkdir()
    (home / "config.toml").write_text("[memory]\ndownload_model = false\n")
    folders = {"TUFFY_HOME": home, "HF_HOME": folder / "hub", "PIP_CACHE_DIR": folder / "pip", "PYTHONPATH": ""}
    variables = variables | {name: str(path) for name, path in folders.items()} | sealed_off()
    with Terminal([clone / "scripts" / "run", "--max-tokens", "20"], folder=home, **variables) as terminal:
        prompt, ends = time_until(terminal, "Enter downloads", PATIENCE), {}
        report("clone to prompt", f"{prompt - started:.0f} s", "60 s")
        terminal.send("What is a palindrome?")
        while "Writing" not in ends:  # Emulating the screen would take a core from the model.
            pass_time(terminal, 0.2)
            assert time.monotonic() - prompt < PATIENCE and "✕".encode() not in terminal.output, terminal.screen
            seen = {stage: stage.encode() in terminal.output for stage in STAGES}
            seen["engine installed"] = has_ended(clone / ".venv" / "engine" / "status.json")
            seen["model downloaded"] = any(home.glob("data/models/[!.]*/*.gguf"))
            ends = {name: time.monotonic() - prompt for name in seen if seen[name]} | ends
    for name in sorted(ends, key=ends.get):
        report(f"  after the prompt: {name}", f"{ends[name]:.1f} s")
    wait = ends["Writing"] - max(ends["engine installed"], ends["model downloaded"])
    report("engine and model ready to the first token", f"{wait:.0f} s", "20 s")
    report("clone to the first token", f"{prompt - started + ends['Writing']:.0f} s")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--wheel", type=Path)
    parser.add_argument("--stand-in", type=float)
    arguments, model = parser.parse_args(), real_model(STARTER).read_bytes()
    with tempfile.TemporaryDirectory() as folder, Hub() as hub, WheelIndexes() as indexes:
        hub.repos = {entry.repo: {entry.file: model} for entry in CATALOG if entry.file}
        variables = {"HF_ENDPOINT": hub.root, "TUFFY_WHEELS": indexes.root}
        if arguments.stand_in:
            variables |= stand_in_source(Path(folder), arguments.wheel.resolve(), BUSY.format(arguments.stand_in))
        elif arguments.wheel:
            indexes.files["cpu"] = {arguments.wheel.name: arguments.wheel.read_bytes()}
        os.environ.pop("HF_HUB_OFFLINE", None)
        first_run(Path(folder), variables)


if __name__ == "__main__":
    main()
