"""Entries as the store keeps them: a kind and a JSON object."""

import json
from dataclasses import asdict, is_dataclass
from functools import cache
from typing import Any, Literal, get_args, get_origin, get_type_hints

from tuffy_tui.core import entries
from tuffy_tui.core.entries import Body
from tuffy_tui.core.messages import ToolResult

_KINDS: dict[str, type] = {
    "setup": entries.Setup,
    "prompt": entries.Prompt,
    "reply": entries.Reply,
    "tool_result": ToolResult,
    "switch": entries.Switch,
    "compaction": entries.Compaction,
    "pinned": entries.Pinned,
    "recalled": entries.Recalled,
    "probed": entries.Probed,
    "charge": entries.Charge,
    "retried": entries.Retried,
    "unsigned": entries.Unsigned,
    "think": entries.Think,
    "consent": entries.Consent,
    "changed": entries.Changed,
    "undone": entries.Undone,
    "cleared": entries.Cleared,
    "own_settings": entries.OwnSettings,
    "tools_off": entries.ToolsOff,
    "profile": entries.Profiled,
    "goal": entries.Goal,
    "judged": entries.Judged,
}
_NAMES = {kind: name for name, kind in _KINDS.items()}
_field_types = cache(get_type_hints)


def encode(body: Body) -> tuple[str, str]:
    return _NAMES[type(body)], json.dumps(asdict(body), ensure_ascii=False, separators=(",", ":"))


def decode(kind: str, data: str) -> Body | None:
    """The entry's body, or `None` if the record is damaged."""
    try:
        body: Body = _checked(_KINDS[kind], json.loads(data))
    except (KeyError, TypeError, ValueError):
        return None
    return body


def _checked(wanted: Any, value: Any) -> Any:
    if isinstance(wanted, type) and is_dataclass(wanted) and isinstance(value, dict):
        fields = {}
        for name, kind in _field_types(wanted).items():
            try:
                fields[name] = _checked(kind, value[name])
            except (KeyError, TypeError):
                # A field that is absent or wrong takes its default: a bad figure must not cost the words.
                if name == "text" and name in value:
                    raise
        return wanted(**fields)
    if get_origin(wanted) is tuple:
        return tuple(_checked(get_args(wanted)[0], item) for item in value)
    if get_origin(wanted) is Literal:
        if value in get_args(wanted):
            return value
    elif isinstance(value, wanted) or (type(value) is int and isinstance(0.0, wanted)):
        return value
    raise TypeError(wanted)
