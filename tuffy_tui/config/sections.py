"""The tables of config.toml, such as `[tools]`: the fields of each, and the rules for their values."""

import re
from typing import Literal, NamedTuple, get_args

from tuffy_tui.config.rules import SWITCH, TEXT, Rule, number, one_of, whole


class CompactionSettings(NamedTuple):
    """`[compaction]`. A threshold is a share of the context window, or false for never.

    `judge` is true for the chat's own model, or another model's name.
    """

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


Mode = Literal["ask", "read-only", "auto-edit", "allow-all"]
MODES: tuple[Mode, ...] = get_args(Mode)


class ToolSettings(NamedTuple):
    """`[tools]`. `shell_timeout` is in seconds, `max_output` in characters and `max_file_size` in bytes."""

    disabled: tuple[str, ...] = ()
    shell_timeout: float = 120
    max_output: int = 20_000
    max_file_size: int = 5_000_000
    shell_allow: tuple[str, ...] = ()
    shell_deny: tuple[str, ...] = ()
    pass_env: tuple[str, ...] = ()
    confirm_destructive: bool = True
    sandbox: bool = False
    search_url: str | None = None


def narrowest(*modes: Mode) -> Mode:
    return min(modes, key=("read-only", "ask", "auto-edit", "allow-all").index)


class MemorySettings(NamedTuple):
    """`[memory]`. `learn` is whether a model extracts facts and writes summaries automatically.

    `download_model` is whether Tuffy fetches the recall model without being asked.
    """

    enabled: bool = True
    learn: bool = True
    download_model: bool = True


MEMORY_RULES = {"enabled": SWITCH, "learn": SWITCH, "download_model": SWITCH}


class DocumentSettings(NamedTuple):
    """`[documents]`. `in_every_chat` is whether collections are searched without being attached."""

    in_every_chat: bool = True


DOCUMENT_RULES = {"in_every_chat": SWITCH}


class SpeedSettings(NamedTuple):
    """`[speed]`. A 0 turns snapshots or unloading off."""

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


class VisionSettings(NamedTuple):
    """`[vision]`. An empty `camera` means the machine's first."""

    max_side: int = 1568
    max_images: int = 20
    preview: bool = True
    camera: str = ""


VISION_RULES = {"max_side": whole(64, 4096), "max_images": whole(1, 100), "preview": SWITCH, "camera": TEXT}


PIPER_VOICE = r"(([a-z]{2,3})_[A-Z]{2})-(\w+)-(x_low|low|medium|high)"


class VoiceSettings(NamedTuple):
    """`[voice]`. `microphone` is part of a device's name, or empty for the system's default."""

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
