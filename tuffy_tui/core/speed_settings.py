"""The `[speed]` table of config.toml."""

from typing import Literal, NamedTuple


class SpeedSettings(NamedTuple):
    """A 0 switches snapshots, or unloading, off."""

    background: bool | Literal["plugged-in"] = "plugged-in"
    snapshot_gb: float = 8
    unload_after_minutes: float = 60
    drafting: bool = True
