"""The `[memory]` table of config.toml."""

from typing import NamedTuple

from tuffy_tui.core.rules import SWITCH


class MemorySettings(NamedTuple):
    """`learn` is whether a model picks out facts and writes summaries unasked."""

    enabled: bool = True
    learn: bool = True


MEMORY_RULES = {"enabled": SWITCH, "learn": SWITCH}
