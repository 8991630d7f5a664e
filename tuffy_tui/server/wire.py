"""JSON on the wire: reading a request's body, and writing responses and events."""

import json
import re
from collections.abc import Collection, Mapping
from typing import Any, TypeVar

import msgspec
from starlette.responses import Response

from tuffy_tui.core.bounds import MOST_LEVELS, nests_too_deeply
from tuffy_tui.server.errors import ApiError

Json = dict[str, Any]
Fields = TypeVar("Fields", bound=msgspec.Struct)
_LONGEST_QUOTE = 300


def read_fields(
    body: bytes, kind: type[Fields], ignored: Collection[str], neutral: Mapping[str, object] | None = None
) -> Fields:
    """Parse a body. A field that `kind` lacks is refused, unless it is null, `ignored` or has its `neutral` value."""
    given = {name: value for name, value in _parsed(body).items() if value is not None and name not in ignored}
    for name, value in given.items():
        if name not in kind.__struct_fields__ and value != (neutral or {}).get(name):
            shown = name[:_LONGEST_QUOTE]
            raise ApiError(400, f"{shown} is not supported. Leave it out.", shown, "unsupported_parameter")
    try:
        return msgspec.convert(given, kind)
    except msgspec.ValidationError as error:
        reason, _, place = str(error).partition(" - at ")
        path = re.match(r"`\$\.([^`]+)`", place)
        param = path[1] if path else None
        message = f"{param or 'The request'} is invalid or not supported: {reason[:_LONGEST_QUOTE]}."
        raise ApiError(400, message, param) from error


def json_response(value: Json, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    return Response(json.dumps(value), status, headers, "application/json")


def event(value: Json) -> bytes:
    """A server-sent event. It is ASCII, since some clients also split lines at U+2028."""
    return f"data: {json.dumps(value)}\n\n".encode()


def _parsed(body: bytes) -> Json:
    too_deep = ApiError(400, f"The body nests over {MOST_LEVELS} levels deep.")
    try:
        value = json.loads(body)
        # JavaScript clients that cut a text send half an emoji, which this replaces.
        value = json.loads(json.dumps(value, ensure_ascii=False, allow_nan=False).encode(errors="replace"))
    except ValueError as error:
        raise ApiError(400, f"The body is not valid JSON: {error}.") from error
    except RecursionError as error:
        raise too_deep from error
    if nests_too_deeply(value):
        raise too_deep
    if not isinstance(value, dict):
        raise ApiError(400, "The body must be a JSON object.")
    return value
