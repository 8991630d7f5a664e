"""Settings that one chat overrides, such as with `/set`. They have config.toml's names, and are saved with the chat."""

import json
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from tuffy_tui.config import settings
from tuffy_tui.config.launch import LaunchOptions
from tuffy_tui.config.presets import Preset
from tuffy_tui.config.rules import SWITCH, TEXT, rules_of
from tuffy_tui.config.sections import CompactionSettings
from tuffy_tui.core.entries import OwnSettings
from tuffy_tui.core.errors import UsageError
from tuffy_tui.core.messages import Sampling
from tuffy_tui.text.formatting import counted, one_line

Own = Mapping[str, Any]
_THRESHOLDS = {name: rule for name, rule in rules_of(CompactionSettings).items() if name.endswith("_at")}
RULES = {
    "context": settings.PRESET_RULES["context"],
    **settings.SAMPLING_RULES,
    **settings.LIMIT_RULES,
    **_THRESHOLDS,
    "tools": SWITCH,
}
_STORED = RULES | {"permissions": settings.TOP_RULES["permissions"], "system_prompt": TEXT}


def of_launch(launch: LaunchOptions) -> Own:
    """The overrides that command-line flags give."""
    given: dict[str, Any] = {"context": launch.context, "max_cost": launch.max_cost, "max_turns": launch.max_turns}
    given |= launch.sampling.chosen() | {"tools": False if launch.no_tools else None}
    given["system_prompt"] = (launch.system or "").strip() or None
    return {name: value for name, value in given.items() if value is not None}


def values_of(entry: OwnSettings) -> Own:
    """The overrides saved in an entry, leaving out any that is damaged or from a later version."""
    try:
        values = dict(json.loads(entry.values))
    except (ValueError, TypeError, RecursionError):
        return {}
    return {name: value for name, value in values.items() if name in _STORED and _STORED[name].accepts(value)}


def described(own: Own) -> str:
    words = {"true": "on", "false": "off"}
    values = {name: json.dumps(value) for name, value in own.items() if name in RULES}
    parts = [f"{name} {words.get(value, value)}" for name, value in values.items()]
    if prompt := own.get("system_prompt"):
        parts.append(f"system prompt “{one_line(prompt, 50)}” ({counted(len(prompt), 'character')})")
    return " · ".join(parts)


def changed(own: Own, name: str, typed: str) -> Own:
    """The overrides after `/set name typed`. Typing `default` removes one, so that config.toml applies again."""
    if name not in RULES:
        remedy = settings.suggestion(name, list(RULES)) or f"It can have {', '.join(RULES)}."
        raise UsageError(f"A chat has no setting {name}.", remedy)
    others = {key: value for key, value in own.items() if key != name}
    if typed == "default":
        return others
    try:
        value = json.loads(f"0{typed}" if typed.startswith(".") else {"on": "true", "off": "false"}.get(typed, typed))
    except (ValueError, RecursionError):
        value = None
    if not RULES[name].accepts(value):
        raise UsageError(f"{name} cannot be {typed or 'empty'}.", f"It must be {RULES[name].wanted}, or default.")
    return others | {name: value}


def over_preset(own: Own, preset: Preset) -> Preset:
    sampling = over_sampling(own, preset.sampling)
    limits = preset.limits._replace(**_among(own, settings.LIMIT_RULES))
    return replace(preset, context=own.get("context", preset.context), sampling=sampling, limits=limits)


def over_sampling(own: Own, sampling: Sampling) -> Sampling:
    return Sampling(**_among(own, settings.SAMPLING_RULES)).over(sampling)


def over_compaction(own: Own, compaction: CompactionSettings) -> CompactionSettings:
    return compaction._replace(**_among(own, _THRESHOLDS))


def _among(own: Own, names: Mapping[str, object]) -> dict[str, Any]:
    return {name: value for name, value in own.items() if name in names}
