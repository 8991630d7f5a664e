"""Parses the text of a reply's tool calls into names and arguments."""

import json
import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from tuffy_tui.core.messages import ToolCall, ToolSpec
from tuffy_tui.engine.tool_calls import schemas
from tuffy_tui.engine.tool_calls.patterns import NAME, regex
from tuffy_tui.engine.tool_calls.syntax import Syntax, Tags
from tuffy_tui.engine.tool_calls.values import Cursor

# Stands before what there is of broken arguments, so that they can never pass for a JSON object.
_BROKEN = "(incomplete) "


class Parsed(NamedTuple):
    """The calls found in a text."""

    calls: list[ToolCall]  # Each has the id that the model wrote, or an empty one.
    end: int | None  # The offset after the closing marker, if that was reached.


def parse_calls(text: str, syntax: Syntax, tools: Sequence[ToolSpec]) -> Parsed:
    """Parse `text`, which starts with an opening. A cut or malformed call is kept, with arguments that are not JSON."""
    specs = {tool.name: tool for tool in tools}
    cursor, calls, markers, end = Cursor(text), [], [], None
    marker = next(filter(None, (cursor.take(regex(opening, list(specs))) for opening in syntax.openings)), None)
    if not marker:
        return Parsed([ToolCall("", _name_so_far(text, syntax, list(specs)), _BROKEN + text)], None)
    while marker:
        markers.append(marker)
        name, start = marker["word"], cursor.offset
        try:
            arguments = _arguments(cursor, syntax, specs[name].schema if name in specs else {})
        except (ValueError, RecursionError):
            calls.append((name, _BROKEN + text[start:]))
            break
        calls.append((name, json.dumps(arguments, ensure_ascii=False)))
        marker = None if syntax.between is None else cursor.take(regex(syntax.between, list(specs)))
        if not marker and (closing := cursor.take(regex(syntax.closing.rstrip()))):
            markers.append(closing)
            end = cursor.offset
    ids = [id for marker in markers if (id := marker.groupdict().get("id"))]
    ids = ids if len(ids) == len(calls) else [""] * len(calls)
    return Parsed([ToolCall(id, *call) for id, call in zip(ids, calls, strict=True)], end)


def _name_so_far(text: str, syntax: Syntax, names: Sequence[str]) -> str:
    matches = (re.match(regex(opening.partition(NAME)[0] + NAME, names), text) for opening in syntax.openings)
    return next((match["word"] for match in matches if match), "")


def _arguments(cursor: Cursor, syntax: Syntax, root: schemas.Schema) -> dict[str, Any]:
    if isinstance(syntax.arguments, Tags):
        arguments = _tagged(cursor, syntax.arguments, root)
        # Tags have no end of their own, so only what follows them shows that none is missing.
        following = (pattern for pattern in (syntax.between, syntax.closing) if pattern is not None)
        if not any(
            re.compile(regex(each.strip().partition("\n")[0])).search(cursor.text, cursor.offset) for each in following
        ):
            raise ValueError("the call does not end")
        return arguments
    if syntax.arguments == "python":
        return cursor.members("=", ")")
    if not isinstance(value := cursor.value(), dict):
        raise ValueError("the arguments are no object")
    return value


def _tagged(cursor: Cursor, tags: Tags, root: schemas.Schema) -> dict[str, Any]:
    arguments: dict[str, Any] = {}
    properties = schemas.properties_of(schemas.arguments_of(root))
    keys, middles = list(properties), dict(tags.middles)
    while True:
        matches = ((kind, cursor.take(_head(tags.opener + middle, keys))) for kind, middle in middles.items())
        kind, head = next((pair for pair in matches if pair[1]), ("", None))
        if not head:
            return arguments
        text = cursor.until(regex(tags.closer.strip(), keys))
        # Remove only the template's own whitespace: the rest belongs to the value.
        text = text.removesuffix(tags.closer[: len(tags.closer) - len(tags.closer.lstrip())])
        if tags.has_cdata and text.startswith("<![CDATA["):
            text = text.removeprefix("<![CDATA[").removesuffix("]]>")
        allowed = schemas.types_of(properties.get(head["word"]), root)
        if tags.names_types:
            allowed = {"string"} if kind == "string" else set(schemas.TYPES) - {"string"}
        arguments[head["word"]] = _typed(text, allowed)


def _head(pattern: str, keys: Sequence[str]) -> str:
    bare = pattern.rstrip()
    return rf"\s*{regex(bare, keys)}(?:{re.escape(pattern[len(bare) :])})?"


def _typed(text: str, allowed: set[str]) -> object:
    """Convert an unquoted value to a type that the schema allows. Only the schema tells the number 3 from "3"."""
    with suppress(ValueError):
        cursor = Cursor(text.strip())
        value = cursor.value()
        is_whole = cursor.offset == len(cursor.text)
        if is_whole and ("string" not in allowed or schemas.type_of(value) in allowed - {"string"}):
            return value
    return text
