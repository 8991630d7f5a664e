"""config.toml: read and checked."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from tuffy_tui.core.compaction_settings import CompactionSettings
from tuffy_tui.core.errors import UsageError
from tuffy_tui.core.messages import Sampling
from tuffy_tui.core.paths import abbreviated
from tuffy_tui.core.presets import CACHE_TYPES, EFFORTS, PROVIDERS, Limits, Preset, Prices
from tuffy_tui.core.services import SERVICES
from tuffy_tui.core.speed_settings import SpeedSettings
from tuffy_tui.core.text import decode_file
from tuffy_tui.core.tool_settings import MODES, Mode, ToolSettings

MIN_CONTEXT = 256


@dataclass(frozen=True)
class Settings:
    """`problems` lists what was wrong in the file. All that was right in it applies."""

    default_model: str | None = None
    theme: str | None = None
    probe: bool = True
    bell: bool = True
    permissions: Mode = "ask"
    system_prompt: str | None = None
    goal_model: str | None = None
    titles: bool = True
    model_folders: tuple[str, ...] = ()
    speed: SpeedSettings = SpeedSettings()
    tools: ToolSettings = ToolSettings()
    compaction: CompactionSettings = CompactionSettings()
    limits: Limits = Limits()
    sampling: Sampling = Sampling()
    models: Mapping[str, Preset] = field(default_factory=dict)
    keys: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    problems: tuple[UsageError, ...] = ()


class Rule(NamedTuple):
    wanted: str
    accepts: Callable[[Any], bool]


def _number(low: float, high: float) -> Rule:
    return Rule(f"a number from {low} to {high}", lambda value: type(value) in (int, float) and low <= value <= high)


def _whole(low: int, high: int) -> Rule:
    return Rule(f"a whole number from {low} to {high}", lambda value: type(value) is int and low <= value <= high)


def _one_of(*choices: str) -> Rule:
    return Rule(f"one of {', '.join(choices)}", lambda value: value in choices)


_SWITCH = Rule("true or false", lambda value: isinstance(value, bool))
_TEXT = Rule("text in quotes", lambda value: isinstance(value, str) and bool(value.strip()))
_TEXTS = Rule('a list such as ["one", "two"]', lambda value: isinstance(value, list) and all(map(_TEXT.accepts, value)))
_TABLE = Rule("a table, with its name in square brackets", lambda value: isinstance(value, dict))
SAMPLING_RULES = {
    "temperature": _number(0, 5),
    "top_p": _number(0, 1),
    "top_k": _whole(0, 1_000_000),
    "min_p": _number(0, 1),
    "repeat_penalty": _number(0.5, 3),
    "presence_penalty": _number(-2, 2),
    "seed": _whole(0, 2**32 - 2),
    "max_tokens": _whole(1, 100_000_000),
}
LIMIT_RULES = {
    "max_retries": _whole(0, 100),
    "first_token_timeout": _number(0.1, 86_400),
    "idle_timeout": _number(0.1, 86_400),
    "max_cost": _number(0, 1_000_000),
    "max_turns": _whole(1, 1_000_000),
    "max_tool_rounds": _whole(1, 1_000_000),
}
PRICE_RULES = dict.fromkeys(Prices._fields, _number(0, 100_000))
PRESET_RULES = {
    "provider": _one_of(*PROVIDERS),
    "service": _one_of(*SERVICES),
    "model": _TEXT,
    "base_url": Rule(
        "an address that starts with http:// or https://",
        lambda value: isinstance(value, str) and bool(re.match(r"\s*https?://\S", value, re.IGNORECASE)),
    ),
    "api_key_env": Rule(
        "the name of an environment variable, not the key itself",
        lambda value: isinstance(value, str) and value.strip().isidentifier(),
    ),
    "context": _whole(MIN_CONTEXT, 100_000_000),
    "threads": _whole(1, 512),
    "gpu_layers": _whole(0, 100_000),
    "cache_type": _one_of(*CACHE_TYPES),
    "cpu_experts": _SWITCH,
    "flash_attention": _SWITCH,
    "batch": _whole(32, 4096),
    "chat_template": _TEXT,
    "think": _SWITCH,
    "reasoning_effort": _one_of("none", *EFFORTS),
    "chain": _SWITCH,
}
TOP_RULES = {
    "default_model": _TEXT,
    "theme": _TEXT,
    "probe": _SWITCH,
    "bell": _SWITCH,
    "permissions": _one_of(*MODES),
    "system_prompt": _TEXT,
    "goal_model": _TEXT,
    "titles": _SWITCH,
    "model_folders": _TEXTS,
}
TOOL_RULES = {
    "disabled": _TEXTS,
    "shell_timeout": _number(0.1, 86_400),
    "max_output": _whole(500, 10_000_000),
    "max_file_size": _whole(1, 200_000_000),
    "shell_allow": _TEXTS,
    "shell_deny": _TEXTS,
    "confirm_destructive": _SWITCH,
    "sandbox": _SWITCH,
    "search_url": PRESET_RULES["base_url"],
}
SPEED_RULES = {
    "background": Rule('true, false or "plugged-in"', lambda value: _SWITCH.accepts(value) or value == "plugged-in"),
    "snapshot_gb": _number(0, 100_000),
    "unload_after_minutes": _number(0, 100_000),
    "drafting": _SWITCH,
}
_TABLES = dict.fromkeys(("sampling", "speed", "compaction", "tools", "models", "keys"), _TABLE)
_KEYS = Rule(
    'a key in quotes such as "ctrl+t", a list of them, or [] for none',
    lambda value: _TEXT.accepts(value) or _TEXTS.accepts(value),
)
_SHARE = Rule("a number from 0.3 to 0.95, or false", lambda value: value is False or _number(0.3, 0.95).accepts(value))
COMPACTION_RULES = {
    **dict.fromkeys(("clear_at", "summarise_at", "evict_at"), _SHARE),
    "summariser": _TEXT,
    "judge": Rule("true, false or a model's name", lambda value: _SWITCH.accepts(value) or _TEXT.accepts(value)),
    "recall": _SWITCH,
}
_USUAL_HINT = 'A line is [a.table] or name = value, with text in "quotes", and no name comes twice.'
_SYNTAX_HINTS = (
    ("[“”‘’]", 'Change its curly quotes to straight ones: ".'),
    ("[\u00a0\u200b\u202f\u3000]", "It has a no-break or invisible space: type its spaces again."),
    ("^```", "Remove the Markdown fences that were copied with it."),
    (r"\\", "Put a path with backslashes in 'single quotes'."),
)


def load_settings(path: Path) -> Settings:
    try:
        text = decode_file(path.read_bytes())
    except (FileNotFoundError, NotADirectoryError):
        return Settings()
    except OSError as error:
        problem = UsageError(f"{abbreviated(path)} cannot be read: {error.strerror}.", "Check its permissions.")
        return Settings(problems=(problem,))
    return _Reader(path, text).read()


def suggestion(word: str, known: list[str]) -> str:
    """A sentence that names the nearest known word, if one is near."""
    from difflib import get_close_matches

    by_lower_case = {name.lower(): name for name in known}
    near = get_close_matches(word.lower(), by_lower_case, n=1)
    return f"Did you mean {by_lower_case[near[0]]}?" if near else ""


def _taken(values: dict[str, Any], rules: Mapping[str, Rule]) -> dict[str, Any]:
    return {key: values.pop(key) for key in rules if key in values}


class _Reader:
    def __init__(self, path: Path, text: str) -> None:
        self._path = path
        self._text = text
        self._problems: list[UsageError] = []

    def read(self) -> Settings:
        import tomllib

        try:
            document = tomllib.loads(self._text)
        except (tomllib.TOMLDecodeError, RecursionError) as error:
            return Settings(problems=(self._syntax_problem(str(error)),))
        top = self._checked(document, TOP_RULES | LIMIT_RULES | _TABLES)
        limits = Limits(**_taken(top, LIMIT_RULES))
        sampling = Sampling(**self._checked(top.pop("sampling", {}), SAMPLING_RULES, "sampling"))
        top["compaction"] = CompactionSettings(
            **self._checked(top.pop("compaction", {}), COMPACTION_RULES, "compaction")
        )
        top["speed"] = SpeedSettings(**self._checked(top.pop("speed", {}), SPEED_RULES, "speed"))
        keys = top.pop("keys", {})  # Only the UI knows its actions, and checks them.
        keys = self._checked(keys, dict.fromkeys(keys, _KEYS), "keys")
        top["keys"] = {action: (key,) if isinstance(key, str) else key for action, key in keys.items()}
        earlier = len(self._problems)
        top["tools"] = ToolSettings(**self._checked(top.pop("tools", {}), TOOL_RULES, "tools"))
        if len(self._problems) > earlier:  # The line that was left out may have been a deny list.
            top["tools"] = top["tools"]._replace(shell_allow=())
            top["permissions"] = "read-only" if top.get("permissions") == "read-only" else "ask"
        presets = [self._preset(name, table, limits) for name, table in top.pop("models", {}).items()]
        models = {preset.name: preset for preset in presets if preset}
        problems = tuple(self._problems)
        return Settings(**top, limits=limits, sampling=sampling, models=models, problems=problems)

    def _preset(self, name: str, table: object, limits: Limits) -> Preset | None:
        """A preset with any fault is left out whole: half of one could send a chat to the wrong server."""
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
        prices = _taken(values, PRICE_RULES)
        if prices and not {"input_price", "output_price"} <= prices.keys():
            self._report(section, "", f"the preset {name} has half a price.", "Give input_price and output_price.")
            return None
        usual = "openai-chat" if "base_url" in values else "local"
        values.setdefault("provider", SERVICES[values["service"]].provider if "service" in values else usual)
        sampling, limits = Sampling(**_taken(values, SAMPLING_RULES)), limits._replace(**_taken(values, LIMIT_RULES))
        return Preset(name, **values, sampling=sampling, limits=limits, prices=Prices(**prices) if prices else None)

    def _checked(self, table: dict[str, Any], rules: dict[str, Rule], section: str = "") -> dict[str, Any]:
        good = {}
        for key, value in table.items():
            rule = rules.get(key)
            if rule is None:
                remedy = suggestion(key, list(rules)) or f"The settings here are {', '.join(rules)}."
                self._report(section, key, f"{key} is not a setting{f' of [{section}]' if section else ''}.", remedy)
            elif not rule.accepts(value):
                self._report(section, key, f"{key} has a value that it cannot take.", f"It must be {rule.wanted}.")
            else:
                good[key] = value.strip() if isinstance(value, str) else tuple(value) if type(value) is list else value
        return good

    def _syntax_problem(self, message: str) -> UsageError:
        place = re.search(r" \(at (?:line (\d+), column \d+|end of document)\)", message)
        line = int(place[1]) if place and place[1] else self._text.rstrip().count("\n") + 1
        reason = message[: place.start()] if place else message
        written = "".join(self._text.split("\n")[line - 1 : line])
        hint = next((hint for pattern, hint in _SYNTAX_HINTS if re.search(pattern, written)), _USUAL_HINT)
        remedy = f"{hint} No setting applies until then."
        return UsageError(f"{abbreviated(self._path)}, line {line}, is not valid TOML: {reason}.", remedy)

    def _report(self, section: str, key: str, cause: str, remedy: str) -> None:
        line = self._line_of(section, key)
        self._problems.append(
            UsageError(f"{abbreviated(self._path)}{f', line {line}' if line else ''}: {cause}", remedy)
        )

    def _line_of(self, section: str, key: str) -> int | None:
        """tomllib keeps no positions, so look for the key's full name among the lines."""

        def bare(name: str) -> str:
            return re.sub(r"[\"'\s]", "", name).strip(".")

        wanted, current = bare(f"{section}.{key}"), ""
        for number, line in enumerate(self._text.split("\n"), 1):
            if header := re.match(r"\s*\[+([^\]]*)\]", line):
                name = current = bare(header[1])
            else:
                name = bare(f"{current}.{line.partition('=')[0]}")
            if name == wanted or name.startswith(f"{wanted}."):
                return number
        return None
