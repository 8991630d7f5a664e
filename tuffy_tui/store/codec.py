"""Entries as the store keeps them: a kind, and a JSON object of the fields that differ from their defaults."""

import json
from collections.abc import Callable
from dataclasses import MISSING, fields, is_dataclass, replace
from functools import cache
from types import UnionType
from typing import Any, Literal, Union, get_args, get_origin, get_type_hints

from tuffy_tui.core import entries
from tuffy_tui.core.entries import Body
from tuffy_tui.core.messages import Image, ToolResult
from tuffy_tui.text.formatting import encodable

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
    "unseen": entries.Unseen,
    "think": entries.Think,
    "consent": entries.Consent,
    "changed": entries.Changed,
    "checkpoint": entries.Checkpoint,
    "undone": entries.Undone,
    "cleared": entries.Cleared,
    "stepped": entries.Stepped,
    "own_settings": entries.OwnSettings,
    "tools_off": entries.ToolsOff,
    "profile": entries.Profiled,
    "goal": entries.Goal,
    "judged": entries.Judged,
    "auto_call": entries.AutoCall,
    "work_report": entries.WorkReport,
}
_NAMES = {kind: name for name, kind in _KINDS.items()}
_parse = json.JSONDecoder().raw_decode
_Decoder = Callable[[Any], Any]


def encode(body: Body) -> tuple[str, str]:
    data = json.dumps(body, default=_chosen_fields, ensure_ascii=False, separators=(",", ":"))
    return _NAMES[type(body)], data if data.isascii() else encodable(data)


def decode(kind: str, data: str) -> Body | None:
    """The entry's body, or `None` if the record is damaged."""
    try:
        body: Body = _decoder(_KINDS[kind])(_parse(data)[0])
    except (KeyError, TypeError, ValueError, RecursionError):
        return None
    return body


@cache
def _defaults(kind: type) -> dict[str, Any]:
    return {field.name: field.default for field in fields(kind)}


def _chosen_fields(value: Any) -> dict[str, Any]:
    defaults = _defaults(value.__class__)
    if isinstance(value, Image) and value.digest:  # Its bytes are kept apart, or not at all.
        value = replace(value, data="")
    return {name: held for name, default in defaults.items() if (held := getattr(value, name)) != default}


@cache
def _decoder(wanted: Any) -> _Decoder:
    """Types are looked into once, since a long session has a million values. A decoder raises `TypeError`."""
    if isinstance(wanted, type) and is_dataclass(wanted):
        return _record_decoder(wanted)
    origin, arguments, plain = get_origin(wanted), get_args(wanted), _plain_types(wanted)
    inner = [
        _decoder(each)
        for each in arguments
        if is_dataclass(each) or get_origin(each) or (origin is tuple and each != ...)
    ]

    def checked(value: Any) -> Any:
        if type(value) in plain or (origin is Literal and value in arguments):
            return value
        if origin is tuple and type(value) is list:
            return tuple(map(inner[0], value))
        if origin in (Union, UnionType) and inner:
            return inner[0](value)
        raise TypeError(wanted)

    return checked


def _plain_types(wanted: Any) -> frozenset[type]:
    """The types of the JSON values that need no further look."""
    options = get_args(wanted) if get_origin(wanted) in (Union, UnionType) else (wanted,)
    plain = {each for each in options if each in (str, int, float, bool, type(None))}
    return frozenset(plain | {int} if float in plain else plain)


def _record_decoder(kind: type) -> _Decoder:
    hints = get_type_hints(kind)
    plain = {name: _plain_types(hint) for name, hint in hints.items()}
    defaults = {name: default for name, default in _defaults(kind).items() if default is not MISSING}

    def record(data: Any) -> Any:
        if type(data) is not dict:
            raise TypeError(kind)
        values = defaults.copy()
        for name, value in data.items():
            try:
                values[name] = value if type(value) in plain[name] else _decoder(hints[name])(value)
            except (KeyError, TypeError):
                # A field that is unknown or wrong takes its default: a bad figure must not cost the words.
                if name == "text" and name in hints:
                    raise
        if len(values) < len(hints):
            return kind(**values)  # Which fails, unless a factory makes what is absent.
        return assembled(kind, values)

    return record


def assembled(kind: type, values: dict[str, Any]) -> Any:
    """A frozen dataclass from all its fields, in a fifth of the time that its constructor takes."""
    made: Any = object.__new__(kind)
    object.__setattr__(made, "__dict__", values)
    return made
