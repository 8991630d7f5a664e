"""The `[compaction]` table of config.toml."""

from typing import NamedTuple

from tuffy_tui.core.rules import SWITCH, TEXT, Rule, number


class CompactionSettings(NamedTuple):
    """A threshold is a share of the window, or false for never. `judge` is true for the chat's model, or names one."""

    clear_at: float = 0.6
    summarise_at: float = 0.8
    evict_at: float = 0.9
    summariser: str | None = None
    judge: bool | str = False
    recall: bool = True


_SHARE = Rule("a number from 0.3 to 0.95, or false", lambda value: value is False or number(0.3, 0.95).accepts(value))
COMPACTION_RULES = {
    **dict.fromkeys(("clear_at", "summarise_at", "evict_at"), _SHARE),
    "summariser": TEXT,
    "judge": Rule("true, false or a model's name", lambda value: SWITCH.accepts(value) or TEXT.accepts(value)),
    "recall": SWITCH,
}
