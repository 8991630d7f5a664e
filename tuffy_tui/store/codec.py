"""Encodes an entry's body as a kind, its class's name in snake case, and as JSON without the default values."""

import json
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import fields, is_dataclass, replace
from functools import cache
from typing import Any, cast, get_args, get_origin

from tuffy_tui.core.entries import Body, Profiled
from tuffy_tui.core.messages import Image
from tuffy_tui.text.formatting import encodable

_NAMES = {kind: re.sub(r"\B(?=[A-Z])", "_", kind.__name__).lower() for kind in get_args(Body)} | {Profiled: "profile"}
_KINDS: dict[str, type] = {name: kind for kind, name in _NAMES.items()}
_NOT_DECODABLE = (KeyError, TypeError, ValueError, RecursionError)


def encode(body: Body) -> tuple[str, str]:
    """The kind and the JSON. msgspec is not used here, since it cannot omit a dataclass's defaults."""
    data = json.dumps(body, default=_non_default_fields, ensure_ascii=False, separators=(",", ":"))
    return _NAMES[type(body)], encodable(data)


def decode(kind: str, data: str) -> Body | None:
    """The entry's body, or `None` if the record is damaged."""
    try:
        return _strict_decoder(kind)(data)
    except _NOT_DECODABLE:
        # The standard parser also takes NaN, Infinity, lone surrogates, and stray text after the object.
        with suppress(*_NOT_DECODABLE):
            return cast(Body, _converted(json.JSONDecoder().raw_decode(data)[0], _KINDS[kind]))
        return None


@cache
def _defaults(kind: type) -> dict[str, Any]:
    return {field.name: field.default for field in fields(kind)}


def _non_default_fields(value: Any) -> dict[str, Any]:
    defaults = _defaults(value.__class__)
    if isinstance(value, Image) and value.digest:  # Its bytes are in the pictures table, or are not saved.
        value = replace(value, data="")
    return {name: held for name, default in defaults.items() if (held := getattr(value, name)) != default}


@cache
def _strict_decoder(kind: str) -> Callable[[str], Body]:
    from msgspec.json import Decoder

    return Decoder(_KINDS[kind]).decode


def _converted(value: Any, wanted: Any) -> Any:
    """Convert parsed JSON to a type. An invalid field takes its default, so that a bad number costs no text."""
    from msgspec import convert

    if get_origin(wanted) is tuple and isinstance(value, list):
        return tuple(_converted(each, get_args(wanted)[0]) for each in value)
    if not (isinstance(wanted, type) and is_dataclass(wanted) and isinstance(value, dict)):
        return convert(encodable(value) if isinstance(value, str) else value, wanted)
    valid = {}
    for field in (each for each in fields(wanted) if each.name in value):
        try:
            valid[field.name] = _converted(value[field.name], field.type)
        except (TypeError, ValueError):
            if field.name == "text":
                raise
    return wanted(**valid)
