"""What the session `def456` of `format-1.sql` holds: every kind of entry that the other lacks, with every field set."""

from tuffy_tui.core import entries
from tuffy_tui.core.messages import Image, ToolCall, ToolResult, ToolSpec, Usage

AGENT_BODIES = [
    entries.Think("high"),
    entries.Profiled("critic"),
    entries.ToolsOff(("run_*",)),
    entries.Setup("Be brief.", "2026-01-01", (ToolSpec("look", "Look.", '{"type": "object"}'),)),
    entries.Prompt("Fix it", kind="steer"),
    entries.Goal("It works"),
    entries.Consent("example.com"),
    entries.Recalled("a4", ("User: Earlier.",)),
    entries.Reply(calls=(ToolCall("c1", "look", "{}"),), native="[1]", host="example.com", cost_usd=0.25),
    entries.Changed("/some%FFwhere/a", "eJwrAQAAdQB1", "0" * 64),
    ToolResult("c1", "look", "Seen.", "failed", (Image("image/png", "AA=="),), "1 line", "+a", 1.5),
    entries.Charge(Usage(9, 3, 2, 1, True), 0.5),
    entries.Unsigned("anthropic:example.com:m"),
    entries.Retried(),
    entries.Judged("unmet", "Not yet."),
    entries.Probed(),
    entries.Pinned("a4", True),
    entries.Compaction(
        "S", "a8", 1, 9, 2, "fallback", "full", ("a4",), (entries.FileCopy("a", "t"),), "a10", "a9", 1, "a0"
    ),
    entries.Undone(("a",)),
]
