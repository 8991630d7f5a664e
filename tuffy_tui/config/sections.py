"""The tables of config.toml, such as `[tools]`: the fields of each, and the rules for their values."""

from typing import Annotated, Literal, NamedTuple, get_args

from tuffy_tui.config.rules import ADDRESS, SWITCH, TEXT, TEXTS, Rule, matching, number, one_of, whole

_SHARE = Rule("a number from 0.3 to 0.95, or false", lambda value: value is False or number(0.3, 0.95).accepts(value))
_JUDGE = Rule("true, false or a model's name", lambda value: SWITCH.accepts(value) or TEXT.accepts(value))
_BACKGROUND = Rule('true, false or "plugged-in"', lambda value: SWITCH.accepts(value) or value == "plugged-in")


class CompactionSettings(NamedTuple):
    """`[compaction]`. A threshold is a share of the context window, or false for never.

    `judge` is true for the chat's own model, or another model's name.
    """

    clear_at: Annotated[float, _SHARE] = 0.6
    summarise_at: Annotated[float, _SHARE] = 0.8
    evict_at: Annotated[float, _SHARE] = 0.9
    summariser: Annotated[str | None, TEXT] = None
    judge: Annotated[bool | str, _JUDGE] = False
    recall: Annotated[bool, SWITCH] = True


Mode = Literal["ask", "read-only", "auto-edit", "allow-all"]
MODES: tuple[Mode, ...] = get_args(Mode)


class ToolSettings(NamedTuple):
    """`[tools]`. `shell_timeout` is in seconds, `max_output` in characters and `max_file_size` in bytes."""

    disabled: Annotated[tuple[str, ...], TEXTS] = ()
    shell_timeout: Annotated[float, number(0.1, 86_400)] = 120
    max_output: Annotated[int, whole(500, 10_000_000)] = 20_000
    max_file_size: Annotated[int, whole(1, 200_000_000)] = 5_000_000
    shell_allow: Annotated[tuple[str, ...], TEXTS] = ()
    shell_deny: Annotated[tuple[str, ...], TEXTS] = ()
    pass_env: Annotated[tuple[str, ...], TEXTS] = ()
    confirm_destructive: Annotated[bool, SWITCH] = True
    sandbox: Annotated[bool, SWITCH] = False
    search_url: Annotated[str | None, ADDRESS] = None


def narrowest(*modes: Mode) -> Mode:
    return min(modes, key=("read-only", "ask", "auto-edit", "allow-all").index)


class MemorySettings(NamedTuple):
    """`[memory]`. `learn` is whether a model extracts facts and writes summaries automatically.

    `download_model` is whether Tuffy fetches the recall model without being asked.
    """

    enabled: Annotated[bool, SWITCH] = True
    learn: Annotated[bool, SWITCH] = True
    download_model: Annotated[bool, SWITCH] = True


class DocumentSettings(NamedTuple):
    """`[documents]`. `in_every_chat` is whether collections are searched without being attached."""

    in_every_chat: Annotated[bool, SWITCH] = True


class SpeedSettings(NamedTuple):
    """`[speed]`. A 0 turns snapshots or unloading off."""

    background: Annotated[bool | Literal["plugged-in"], _BACKGROUND] = "plugged-in"
    snapshot_gb: Annotated[float, number(0, 100_000)] = 8
    unload_after_minutes: Annotated[float, number(0, 100_000)] = 60
    drafting: Annotated[bool, SWITCH] = True


class VisionSettings(NamedTuple):
    """`[vision]`. An empty `camera` means the machine's first."""

    max_side: Annotated[int, whole(64, 4096)] = 1568
    max_images: Annotated[int, whole(1, 100)] = 20
    preview: Annotated[bool, SWITCH] = True
    camera: Annotated[str, TEXT] = ""


PIPER_VOICE = r"(([a-z]{2,3})_[A-Z]{2})-(\w+)-(x_low|low|medium|high)"
_VOICE = matching(
    'a Piper voice such as "en_GB-cori-high", the path of its .onnx file, or "system"',
    rf"system|.+\.onnx|{PIPER_VOICE}",
)


class VoiceSettings(NamedTuple):
    """`[voice]`. `microphone` is part of a device's name, or empty for the system's default."""

    whisper: Annotated[str, one_of("tiny", "base", "small")] = "base"
    language: Annotated[str, matching('"auto", or a code such as "en"', r"auto|[a-z]{2,3}")] = "auto"
    microphone: Annotated[str, TEXT] = ""
    pause_seconds: Annotated[float, number(0.5, 30)] = 1.2
    read_by: Annotated[str, _VOICE] = "en_US-ljspeech-medium"
