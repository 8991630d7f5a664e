"""Importing a made-up ChatGPT export, and one five times its size: memory must not follow the file.

python -m benchmarks.importing [CHATS]
"""

import json
import os
import random
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from itertools import accumulate
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile

import psutil

from benchmarks.common import report
from tests.support.exports import alternating, chatgpt
from tests.support.terminal import TUFFY

MESSAGES, WORDS_A_MESSAGE, GROWTH = 40, 80, 5


def write_export(path, chats):
    """Returns the megabytes of its JSON. Words are as unevenly common as a language's."""
    chance = random.Random(0)
    words = ["".join(chance.choices("etaoinshrdlu", k=chance.randint(2, 10))) for _ in range(30_000)]
    weights = list(accumulate(1 / rank for rank in range(1, len(words) + 1)))
    with ZipFile(path, "w", ZIP_DEFLATED, compresslevel=1) as archive:
        with archive.open("conversations.json", "w", force_zip64=True) as file:
            for number in range(chats):
                texts = (
                    " ".join(chance.choices(words, cum_weights=weights, k=WORDS_A_MESSAGE)) for _ in range(MESSAGES)
                )
                file.write(b"," if number else b"[")
                file.write(json.dumps(chatgpt(f"c{number}", alternating(*texts))).encode())
            file.write(b"]")
        return archive.infolist()[0].file_size / 1e6


def measure(home, output, *arguments):
    """The seconds, the CPU seconds and the most megabytes that `tuffy sessions …` takes."""
    started, before, peak = time.monotonic(), os.times(), 0
    with output.open("wb") as file:
        command, environment = [*TUFFY, "sessions", *map(str, arguments)], os.environ | {"TUFFY_HOME": str(home)}
        process = psutil.Popen(command, stdout=file, stderr=subprocess.DEVNULL, env=environment)
        while process.poll() is None:
            with suppress(psutil.Error):
                peak = max(peak, process.memory_info().rss)
            time.sleep(0.02)
    assert process.returncode == 0
    return time.monotonic() - started, sum(os.times()[2:4]) - sum(before[2:4]), peak / 1e6


def run(folder, chats):
    export, backup, outcome = folder / "export.zip", folder / "backup.json", folder / "outcome.json"
    size = write_export(export, chats)
    print(f"{chats:,} chats, {chats * MESSAGES:,} messages, {size:,.0f} MB of JSON")
    peaks = []
    for name, home, output, arguments, counted in (
        ("import", "first", outcome, ("import", export), "added"),
        ("import again", "first", outcome, ("import", export), "unchanged"),
        ("export all", "first", backup, ("export", "--all"), None),
        ("restore in a new home", "second", outcome, ("import", backup, "--own"), "added"),
    ):
        seconds, cpu, peak = measure(folder / home, output, *arguments, "--json")
        assert not counted or json.loads(outcome.read_text())[counted] == chats
        report(f"  {name}", f"{seconds:.1f} s, CPU {cpu:.1f} s, {peak:.0f} MB")
        peaks.append(peak)
    return max(peaks)


if __name__ == "__main__":
    most = int(sys.argv[1]) if sys.argv[1:] else 10_000
    peaks = []
    for chats in (most // GROWTH, most):
        with tempfile.TemporaryDirectory() as folder:
            peaks.append(run(Path(folder), chats))
    report(f"Memory, for {GROWTH} times the chats", f"{peaks[1] / peaks[0]:.2f}x", "under 1.5x")
