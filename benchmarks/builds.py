"""The speed of several builds of llama-cpp-python, in alternating laps.

    python -m benchmarks.builds MODEL FOLDER...

Each folder holds an unpacked wheel. The ratios are to the first one.
"""

import os
import subprocess
import sys
import time
import zlib
from pathlib import Path
from statistics import median

from benchmarks.common import report

LAPS, PROMPT, REPLY = 7, 128, 24
TEXT = "The quick brown fox, born in 1987, jumps over the lazy dog's résumé. " * 1000


def run_laps(model: str) -> None:
    """For each line of input, print the tokens a second of prefill, generation and tokenising, and a checksum."""
    import numpy as np
    from llama_cpp import Llama, llama_get_logits_ith

    cores = len(os.sched_getaffinity(0))
    llama = Llama(model, n_ctx=512, n_threads=cores, n_threads_batch=cores, verbose=False)
    llama.eval([1])
    print(flush=True)
    for _ in sys.stdin:
        llama.reset()
        started = time.perf_counter()
        tokens = llama.tokenize(TEXT.encode())
        tokenised = time.perf_counter()
        llama.eval(tokens[:PROMPT])
        read = time.perf_counter()
        for token in tokens[PROMPT : PROMPT + REPLY]:
            llama.eval([token])
        written = time.perf_counter()
        logits = np.ctypeslib.as_array(llama_get_logits_ith(llama.ctx, -1), (llama.n_vocab(),))
        speeds = PROMPT / (read - tokenised), REPLY / (written - read), len(tokens) / (tokenised - started)
        print(*speeds, zlib.crc32(logits), flush=True)


def main(model: str, *folders: str) -> None:
    children, laps = {}, {folder: [] for folder in folders}
    for folder in folders:
        environment = os.environ | {"PYTHONPATH": os.pathsep.join((folder, os.curdir))}
        command, pipe = [sys.executable, "-m", "benchmarks.builds", model], subprocess.PIPE
        children[folder] = subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True, env=environment)
    for child in children.values():
        child.stdout.readline()
    for _ in range(LAPS):
        for folder, child in children.items():
            print(file=child.stdin, flush=True)
            laps[folder].append([float(each) for each in child.stdout.readline().split()])
    for child in children.values():
        child.communicate()
    for place, name in enumerate(("prefill", "generation", "tokenising")):
        speeds = {folder: median(lap[place] for lap in laps[folder]) for folder in folders}
        for folder, speed in speeds.items():
            report(f"{name}, {Path(folder).name}", f"{speed:,.1f} tok/s, {speed / speeds[folders[0]]:.2f}x")
    checksums = {lap[-1] for folder in folders for lap in laps[folder]}
    report("the last token's logits", "identical" if len(checksums) == 1 else "different")


if __name__ == "__main__":
    main(*sys.argv[1:]) if sys.argv[2:] else run_laps(sys.argv[1])
