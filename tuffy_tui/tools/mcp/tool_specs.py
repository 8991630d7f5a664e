"""A server's tools, with names and schemas that every provider accepts."""

import json
import re
import zlib
from collections.abc import Container, Mapping
from typing import Any, NamedTuple
from urllib.parse import unquote

from tuffy_tui.text.formatting import one_line

Schema = dict[str, Any]

_MOST_NODES = 1000
_DEEPEST = 12
_TYPES = ("object", "array", "string", "number", "integer", "boolean", "null")
_BOUNDS = (
    "minimum",
    "maximum",
    "exclusiveMinimum",
    "exclusiveMaximum",
    "minLength",
    "maxLength",
    "minItems",
    "maxItems",
)


class ServerTool(NamedTuple):
    """A server's tool under the server's own `name`. `renamed` maps each renamed parameter back to its original."""

    name: str
    description: str
    parameters: str
    is_read_only: bool
    renamed: Mapping[str, str]

    def with_original_names(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {self.renamed.get(key, key): self.with_original_names(each) for key, each in value.items()}
        return list(map(self.with_original_names, value)) if isinstance(value, list) else value


def server_tool(name: str, description: str, schema: Schema, is_read_only: bool) -> ServerTool:
    parameters = json.dumps((simplifier := _Simplifier(schema)).root())
    return ServerTool(name, one_line(description or name, 1024), parameters, is_read_only, simplifier.renamed)


def plain_name(text: str) -> str:
    return re.sub(r"[^A-Za-z0-9_-]", "_", text)


def digest(text: str) -> str:
    return f"{zlib.crc32(text.encode(errors='replace')):08x}"


def tool_name(server: str, tool: str, taken: Container[str]) -> str:
    prefix = re.sub(r"^(?=[\d-])", "_", plain_name(server))
    name, salt = f"{prefix}__{plain_name(tool)}", f"{server}\0{tool}"
    while len(name) > 64 or name in taken:
        name, salt = f"{f'{prefix[:24]}__{plain_name(tool)}'[:55]}_{digest(salt)}", f"{salt}\0"
    return name


class _Simplifier:
    """Reduces a JSON schema to the keywords that are widely understood. The server checks whatever is dropped."""

    def __init__(self, document: Schema) -> None:
        self._document = document
        self._nodes = 0
        self._as_json = json.dumps(document)
        self.renamed: dict[str, str] = {}

    def root(self) -> Schema:
        schema = self._node(self._document, ())
        properties = schema.get("properties", {})
        for branch in schema.get("anyOf", ()):  # Providers refuse a choice at the root.
            properties |= {name: each for name, each in branch.get("properties", {}).items() if name not in properties}
        rest: Schema = {key: schema[key] for key in ("required", "additionalProperties") if key in schema}
        return {"type": "object", "properties": properties, **rest}

    def _node(self, node: object, trail: tuple[str, ...]) -> Schema:
        """Simplify one subschema. `trail` has an entry for each level above: the `$ref` followed there, or ""."""
        self._nodes += 1
        if not isinstance(node, dict):
            return {}
        schema = _leaf(node)
        if len(trail) < _DEEPEST and self._nodes < _MOST_NODES:
            schema |= self._children(node, (*trail, ""))
            parts = [self._node(part, (*trail, "")) for part in _listed(node.get("allOf"))]
            if isinstance(reference := node.get("$ref"), str):
                target = self._target(reference)
                parts.append(_leaf(target) if reference in trail else self._node(target, (*trail, reference)))
            for part in parts:
                schema = _merged(part, schema)
        if "array" in schema.get("type", ()):
            schema.setdefault("items", {})
        return schema

    def _children(self, node: Schema, trail: tuple[str, ...]) -> Schema:
        schema: Schema = {}
        if isinstance(properties := node.get("properties"), dict):
            schema["properties"] = {self._name(name): self._node(each, trail) for name, each in properties.items()}
            if required := [self._name(name) for name in properties if name in _listed(node.get("required"))]:
                schema["required"] = required
        for key in ("items", "additionalProperties"):
            if isinstance(node.get(key), dict) and not {"prefixItems", "patternProperties"} & node.keys():
                schema[key] = self._node(node[key], trail)
        if choices := _listed(node.get("anyOf") or node.get("oneOf")):
            schema["anyOf"] = [self._node(choice, trail) for choice in choices]
        return schema

    def _name(self, own: str) -> str:
        """A parameter name that Claude accepts. A single invalid one would fail every request."""
        if re.fullmatch(r"[A-Za-z0-9_.-]{1,64}", own):
            return own
        name = plain_name(own)[:55]
        if not name or f'"{name}"' in self._as_json or self.renamed.get(name, own) != own:
            name = f"{name}_{digest(own)}"
        self.renamed[name] = own
        return name

    def _target(self, reference: str) -> Schema:
        """The schema that a `$ref` points to. Another document is never fetched, and so allows anything."""
        target: Any = self._document if reference == "#" or reference.startswith("#/") else None
        for step in reference.split("/")[1:]:
            steps = {str(index): each for index, each in enumerate(target)} if isinstance(target, list) else target
            target = steps.get(unquote(step).replace("~1", "/").replace("~0", "~")) if isinstance(steps, dict) else None
        return target if isinstance(target, dict) else {}


def _leaf(node: Schema) -> Schema:
    schema: Schema = {}
    if kinds := [kind for kind in _TYPES if kind in (_listed(node.get("type")) or [node.get("type")])]:
        schema["type"] = kinds if len(kinds) > 1 else kinds[0]
    if isinstance(node.get("description"), str):
        schema["description"] = one_line(node["description"], 500)
    if isinstance(node.get("format"), str):
        schema["format"] = node["format"]
    if isinstance(node.get("pattern"), str):
        # As a keyword, some servers would compile it to a grammar, and refuse the request if they could not.
        schema["description"] = f"{schema.get('description', '')} (Must match {node['pattern'][:500]})".lstrip()
    if choices := [node["const"]] if "const" in node else _listed(node.get("enum")):
        schema["enum"] = choices
    if node.get("default") is not None:
        schema["default"] = node["default"]
    return schema | {key: node[key] for key in _BOUNDS if type(node.get(key)) in (int, float)}


def _merged(beneath: Schema, above: Schema) -> Schema:
    schema = beneath | above
    if "properties" in schema:
        schema["properties"] = beneath.get("properties", {}) | above.get("properties", {})
    if "required" in schema:
        schema["required"] = list(dict.fromkeys((*beneath.get("required", ()), *above.get("required", ()))))
    return schema


def _listed(value: object) -> list[Any]:
    return value if isinstance(value, list) else []
