"""The time that the copy for `/undo` adds to a command, in a folder of 10,000 files of 4 kB with a `.gitignore`.

python -m benchmarks.checkpoints
"""

import os
import subprocess
import tempfile
import time
from pathlib import Path
from statistics import median

from benchmarks.common import report
from tuffy_tui.agent.history.checkpoints import Checkpoints
from tuffy_tui.core.paths import Paths
from tuffy_tui.tools.base import Access

FILES, FILES_IN_A_FOLDER, RUNS = 10_000, 20, 7
SECONDS_BEFORE_THE_COMMAND = 0.5  # The model writes its call, or the user reads the approval.


def seconds_for(work):
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def added_to_a_command(checkpoints, folder):
    seconds = seconds_for(lambda: checkpoints.take(Access("shell", "make")))
    (folder / "src/0/0.py").write_bytes(os.urandom(4000))
    return seconds + seconds_for(checkpoints.compare)


def main():
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name).resolve()
        (folder / ".gitignore").write_text("".join(f"*.out{number}\nbuild{number}/\n" for number in range(25)))
        for number in range(FILES):
            (inner := folder / "src" / str(number // FILES_IN_A_FOLDER)).mkdir(parents=True, exist_ok=True)
            (inner / f"{number}.py").write_bytes(os.urandom(4000))
        paths = Paths.for_user()
        Checkpoints(folder, paths).take(Access("shell", "ls"))  # Imports the parser, as the permission check does.
        cold, expected, later, reading = [], [], [], []
        for _ in range(RUNS):
            reading.append(seconds_for(lambda: subprocess.run(["grep", "-rqF", "not in any file", folder])))
            cold.append(added_to_a_command(Checkpoints(folder, paths), folder))
            (checkpoints := Checkpoints(folder, paths)).prepare()
            time.sleep(SECONDS_BEFORE_THE_COMMAND)
            expected.append(added_to_a_command(checkpoints, folder))
            later.append(added_to_a_command(checkpoints, folder))
        for label, runs in (("first command, cold", cold), ("first command, expected", expected), ("later", later)):
            ratio = median(runs) / median(reading)
            report(label, f"{median(runs):.2f} s (worst {max(runs):.2f}), {ratio:.1f}x grep -r", "0.3 s")


if __name__ == "__main__":
    main()
