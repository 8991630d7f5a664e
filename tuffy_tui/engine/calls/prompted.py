"""Offering tools to a model whose template has none, in few tokens. The wording is tuned on the 1.7B starter."""

import json
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from tuffy_tui.core.messages import Message, ToolCall, ToolResult, ToolSpec
from tuffy_tui.engine.calls import schemas
from tuffy_tui.engine.calls.schemas import Schema
from tuffy_tui.engine.calls.syntax import json_list

SYNTAX = json_list("<tool_call>", "</tool_call>")
SAMPLE_CALL = ToolCall("a1b2c3d4e", "tool_name", '{"key": "value"}')
# A reply starts with a call if the model gives that at least this probability. Sampling would make it a matter of luck.
CONFIDENCE = 0.5
_DEEPEST = 3
_SHORT_TYPES = {"string": "str", "integer": "int", "number": "float", "boolean": "bool", "array": "list"}
_RULE = (
    "Answer questions, write text and write code yourself, from your own knowledge. "
    "Only to act on the user's files or computer, or for live information, use one of these tools:"
)
_RULE_WITHOUT_EXAMPLES = "If one of these tools does what the user asks, call it. If none does, answer in plain text."
_AFTER_RESULTS = "If that completes my request, tell me the answer or what you did, in plain words."


class _Example(NamedTuple):
    """A task that needs a tool, and a message that needs none. It is shown only if that tool is on offer."""

    task: str
    tool: str
    arguments: dict[str, str]
    message: str
    answer: str


_EXAMPLES = (
    _Example("Summarise https://a.io", "fetch_url", {"url": "https://a.io"}, "What is the capital of Peru?", "Lima."),
    _Example("Is go installed?", "run_shell", {"command": "which go"}, "What does ls do?", "It lists files."),
    _Example("Find where load is used", "search_files", {"pattern": "load"}, "What is 7 times 8?", "7 times 8 is 56."),
    _Example("What time is it?", "get_time", {}, "Write code to square x.", "```\nx * x\n```"),
)
_END_OF_EXAMPLES = "Those were examples. Our chat starts now."
_GREETING = Message("assistant", "Hello! How can I help?")


def introduction(tools: Sequence[ToolSpec]) -> tuple[str, list[Message]]:
    """Text for the system prompt, and turns to follow it. A small model heeds turns far more than instructions."""
    names, turns = {tool.name for tool in tools}, []
    for each in _EXAMPLES:
        if each.tool in names:
            call = SYNTAX.write([ToolCall("", each.tool, json.dumps(each.arguments))])
            turns += [Message("user", each.task), Message("assistant", call)]
            turns += [Message("user", each.message), Message("assistant", each.answer)]
    if not turns:
        return listing(tools, SYNTAX.write([SAMPLE_CALL])), []
    return "\n".join([_RULE, *map(_signature, tools)]), turns


def end_of_examples(situation: str) -> list[Message]:
    return [Message("user", f"{_END_OF_EXAMPLES} {situation}".rstrip()), _GREETING]


def listing(tools: Sequence[ToolSpec], sample_call: str) -> str:
    return "\n".join([_RULE_WITHOUT_EXAMPLES, *map(_signature, tools), "", f"To call a tool, reply with {sample_call}"])


def results_as_text(results: Sequence[ToolResult]) -> Message:
    """A small model echoes tags around a result, and repeats its call unless it is told what comes next."""
    told = (f"Result of {each.name}:\n{each.as_text}" for each in results)
    return Message("user", "\n\n".join([*told, _AFTER_RESULTS]))


@lru_cache(maxsize=1024)
def _signature(tool: ToolSpec) -> str:
    """Shown a JSON Schema, a small model copies its keywords into the arguments."""
    root = tool.schema
    schema = schemas.arguments_of(root)
    notes = [
        f"\n  {key}: {_one_line(each['description'])}"
        for key, each in schemas.properties_of(schema).items()
        if isinstance(each, dict) and each.get("description")
    ]
    # With the purpose first, the name is what follows the words that match the user's.
    purpose = _one_line(tool.description).removesuffix(".")
    return f"- {purpose}: {tool.name}({_fields(schema, root, 0)}){''.join(notes)}"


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
