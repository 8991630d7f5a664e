"""The `[voice]` table of config.toml."""

from typing import NamedTuple

from tuffy_tui.core.rules import SWITCH


class VoiceSettings(NamedTuple):
    enabled: bool = True


VOICE_RULES = {"enabled": SWITCH}
