"""The time that the copy for `/undo` adds to a command, in a folder of 10,000 files of 4 kB with a `.gitignore`.

python -m benchmarks.checkpoints
"""

import os
import subprocess
import tempfile
import time
from pathlib import Path

from benchmarks.common import report
from tuffy_tui.agent.history.checkpoints import Checkpoints
from tuffy_tui.core.paths import Paths
from tuffy_tui.tools.base import Access

FILES, FILES_IN_A_FOLDER = 10_000, 20


def seconds_for(work):
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def main():
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name).resolve()
        (folder / ".gitignore").write_text("".join(f"*.out{number}\nbuild{number}/\n" for number in range(25)))
        for number in range(FILES):
            (inner := folder / "src" / str(number // FILES_IN_A_FOLDER)).mkdir(parents=True, exist_ok=True)
            (inner / f"{number}.py").write_bytes(os.urandom(4000))
        checkpoints = Checkpoints(folder, Paths.for_user())
        checkpoints.take(Access("shell", "ls"))  # Imports the parser, as asking for permission would have.
        reading = seconds_for(lambda: subprocess.run(["grep", "-rqF", "not in any file", folder]))
        for label, victim in (("a task's first command", "src/0/0.py"), ("a later one", "src/0/1.py")):
            seconds = seconds_for(lambda: checkpoints.take(Access("shell", "make")))
            (folder / victim).unlink()
            seconds += seconds_for(checkpoints.compare)
            report(label, f"{seconds:.2f} s, {seconds / reading:.1f}x grep -r", "0.3 s")


if __name__ == "__main__":
    main()
