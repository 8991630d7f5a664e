"""Fixing bugs in real files, judged by a real check: through `tuffy -p`, and when simply shown the file.

    python -m benchmarks.bug_fixing DATA_FOLDER [--model smollm3] [--legs direct tuffy unnamed] [--set report]

The folder holds humanevalfix-python.jsonl, from HumanEvalPack (Muennighoff et al., 2023, MIT). Only the tuning set may
be used to choose wording. `--transcripts FOLDER` keeps what was said. `--peer` is the command for the leg `aider`.
"""

import argparse
import ast
import json
import os
import random
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.common import report, temporary_home
from tests.support.models import MODELS, real_model
from tests.support.server import sealed_off
from tests.support.terminal import TUFFY

TUNING_PLACES, UNNAMED_TASKS = {*range(12), *range(30, 60)}, 10
NAMED = "Fix the bug in solution.py; `python3 check.py` fails."
UNNAMED = "`python3 check.py` fails. Find the bug and fix it."
DIRECT = "Fix the bug in solution.py, and reply with the fixed code.\n\n```python\n{}```"
MODULES = ("alpha", "bravo", "charlie", "delta")
SECONDS_FOR_A_CHECK, SECONDS_FOR_A_TASK = 10, 900


def tasks_in(folder, which):
    tasks = [json.loads(line) for line in Path(folder, "humanevalfix-python.jsonl").read_text().splitlines()]
    random.Random(0).shuffle(tasks)
    return [task for place, task in enumerate(tasks) if (place in TUNING_PLACES) == (which == "tuning")]


def check_for(task, module):
    return f"from {module} import *\n\n{task['test'].strip()}\n"


def lay_out(task, folder, others):
    """With `others`, their right solutions lie beside the faulty one in a package. Returns the faulty module's name."""
    files = {"solution": task["prompt"] + task["buggy_solution"]}
    if others:
        names = [f"lib.{name}" for name in random.Random(task["task_id"]).sample(MODULES, len(MODULES))]
        sound = (each["prompt"] + each["canonical_solution"] for each in others)
        files = dict(zip(names, [files["solution"], *sound], strict=True))
        (folder / "lib").mkdir()
    for module, source in files.items():
        (folder / f"{module.replace('.', '/')}.py").write_text(source.lstrip("\n"))
    (folder / "check.py").write_text(check_for(task, faulty := next(iter(files))))
    return faulty


def passes(task, folder, module):
    """The check is written anew, so that changing it gains nothing."""
    (folder / "check.py").write_text(check_for(task, module))
    try:
        command = [sys.executable, "-B", "check.py"]
        return not subprocess.run(command, cwd=folder, capture_output=True, timeout=SECONDS_FOR_A_CHECK).returncode
    except subprocess.TimeoutExpired:
        return False


def run(command, folder):
    try:
        options = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        return subprocess.run(command, cwd=folder, timeout=SECONDS_FOR_A_TASK, **options).stdout
    except subprocess.TimeoutExpired:
        return "Timed out."


def ask_directly(task, folder):
    """The last block that defines the function is put behind the file's own code, without its examples of use."""
    file = folder / "solution.py"
    answer = run([*TUFFY, "--no-tools", "--max-tokens", "1024", "-p", DIRECT.format(file.read_text())], folder)
    blocks = [each for each in re.findall(r"(?s)```\w*\n(.*?)```", answer) if f"def {task['entry_point']}" in each]
    try:
        kept = [
            each
            for each in ast.parse(blocks[-1]).body
            if isinstance(each, ast.FunctionDef | ast.Import | ast.ImportFrom)
        ]
    except (IndexError, SyntaxError):
        kept = []
    file.write_text("\n\n".join([file.read_text(), *map(ast.unparse, kept)]))
    return answer


def attempt(leg, task, folder, options):
    if leg == "direct":
        return ask_directly(task, folder)
    if leg == "aider":
        return run([*options.peer.split(), "--message", NAMED, "--read", "check.py", "solution.py"], folder)
    return run([*TUFFY, "--permissions", "allow-all", "-p", UNNAMED if leg == "unnamed" else NAMED], folder)


def measure(leg, tasks, options):
    fixed, started, chosen = [], time.monotonic(), tasks[: UNNAMED_TASKS if leg == "unnamed" else None][: options.count]
    for number, task in enumerate(chosen):
        with tempfile.TemporaryDirectory() as name:
            others = [tasks[number - step] for step in range(1, len(MODULES))] if leg == "unnamed" else []
            module = lay_out(task, folder := Path(name), others)
            said = attempt(leg, task, folder, options)
            fixed.append(passes(task, folder, module))
        print("+" if fixed[-1] else "-", end="", flush=True)
        if options.transcripts:
            options.transcripts.mkdir(parents=True, exist_ok=True)
            (options.transcripts / f"{options.model}-{leg}-{number:02}-{fixed[-1]}.txt").write_text(said)
    print()
    report(
        f"{options.model}, {leg}: fixed",
        f"{sum(fixed)} of {len(fixed)}, {(time.monotonic() - started) / len(fixed):.0f} s each",
    )
    return sum(fixed)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--model", choices=MODELS, default="smollm3")
    parser.add_argument(
        "--legs", nargs="+", choices=("direct", "tuffy", "unnamed", "aider"), default=["direct", "tuffy"]
    )
    parser.add_argument("--set", choices=("report", "tuning"), default="report")
    parser.add_argument("--count", type=int, default=30)
    parser.add_argument("--transcripts", type=Path)
    parser.add_argument("--peer", help="aider's command line, with its model and its options for testing")
    options = parser.parse_args()
    if not (options.data / "humanevalfix-python.jsonl").exists():
        print(f"Skipped: {options.data} has no humanevalfix-python.jsonl.")
        return
    tasks, model = tasks_in(options.data, options.set), real_model(MODELS[options.model])
    with temporary_home() as home:
        os.environ.update(sealed_off(), TUFFY_HOME=str(home), PYTHONDONTWRITEBYTECODE="1")
        settings = f'default_model = "{model}"\n[sampling]\nseed = 1\n[tools]\nshell_timeout = {SECONDS_FOR_A_CHECK}\n'
        Path(home, "config.toml").write_text(settings)
        fixed = {leg: measure(leg, tasks, options) for leg in options.legs}
    if fixed.get("direct") and "tuffy" in fixed:
        report("through Tuffy, against shown the file", f"{fixed['tuffy'] / fixed['direct']:.2f}x")


if __name__ == "__main__":
    main()
