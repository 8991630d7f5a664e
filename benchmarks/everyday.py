"""With the default tools: does plain chat stay plain, and does a task get the right tool?

Both sets are model-labelled. A line is the right tool, or `none`, then a tab and the message. An edit may start by
reading the file. Only the tuning set may be used to choose wording and thresholds.
"""

import asyncio
import sys
from pathlib import Path

from benchmarks.common import report
from benchmarks.steps import first_steps
from tuffy_tui.tools.specs import DEFAULT_SPECS

# Room for a call's name after a sentence or two. A longer answer is judged on this much of it.
MAX_TOKENS = 48


async def main(which="report"):
    lines = Path(__file__).with_name("data").joinpath(f"everyday-{which}.tsv").read_text(encoding="utf-8").splitlines()
    plain, tasks = [], []
    async with first_steps(MAX_TOKENS) as first_step:
        for label, message in (line.split("\t") for line in lines):
            reply = await first_step(message, DEFAULT_SPECS)
            called = reply.calls[0].name if reply.calls else "none"
            is_right = called in label.split("|")
            (plain if label == "none" else tasks).append(is_right)
            if not is_right:
                print(f"  {message!r}: {called}, not {label}", flush=True)
    for name, outcomes, target in (("messages with no call", plain, "90%"), ("tasks with the right tool", tasks, "85%")):
        report(name, f"{sum(outcomes)} of {len(outcomes)} ({sum(outcomes) / len(outcomes):.0%})", target)


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
