"""The `[voice]` table of config.toml."""

import re
from typing import NamedTuple

from tuffy_tui.core.rules import TEXT, Rule, number, one_of

PIPER_VOICE = r"(([a-z]{2,3})_[A-Z]{2})-(\w+)-(x_low|low|medium|high)"


class VoiceSettings(NamedTuple):
    """`microphone` is part of a device's name. With none, the system's default is used."""

    whisper: str = "base"
    language: str = "auto"
    microphone: str = ""
    pause_seconds: float = 1.2
    read_by: str = "en_US-ljspeech-medium"


def _matching(wanted: str, pattern: str) -> Rule:
    return Rule(wanted, lambda value: isinstance(value, str) and bool(re.fullmatch(pattern, value)))


VOICE_RULES = {
    "whisper": one_of("tiny", "base", "small"),
    "language": _matching('"auto", or a code such as "en"', r"auto|[a-z]{2,3}"),
    "microphone": TEXT,
    "pause_seconds": number(0.5, 30),
    "read_by": _matching(
        'a Piper voice such as "en_GB-cori-high", the path of its .onnx file, or "system"',
        rf"system|.+\.onnx|{PIPER_VOICE}",
    ),
}
