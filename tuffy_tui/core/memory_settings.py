"""The `[memory]` table of config.toml."""

from typing import NamedTuple

from tuffy_tui.core.rules import SWITCH


class MemorySettings(NamedTuple):
    enabled: bool = True


MEMORY_RULES = {"enabled": SWITCH}
