"""Checks a JSON Schema that a user gives for an answer, and then the answer against it."""

import json
import re
from collections.abc import Iterator
from typing import Any

from jsonschema import Draft7Validator, Draft202012Validator, SchemaError, validators
from jsonschema.exceptions import best_match
from referencing import Registry, Resource
from referencing.exceptions import Unresolvable

from tuffy_tui.core.bounds import LARGEST_SCHEMA
from tuffy_tui.core.errors import UsageError
from tuffy_tui.text.formatting import one_line

ANY_OBJECT = '{"type": "object"}'
_LONGEST_REASON = 300


def checked_schema(schema: dict[str, Any]) -> str:
    """The schema as text, for a `Request`. Raises `UsageError` if it is invalid or refers to another document."""
    text = json.dumps(schema, ensure_ascii=False)
    if len(text) > LARGEST_SCHEMA:
        raise UsageError(f"The JSON Schema has over {LARGEST_SCHEMA:,} characters.", "Give a smaller one.")
    try:
        _dialect(schema).check_schema(schema)
        resolver = Registry[Any]().resolver_with_root(Resource.opaque(schema))
        for reference in _references(schema):
            resolver.lookup(reference)
    except SchemaError as error:
        reason = one_line(error.message, _LONGEST_REASON)
        raise UsageError(f"The JSON Schema is invalid at {error.json_path}: {reason}.", "Correct it.") from error
    except Unresolvable as error:
        cause = f"The JSON Schema refers to {one_line(error.ref, _LONGEST_REASON)}, which is not in it."
        raise UsageError(cause, "Put the definition under $defs. No other document is fetched.") from error
    except RecursionError as error:
        raise UsageError("The JSON Schema nests too deeply.", "Move its inner parts to $defs.") from error
    return text


def why_not_valid(answer: str, schema: str) -> str:
    """Why the answer is not JSON that matches a checked schema. Empty if it is."""
    parsed = json.loads(schema)
    try:
        error = best_match(_dialect(parsed)(parsed, registry=Registry()).iter_errors(json.loads(answer)))
    except ValueError:
        return "it is not JSON"
    except (RecursionError, Unresolvable, re.error):
        return "the schema cannot be applied to it"
    return f"at {error.json_path}, {one_line(error.message, _LONGEST_REASON)}" if error else ""


def _dialect(schema: dict[str, Any]) -> Any:
    """The draft that the schema names. If it names none, the newest in which it is valid."""
    if isinstance(schema.get("$schema"), str):
        return validators.validator_for(schema, default=Draft202012Validator)
    drafts = (Draft202012Validator, Draft7Validator)
    return next((draft for draft in drafts if draft(draft.META_SCHEMA).is_valid(schema)), Draft202012Validator)


def _references(value: object) -> Iterator[str]:
    if isinstance(value, dict) and isinstance(reference := value.get("$ref"), str):
        yield reference
    if isinstance(value, dict | list):
        for each in value.values() if isinstance(value, dict) else value:
            yield from _references(each)
