"""From Enter to the first token in a resumed chat of 3,000 tokens, over the same wait when they have to be read.

The model has loaded by then. Background work is off, so the whole of bringing the cache back falls within the wait.
"""

import os
from pathlib import Path
from statistics import median

from llama_cpp import Llama

from benchmarks.common import report, temporary_home
from benchmarks.timed_app import DATA, TimedApp, parser_for, prepare, record

WINDOW = 8192  # So that the chat is nowhere near a compaction.
QUESTIONS = ("Who wrote this?", "Is there a tap?", "How big is the site?", "What is the rent?", "Is the gate wide?")


def document(model, tokens):
    vocabulary = Llama(str(model), vocab_only=True, verbose=False)
    text = "".join((DATA / name).read_text() for name in ("minutes.txt", "survey.txt")) * (1 + tokens // 500)
    return vocabulary.detokenize(vocabulary.tokenize(text.encode(), add_bos=False)[:tokens]).decode()


def forget_pages(folder):
    """Take its files out of the system's cache, as after a restart."""
    for path in filter(Path.is_file, folder.rglob("*")):
        with path.open("rb") as file:
            os.fsync(file.fileno())
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def sit(home, kind, question, *arguments, pasted=""):
    with TimedApp(home, "--no-tools", *arguments) as app:
        if pasted:
            app.paste(pasted)
        usage = app.ask(question)[0].usage
        app.wait_until_idle()
        app.quit()
    (wait,), read = app.waits(), usage.input_tokens - usage.cached_tokens
    print(f"{kind}: read {read} of {usage.input_tokens} tokens in {wait:.2f} s", flush=True)
    return {"kind": kind, "wait": wait, "prompt": usage.input_tokens, "read": read}


def main():
    parser = parser_for(__doc__)
    parser.add_argument("--tokens", type=int, default=3000, help="fewer, for a trial")
    arguments = parser.parse_args()
    kinds = ["in memory", "on disk"] * 2 if hasattr(os, "posix_fadvise") else ["in memory"] * 2
    with temporary_home() as home:
        prepare(home, arguments.model, "background = false", WINDOW, "seed = 1\nmax_tokens = 8")
        waits = [sit(home, "unread", QUESTIONS[0], pasted=document(arguments.model, arguments.tokens))]
        for kind, question in zip(kinds, QUESTIONS[1:], strict=False):
            if kind == "on disk":
                forget_pages(home / "cache")
            waits.append(sit(home, kind, question, "--continue"))
            record(arguments.folder, "resuming", waits)
    for kind in dict.fromkeys(kinds):
        wait, unread = median(each["wait"] for each in waits if each["kind"] == kind), waits[0]["wait"]
        report(f"resumed, the snapshot {kind}", f"{wait / unread:.3f} ({wait:.2f} s of {unread:.1f})", "0.05")


if __name__ == "__main__":
    main()
