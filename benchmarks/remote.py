"""What importing costs before the first remote reply, on each protocol."""

import compileall
import json
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import median

from benchmarks.common import report
from tests.support.server import sealed_off
from tests.support.services import fake

RUNS = 7
TOP_LEVEL = re.compile(r"^import time: +\d+ \| +(\d+) \| \S", re.MULTILINE)


def import_seconds(*arguments, **environment):
    """All that a process imports, less what the interpreter imports by itself."""

    def total(*arguments):
        command, variables = [sys.executable, "-X", "importtime", *arguments], os.environ | environment
        run = subprocess.run(command, env=variables, input="", capture_output=True, text=True, check=True)
        return sum(map(int, TOP_LEVEL.findall(run.stderr))) / 1e6

    return median(total(*arguments) - total("-c", "") for _ in range(RUNS))


def main():
    compileall.compile_dir(Path(__file__).parent.parent / "tuffy_tui", quiet=1)
    base = import_seconds("-c", "import tuffy_tui.cli.main, tuffy_tui.cli.headless")
    for name in ("openai-chat", "openai-responses", "anthropic", "gemini", "ollama"):
        with fake(name, key=None) as service, tempfile.TemporaryDirectory() as home:
            values = {"provider": name, "model": service.model, "base_url": service.url}
            lines = (f"{key} = {json.dumps(value)}" for key, value in values.items())
            Path(home, "config.toml").write_text("\n".join(["[models.bench]", *lines]))
            seconds = import_seconds("-m", "tuffy_tui", "-p", "Hi", TUFFY_HOME=home, **sealed_off())
        report(f"{name}: imports", f"{seconds - base:.2f} s (all of -p: {seconds:.2f} s)", "0.3 s")


if __name__ == "__main__":
    main()
