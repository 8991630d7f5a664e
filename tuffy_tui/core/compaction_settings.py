"""The `[compaction]` table of config.toml."""

from typing import NamedTuple


class CompactionSettings(NamedTuple):
    """A threshold is a share of the window, or false for never. `judge` is true for the chat's model, or names one."""

    clear_at: float = 0.6
    summarise_at: float = 0.8
    evict_at: float = 0.9
    summariser: str | None = None
    judge: bool | str = False
    recall: bool = True
