"""Describes a compaction in one line, for the screen, stderr and exports."""

from tuffy_tui.core.entries import Compaction
from tuffy_tui.core.events import Compacted
from tuffy_tui.text.formatting import counted

MARKERS = {"clear": "◈", "fallback": "!", "revert": "↶"}


def compaction_line(done: Compaction | Compacted) -> str:
    stubs = (
        (done.results_cleared, "tool result"),
        (done.pictures_cleared, "picture"),
        (done.passages_cleared, "passage"),
    )
    cleared, messages = " and ".join(counted(*each) for each in stubs if each[0]), counted(done.messages, "message")
    what = {
        "clear": f"Cleared {cleared}",
        "fallback": f"Dropped {messages}" if done.messages else f"Cleared {cleared}" if cleared else "Cut",
        "edit": "You edited the summary",
        "revert": "Reverted a compaction",
    }.get(done.tier, f"Summarised {messages}")
    parts = [f"{what}: {done.tokens_before:,} → {done.tokens_after:,} tokens", done.reason]
    parts += [f"{cleared} cleared"] if cleared and done.messages else []
    parts += [f"{counted(len(done.files), 'file')} kept"] if done.files and done.tier == "summarise" else []
    return " · ".join(filter(None, parts))
