"""Offering tools to a model whose template has none, in few tokens. The wording is tuned on the 1.7B starter."""

import json
from collections.abc import Sequence

from tuffy_tui.core.messages import Message, ToolCall, ToolResult, ToolSpec
from tuffy_tui.engine.calls import schemas
from tuffy_tui.engine.calls.schemas import Schema
from tuffy_tui.engine.calls.syntax import Syntax, json_list

SYNTAX = json_list("<tool_call>", "</tool_call>")
# A small model that is shown tools leans towards them, so it has to be this sure to start a reply with a call.
CONFIDENCE = 0.7
_DEEPEST = 3
_SHORT_TYPES = {"string": "str", "integer": "int", "number": "float", "boolean": "bool", "array": "list"}
_Example = tuple[str, str | tuple[str, dict[str, str]]]
# An example of a call is shown only if its tool is on offer.
_EXAMPLES: tuple[_Example, ...] = (
    ("What's in plan.txt?", ("read_file", {"path": "plan.txt"})),
    ("What is the capital of Peru?", "The capital of Peru is Lima."),
)


def instructions(tools: Sequence[ToolSpec]) -> str:
    names = {tool.name for tool in tools}
    shown = [(question, _reply(reply)) for question, reply in _EXAMPLES if isinstance(reply, str) or reply[0] in names]
    examples = "\n".join(f"User: {question}\nAssistant: {reply}" for question, reply in shown)
    return f"{_listing(tools, SYNTAX)}\n\nExamples:\n{examples}"


def _reply(reply: str | tuple[str, dict[str, str]]) -> str:
    return reply if isinstance(reply, str) else SYNTAX.write([ToolCall("", reply[0], json.dumps(reply[1]))])


def _listing(tools: Sequence[ToolSpec], syntax: Syntax) -> str:
    return listing(tools, syntax.write([SAMPLE_CALL]))


SAMPLE_CALL = ToolCall("a1b2c3d4e", "tool_name", '{"key": "value"}')


def listing(tools: Sequence[ToolSpec], sample_call: str) -> str:
    signatures = "\n".join(map(_signature, tools))
    return f"Tools:\n{signatures}\n\nTo use one, reply with {sample_call}"


def results_as_text(results: Sequence[ToolResult]) -> Message:
    return Message("user", "\n".join(f"<tool_response>\n{each.as_text}\n</tool_response>" for each in results))


def _signature(tool: ToolSpec) -> str:
    """Shown a JSON Schema, a small model copies its keywords into the arguments."""
    root = tool.schema
    schema = schemas.arguments_of(root)
    notes = [
        f"\n  {key}: {_one_line(each['description'])}"
        for key, each in schemas.properties_of(schema).items()
        if isinstance(each, dict) and each.get("description")
    ]
    return f"{tool.name}({_fields(schema, root, 0)}) {_one_line(tool.description)}{''.join(notes)}"


def _one_line(text: object) -> str:
    return " ".join(str(text).split())


def _fields(schema: Schema, root: Schema, depth: int) -> str:
    """A field with no type is a string."""
    required, fields = schemas.required_of(schema), []
    for key, each in schemas.properties_of(schema).items():
        kind = _type(each, root, depth + 1)
        fields.append(key + "?" * (key not in required) + f": {kind}" * (kind != "str"))
    return ", ".join(fields)


def _type(schema: object, root: Schema, depth: int) -> str:
    kinds = []
    for each in schemas.alternatives(schema, root):
        kind = str(each.get("type", "any"))
        if "enum" in each:
            kinds += [json.dumps(value, ensure_ascii=False) for value in each["enum"]]
        elif kind == "array" and "items" in each and depth < _DEEPEST:
            kinds.append(f"list[{_type(each['items'], root, depth + 1)}]")
        elif kind == "object" and schemas.properties_of(each) and depth < _DEEPEST:
            kinds.append(f"{{{_fields(each, root, depth)}}}")
        else:
            kinds.append(_SHORT_TYPES.get(kind, kind))
    return "|".join(dict.fromkeys(kinds))
