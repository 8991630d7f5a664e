"""Builds the GBNF grammar for an answer from its JSON Schema.

A tool call's grammar takes keys in any order, and so can require only a few. This one writes them in the schema's
order, and requires all that the schema does. What it cannot express is left open, for `core/json_schemas.py` to check.
"""

import json
from collections.abc import Iterator
from contextlib import suppress

from tuffy_tui.engine.json_answers.numbers import bounded_number
from tuffy_tui.engine.json_answers.strings import STRING_RULES, count_in, repeated, string_for
from tuffy_tui.engine.tool_calls import schemas
from tuffy_tui.engine.tool_calls.grammar import either, literal
from tuffy_tui.engine.tool_calls.schemas import Schema

# Whitespace and digits are bounded, so that a confused model cannot write them without end.
_COMMON = r"""
ws ::= [ \t\n]{0,40}
integer ::= "-"? ("0" | [1-9] [0-9]{0,24})
number ::= integer ("." [0-9]{1,24})? ([eE] [-+]? [0-9]{1,2})?
boolean ::= "true" | "false"
null ::= "null"
array ::= "[" ws (value ws ("," ws value ws)*)? "]"
object ::= "{" ws (string ws ":" ws value ws ("," ws string ws ":" ws value ws)*)? "}"
value ::= string | number | boolean | null | array | object
"""
_COMMA = '"," ws'


def grammars_for(schema: str) -> Iterator[str]:
    """Grammars for the schema, the strictest first, since llama.cpp refuses some patterns and very large grammars."""
    root = json.loads(schema)
    for uses_patterns in (True, False):
        with suppress(RecursionError):
            yield _Grammar(root, uses_patterns).text()
    yield _Grammar({}, uses_patterns=False).text()


class _Grammar:
    def __init__(self, root: Schema, uses_patterns: bool) -> None:
        self._root = root
        self._uses_patterns = uses_patterns
        self._rules: dict[str, str] = {}
        self._names: dict[str, str] = {}

    def text(self) -> str:
        self._rules["root"] = self._value(self._root)
        return "".join(f"{name} ::= {body}\n" for name, body in self._rules.items()) + _COMMON + STRING_RULES

    def _rule(self, body: str) -> str:
        self._rules[name := f"r{len(self._rules)}"] = body
        return name

    def _value(self, schema: object) -> str:
        """The rule for a schema. It is named before it is built, so a schema can refer to itself."""
        if (key := json.dumps(schema)) not in self._names:
            name = self._names[key] = self._rule("")
            self._rules[name] = either(map(self._shape, schemas.alternatives(schema, self._root)))
        return self._names[key]

    def _shape(self, schema: Schema) -> str:
        if "enum" in schema:
            return either(literal(json.dumps(value, ensure_ascii=False)) for value in schema["enum"])
        match kind := str(schema.get("type", "value")):
            case "object":
                return self._object(schema)
            case "array":
                return self._array(schema)
            case "string":
                return string_for(schema, uses_patterns=self._uses_patterns)
            case "integer" | "number":
                return bounded_number(schema) or kind
        return kind

    def _object(self, schema: Schema) -> str:
        required, others = schemas.required_of(schema), schema.get("additionalProperties", {})
        listed = schemas.properties_of(schema)
        properties = listed | {key: others for key in required if key not in listed}
        # Built from the last key back: the members from here on if none is written yet, and if a comma is due.
        first = later = '""'
        if schemas.is_open(schema) and ("additionalProperties" in schema or not listed):
            other = self._member("string", others)
            later = self._rule(f"({_COMMA} {other})*")
            first = self._rule(f"({other} {later})?")
        for key, each in reversed(properties.items()):
            written = f"{self._member(literal(json.dumps(key, ensure_ascii=False)), each)} {later}"
            first = self._rule(written if key in required else f"{written} | {first}")
            later = self._rule(f"{_COMMA} {written}" if key in required else f"{_COMMA} {written} | {later}")
        return f'"{{" ws {first} "}}"'

    def _member(self, key: str, schema: object) -> str:
        return self._rule(f'{key} ws ":" ws {self._value(schema)} ws')

    def _array(self, schema: Schema) -> str:
        leading, rest = schema.get("prefixItems"), schema.get("items", {})
        if isinstance(rest, list):  # The older drafts' form.
            leading, rest = rest, schema.get("additionalItems", {})
        leading = leading if isinstance(leading, list) else []
        fewest, most = count_in(schema, "minItems") or 0, count_in(schema, "maxItems")
        if rest is False and (most is None or most > len(leading)):
            most = len(leading)
        leading = (leading or [rest])[:most]
        further = self._rule(f"{_COMMA} {self._value(rest)} ws")
        items = repeated(further, max(fewest - len(leading), 0), None if most is None else most - len(leading))
        for index, each in reversed(list(enumerate(leading))):
            body = f"{_COMMA if index else ''} {self._value(each)} ws {items}"
            items = self._rule(body if index < fewest else f"({body})?")
        return f'"[" ws {items} "]"'
