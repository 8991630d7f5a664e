"""Validating a call's arguments against its schema, and repairing obvious mistakes such as a number in quotes."""

import json
import math
from collections.abc import Iterable, Iterator
from copy import deepcopy
from functools import reduce
from operator import getitem
from typing import Any

from jsonschema import Draft202012Validator, ValidationError, validators
from jsonschema.exceptions import best_match
from referencing import Registry

from tuffy_tui.core.messages import ToolSpec
from tuffy_tui.text.formatting import one_line
from tuffy_tui.tools.base import Arguments, ToolError

# With any of these, `properties` need not name every parameter.
_OPEN_ENDED = {"additionalProperties", "patternProperties", "unevaluatedProperties", "dependentSchemas", "dependencies"}
_COMPOSED = {"$ref", "allOf", "anyOf", "oneOf", "if"}
_JSON_TYPES = {bool: "boolean", int: "integer", float: "number", list: "array", dict: "object"}
_MOST_PROBLEMS, _MOST_PASSES = 4, 3


def checked(spec: ToolSpec, arguments: Arguments) -> Arguments:
    """Return a repaired copy of the arguments, or raise a `ToolError` that says what is wrong. Blocks."""
    try:
        schema = spec.schema
        repaired, problems = _validate(schema, deepcopy(arguments))
    except Exception:  # noqa: BLE001  A broken schema can raise anything, so leave the check to its server.
        return arguments
    if problems:
        remedy = f"Call it again as {_signature(spec.name, schema)}."
        raise ToolError(" ".join(problems[:_MOST_PROBLEMS]), remedy, kind="invalid_arguments")
    return repaired


def _validate(schema: dict[str, Any], arguments: Arguments) -> tuple[Arguments, list[str]]:
    dialect: Any = validators.validator_for(schema, default=Draft202012Validator)
    dialect.check_schema(schema, format_checker=None)
    # A `pattern` is in JavaScript's dialect, and one that backtracks would freeze the app. The server checks those.
    lenient = validators.extend(dialect, {"pattern": lambda *_: ()})  # type: ignore[no-untyped-call]
    # The default registry fetches remote references. An empty one does not.
    validator = lenient({key: value for key, value in schema.items() if key != "$schema"}, registry=Registry())
    problems, known = [], schema.get("properties", {})
    is_simple = "properties" in schema and schema.keys().isdisjoint(_OPEN_ENDED | _COMPOSED)
    for name, value in list(arguments.items()):
        if name not in known and is_simple:
            del arguments[name]
            problems += [] if value is None else [f"There is no parameter {one_line(name, 40)!r}."]
        elif isinstance(value, float) and value.is_integer() and _type_of(known.get(name)) == "integer":
            arguments[name] = int(value)
    errors = list(validator.iter_errors(arguments))
    for _ in range(_MOST_PASSES):
        if not sum(_repair(arguments, error) for error in _with_alternatives(errors)):
            break
        errors = list(validator.iter_errors(arguments))
    return arguments, problems + [_explain(best_match([error])) for error in errors]


def _with_alternatives(errors: Iterable[ValidationError]) -> Iterator[ValidationError]:
    """The errors, plus those under `anyOf` or `oneOf` unless it is unclear which alternative was meant."""
    for error in errors:
        yield error
        context = error.context or []
        fitting = {each.schema_path[0] for each in context} - {each.schema_path[0] for each in context if not each.path}
        if len(fitting) == 1:
            yield from _with_alternatives(each for each in context if each.schema_path[0] in fitting)
        elif not fitting:
            yield from _with_alternatives(context)


def _repair(arguments: Arguments, error: ValidationError) -> bool:
    """Repair the value that the error is about, in place. Returns whether anything changed."""
    if not error.absolute_path:
        return False
    *parents, key = error.absolute_path
    try:
        container: Any = reduce(getitem, parents, arguments)  # type: ignore[arg-type]
        value = container[key]
    except (LookupError, TypeError):
        return False
    if value is not error.instance:  # It has been repaired already.
        return False
    if isinstance(container, dict) and (value is None or (value == "" and error.validator == "type")):
        del container[key]
        return True
    if error.validator != "type":
        return False
    wanted: Any = error.validator_value
    container[key] = _converted(value, {wanted} if isinstance(wanted, str) else set(wanted))
    return container[key] is not value


def _converted(value: object, wanted: set[str]) -> object:
    if not isinstance(value, str):
        return json.dumps(value) if "string" in wanted and isinstance(value, int | float) else value
    try:
        parsed = json.loads(value.lower() if value in ("True", "False") else value)
    except (ValueError, RecursionError):
        return value
    if isinstance(parsed, float) and not math.isfinite(parsed):
        return value
    kind = _JSON_TYPES.get(type(parsed))
    return parsed if kind in wanted or (kind == "integer" and "number" in wanted) else value


def _explain(error: ValidationError) -> str:
    place = one_line(".".join(map(str, error.absolute_path)), 60)
    if error.validator == "type":
        wanted, given = _type_of(error.schema), one_line(json.dumps(error.instance, ensure_ascii=False), 40)
        return f"{place or 'The arguments'} must be of type {wanted}, not {given}."
    message = error.message.replace(repr(error.instance), one_line(repr(error.instance), 40), 1)
    return f"{place and f'{place}: '}{one_line(message.replace('is a required property', 'is missing'))}."


def _type_of(schema: Any) -> str:
    if not isinstance(schema, dict):
        return "any"
    if "enum" in schema:
        return one_line("|".join(json.dumps(choice, ensure_ascii=False) for choice in schema["enum"]), 80)
    kinds = schema.get("type") or [_type_of(each) for each in schema.get("anyOf") or schema.get("oneOf") or [None]]
    return kinds if isinstance(kinds, str) else "|".join(map(str, kinds))


def _signature(name: str, schema: dict[str, Any]) -> str:
    required = schema.get("required") or ()
    parameters = sorted(schema.get("properties", {}).items(), key=lambda item: item[0] not in required)
    listed = ", ".join(f"{key}{'' if key in required else '?'}: {_type_of(each)}" for key, each in parameters)
    return f"{name}({one_line(listed, 500)})"
