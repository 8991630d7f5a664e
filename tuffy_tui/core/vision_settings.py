"""The `[vision]` table of config.toml."""

from typing import NamedTuple

from tuffy_tui.core.rules import SWITCH


class VisionSettings(NamedTuple):
    enabled: bool = True


VISION_RULES = {"enabled": SWITCH}
