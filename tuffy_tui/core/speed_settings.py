"""The `[speed]` table of config.toml."""

from typing import Literal, NamedTuple

from tuffy_tui.core.rules import SWITCH, Rule, number


class SpeedSettings(NamedTuple):
    """A 0 switches snapshots, or unloading, off."""

    background: bool | Literal["plugged-in"] = "plugged-in"
    snapshot_gb: float = 8
    unload_after_minutes: float = 60
    drafting: bool = True


SPEED_RULES = {
    "background": Rule('true, false or "plugged-in"', lambda value: SWITCH.accepts(value) or value == "plugged-in"),
    "snapshot_gb": number(0, 100_000),
    "unload_after_minutes": number(0, 100_000),
    "drafting": SWITCH,
}
