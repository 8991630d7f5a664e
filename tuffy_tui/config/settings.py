"""Reads and validates config.toml."""

import json
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import field, replace
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any

from tuffy_tui.config.known_services import SERVICES
from tuffy_tui.config.presets import Limits, Preset, Prices
from tuffy_tui.config.rules import SWITCH, TABLE, TEXT, TEXTS, Rule, number, one_of, rules_of, whole
from tuffy_tui.config.sections import (
    MODES,
    CompactionSettings,
    DocumentSettings,
    MemorySettings,
    Mode,
    SpeedSettings,
    ToolSettings,
    VisionSettings,
    VoiceSettings,
)
from tuffy_tui.core.bounds import LARGEST_CONFIGURATION
from tuffy_tui.core.errors import UsageError
from tuffy_tui.core.frozen import frozen
from tuffy_tui.core.messages import Sampling
from tuffy_tui.core.paths import abbreviated
from tuffy_tui.text.encoding import decode_file
from tuffy_tui.text.formatting import short_size, why_not_plain

_MOST_PARTS_OF_A_NAME = 16


@frozen
class Settings:
    """The valid settings in config.toml. `problems` lists what was wrong in it.

    `is_restricted` is set if an error may have dropped a limit on tools or spending. Then neither is allowed.
    """

    default_model: Annotated[str | None, TEXT] = None
    theme: Annotated[str | None, TEXT] = None
    probe: Annotated[bool, SWITCH] = True
    bell: Annotated[bool, SWITCH] = True
    sidebar: Annotated[bool, SWITCH] = True
    permissions: Annotated[Mode, one_of(*MODES)] = "ask"
    system_prompt: Annotated[str | None, TEXT] = None
    goal_model: Annotated[str | None, TEXT] = None
    titles: Annotated[bool, SWITCH] = True
    model_folders: Annotated[tuple[str, ...], TEXTS] = ()
    speed: SpeedSettings = SpeedSettings()
    memory: MemorySettings = MemorySettings()
    documents: DocumentSettings = DocumentSettings()
    vision: VisionSettings = VisionSettings()
    voice: VoiceSettings = VoiceSettings()
    tools: ToolSettings = ToolSettings()
    compaction: CompactionSettings = CompactionSettings()
    limits: Limits = Limits()
    sampling: Sampling = Sampling()
    models: Mapping[str, Preset] = field(default_factory=dict)
    keys: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    problems: tuple[UsageError, ...] = ()
    is_restricted: bool = False

    def valid(self) -> "Settings":
        """These settings, for a caller with no screen to list their problems on. It raises the first of those."""
        if self.problems:
            raise self.problems[0]
        return self


SAMPLING_RULES = {
    "temperature": number(0, 5),
    "top_p": number(0, 1),
    "top_k": whole(0, 1_000_000),
    "min_p": number(0, 1),
    "repeat_penalty": number(0.5, 3),
    "presence_penalty": number(-2, 2),
    "seed": whole(0, 2**32 - 2),
    "max_tokens": whole(1, 100_000_000),
    "reasoning_budget": whole(1, 100_000_000),
}
LIMIT_RULES = rules_of(Limits)
PRICE_RULES = dict.fromkeys(Prices._fields, number(0, 100_000))
PRESET_RULES = rules_of(Preset)
TOP_RULES = rules_of(Settings)
TOOL_RULES = rules_of(ToolSettings)
# Each is the field of `Settings` with that name.
PLAIN_TABLES: dict[str, tuple[Callable[..., object], dict[str, Rule]]] = {
    "sampling": (Sampling, SAMPLING_RULES),
    "compaction": (CompactionSettings, rules_of(CompactionSettings)),
    "speed": (SpeedSettings, rules_of(SpeedSettings)),
    "memory": (MemorySettings, rules_of(MemorySettings)),
    "documents": (DocumentSettings, rules_of(DocumentSettings)),
    "vision": (VisionSettings, rules_of(VisionSettings)),
    "voice": (VoiceSettings, rules_of(VoiceSettings)),
    "tools": (ToolSettings, TOOL_RULES),
}
_RESTRICTIONS = ["permissions", "max_cost", "tools", "disabled", "shell_deny", "sandbox"]
_TABLES = dict.fromkeys((*PLAIN_TABLES, "models", "keys"), TABLE)
_KEYS = Rule(
    'a key in quotes such as "ctrl+t", a list of them, or [] for none',
    lambda value: TEXT.accepts(value) or TEXTS.accepts(value),
)
_USUAL_HINT = 'A line is [a.table] or name = value, with text in "quotes", and no name comes twice.'
_SYNTAX_HINTS = (
    ("[“”‘’]", 'Change its curly quotes to straight ones: ".'),
    ("[\u00a0\u200b\u202f\u3000]", "It has a no-break or invisible space: type its spaces again."),
    ("^```", "Remove the Markdown fences that were copied with it."),
    (r"\\", "Put a path with backslashes in 'single quotes'."),
)


def load_settings(path: Path) -> Settings:
    try:
        with path.open("rb") as file:
            data = file.read(LARGEST_CONFIGURATION + 1)
    except (FileNotFoundError, NotADirectoryError):
        return Settings(problems=_misnamed(path))
    except OSError as error:
        problem = UsageError(f"{abbreviated(path)} cannot be read: {error.strerror}.", "Check its permissions.")
        return _unreadable(problem)
    text, too_large = decode_file(data), (f"it is larger than {short_size(LARGEST_CONFIGURATION)}.", "Shorten it.")
    if fault := too_large if len(data) > LARGEST_CONFIGURATION else why_not_plain(text):
        return _unreadable(UsageError(f"{abbreviated(path)}: {fault[0]}", fault[1]))
    return _Reader(path, text).read()


def _unreadable(problem: UsageError) -> Settings:
    memory, documents = MemorySettings(enabled=False), DocumentSettings(in_every_chat=False)
    return _restricted(Settings(problems=(problem,), probe=False, memory=memory, documents=documents))


def _restricted(settings: Settings) -> Settings:
    return replace(settings, permissions="read-only", is_restricted=True)


def _may_be_a_restriction(key: str, section: str, *, is_known: bool) -> bool:
    """Whether a rejected line may have been a limit. A preset's does not count: it is dropped whole."""
    from difflib import get_close_matches

    if is_known:
        return key in _RESTRICTIONS and not section.startswith("models.")
    return section == "tools" or bool(get_close_matches(key.lower(), _RESTRICTIONS, cutoff=0.8))


def _misnamed(path: Path) -> tuple[UsageError, ...]:
    """Report a file with nearly the right name. Notepad adds .txt to a name, and Explorer then hides it."""
    with suppress(OSError):
        for other in path.parent.iterdir():
            if other.name != path.name and other.name.lower().removesuffix(".txt") == path.name:
                return (
                    UsageError(f"{abbreviated(other)} has the wrong name, and is not read.", f"Rename it {path.name}."),
                )
    return ()


def suggestion(word: str, known: list[str]) -> str:
    """A sentence that names the nearest known word, if one is near."""
    from difflib import get_close_matches

    by_lower_case = {name.lower(): name for name in known}
    near = get_close_matches(word.lower(), by_lower_case, n=1)
    return f"Did you mean {by_lower_case[near[0]]}?" if near else ""


def _remedy_for(value: object, rule: Rule) -> str:
    """How to correct an invalid value. The value itself is not repeated, since it may be an API key."""
    wanted = f"It must be {rule.wanted}."
    if not isinstance(value, str):
        return wanted
    if not (word := value.strip().lower()):
        return f"It is empty: fill it in, or remove its line. {wanted}"
    with suppress(ValueError, RecursionError):
        if rule.accepts(json.loads(word)):
            return f"Remove its quotes. {wanted}"
    return f"Write it in lower case, with no spaces. {wanted}" if rule.accepts(word) else wanted


def preset_from(name: str, values: dict[str, Any], limits: Limits) -> Preset | None:
    """A preset from valid values, which it uses up. `None` if they give only half a price."""
    prices = _pop_known(values, PRICE_RULES)
    if prices and not {"input_price", "output_price"} <= prices.keys():
        return None
    usual = "openai-chat" if "base_url" in values else "local"
    values.setdefault("provider", SERVICES[values["service"]].provider if "service" in values else usual)
    sampling = Sampling(**_pop_known(values, SAMPLING_RULES))
    limits = limits._replace(**_pop_known(values, LIMIT_RULES))
    return Preset(name, **values, sampling=sampling, limits=limits, prices=Prices(**prices) if prices else None)


def _pop_known(values: dict[str, Any], rules: Mapping[str, Rule]) -> dict[str, Any]:
    return {key: values.pop(key) for key in rules if key in values}


def _bare(name: str) -> str:
    return re.sub(r"[\"'\s]", "", name).strip(".")


class _Reader:
    def __init__(self, path: Path, text: str) -> None:
        self._path = path
        self._text = text
        self._problems: list[UsageError] = []
        self._has_lost_a_rule = False

    def read(self) -> Settings:
        import tomllib

        try:
            document = tomllib.loads(self._text)
        except tomllib.TOMLDecodeError as error:
            return _unreadable(self._syntax_problem(str(error)))
        except (ValueError, RecursionError):
            cause = f"{abbreviated(self._path)}: it nests too deeply, or has a huge number."
            return _unreadable(UsageError(cause, "Simplify it."))
        top = self._checked(document, TOP_RULES | LIMIT_RULES | _TABLES)
        limits = Limits(**_pop_known(top, LIMIT_RULES))
        for name, (kind, rules) in PLAIN_TABLES.items():
            top[name] = kind(**self._checked(top.get(name, {}), rules, name))
        keys = top.pop("keys", {})  # Only the UI knows its actions, and checks them.
        keys = self._checked(keys, dict.fromkeys(keys, _KEYS), "keys")
        top["keys"] = {action: (key,) if isinstance(key, str) else key for action, key in keys.items()}
        presets = [self._preset(name, table, limits) for name, table in top.pop("models", {}).items()]
        models = {preset.name: preset for preset in presets if preset}
        settings = Settings(**top, limits=limits, models=models, problems=tuple(self._problems))
        return _restricted(settings) if self._has_lost_a_rule else settings

    def _preset(self, name: str, table: object, limits: Limits) -> Preset | None:
        """Read a preset. One with any error is dropped whole: half of it could send a chat to the wrong server."""
        if not isinstance(table, dict):
            self._report("models", name, f"{name} must be a table.", "Start each model with a line like [models.work].")
            return None
        if inner := next((key for key, value in table.items() if isinstance(value, dict)), None):
            remedy = f'Put a name with a dot in quotes: [models."{name}.{inner}"]. Presets have no inner tables.'
            self._report(f"models.{name}.{inner}", "", f"the preset {name} holds a table, {inner}.", remedy)
            return None
        section, earlier = f"models.{name}", len(self._problems)
        values = self._checked(table, PRESET_RULES | SAMPLING_RULES | LIMIT_RULES | PRICE_RULES, section)
        if len(self._problems) > earlier:
            return None
        if "model" not in values:
            self._report(section, "", f"the preset {name} names no model.", 'Add a line such as model = "NAME".')
            return None
        if not (preset := preset_from(name, values, limits)):
            self._report(section, "", f"the preset {name} has half a price.", "Give input_price and output_price.")
        return preset

    def _checked(self, table: dict[str, Any], rules: dict[str, Rule], section: str = "") -> dict[str, Any]:
        good = {}
        for key, value in table.items():
            rule = rules.get(key)
            if not (rule and rule.accepts(value)):
                self._has_lost_a_rule |= _may_be_a_restriction(key, section, is_known=bool(rule))
            if rule is None:
                remedy = suggestion(key, list(rules)) or f"The settings here are {', '.join(rules)}."
                self._report(section, key, f"{key} is not a setting{f' of [{section}]' if section else ''}.", remedy)
            elif not rule.accepts(value):
                self._report(section, key, f"{key} has a value that it cannot take.", _remedy_for(value, rule))
            else:
                good[key] = value.strip() if isinstance(value, str) else tuple(value) if type(value) is list else value
        return good

    def _syntax_problem(self, message: str) -> UsageError:
        place = re.search(r" \(at (?:line (\d+), column \d+|end of document)\)", message)
        line = int(place[1]) if place and place[1] else self._text.rstrip().count("\n") + 1
        reason = message[: place.start()] if place else message
        written = "".join(self._text.split("\n")[line - 1 : line])
        hint = next((hint for pattern, hint in _SYNTAX_HINTS if re.search(pattern, written)), _USUAL_HINT)
        return UsageError(f"{abbreviated(self._path)}, line {line}, is not valid TOML: {reason}.", hint)

    def _report(self, section: str, key: str, cause: str, remedy: str) -> None:
        line = self._lines.get(_bare(f"{section}.{key}"))
        self._problems.append(
            UsageError(f"{abbreviated(self._path)}{f', line {line}' if line else ''}: {cause}", remedy)
        )

    @cached_property
    def _lines(self) -> dict[str, int]:
        """The line on which each dotted name first appears, since tomllib keeps no positions."""
        lines, current = dict[str, int](), ""
        for place, line in enumerate(self._text.split("\n"), 1):
            if header := re.match(r"\s*\[+([^\]]*)\]", line):
                name = current = _bare(header[1])
            else:
                name = _bare(f"{current}.{line.partition('=')[0]}")
            parts = name.split(".", _MOST_PARTS_OF_A_NAME)
            for count in range(len(parts)):
                lines.setdefault(".".join(parts[: count + 1]), place)
        return lines
