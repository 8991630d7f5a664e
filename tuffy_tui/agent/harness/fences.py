"""The code blocks of a reply, and the tool calls that a model has printed in place of making them."""

import ast
import json
import re
from collections.abc import Collection
from contextlib import suppress
from typing import NamedTuple

from tuffy_tui.core.entries import new_id
from tuffy_tui.core.messages import ToolCall
from tuffy_tui.tools.files.syntax import parse_python

_WHOLE_ANSWER = re.compile(r"(?s)(?:```[\w-]*\s*)?(?:<\w*call\w*>)?(.*?)(?:</\w*call\w*>)?\s*(?:```)?")
_TAGGED_CODE = re.compile(r'(?ms)^<(file|code|python)(?: name="(?P<name>[^"\n]*)")?>\n(?P<code>.*?\n)</\1>')
_BARE_CODE = re.compile(r"\s*(?:def|class|import|from) ")
_LONGEST_CALL = 200_000


class CodeBlock(NamedTuple):
    """A block of code in a reply. `lead` is the paragraph before it, where a model says which file it is for."""

    language: str
    code: str
    lead: str


def code_blocks(reply: str) -> list[CodeBlock]:
    """The code blocks of a reply. Bare Python, or code in a pair of tags, counts as one."""
    from markdown_it import MarkdownIt

    if "```" not in reply:
        if tagged := [CodeBlock("", found["code"], found["name"] or "") for found in _TAGGED_CODE.finditer(reply)]:
            return tagged
        return [CodeBlock("", reply, "")] if _BARE_CODE.match(reply) and parse_python(reply) else []
    blocks, lead = [], ""
    for token in MarkdownIt().disable("inline").parse(reply):
        is_closed = token.map and token.map[1] - token.map[0] == token.content.count("\n") + 2
        if token.type == "fence" and is_closed and token.content.endswith("\n"):
            blocks.append(CodeBlock(token.info.strip().lower(), token.content, lead))
            lead = ""
        elif token.type == "inline":
            lead = token.content
    return blocks


def printed_calls(reply: str, tools: Collection[str]) -> tuple[ToolCall, ...]:
    """The calls that are the whole of a reply: as JSON, or in a fence as Python with keyword arguments."""
    reply = reply.strip()
    if not reply.startswith(("```", "{", "[", "<")) or len(reply) > _LONGEST_CALL:
        return ()
    body = found[1].strip() if (found := _WHOLE_ANSWER.fullmatch(reply)) else ""
    calls: list[tuple[object, object]] = []
    with suppress(ValueError, TypeError, AttributeError, SyntaxError, RecursionError, MemoryError):
        if body.startswith(("{", "[")):
            calls = _from_json(body)
        elif reply.startswith("```"):
            calls = _from_python(body)
        if all(name in tools and isinstance(arguments, dict) for name, arguments in calls):
            return tuple(ToolCall(new_id()[:9], str(name), json.dumps(arguments)) for name, arguments in calls)
    return ()


def _from_json(body: str) -> list[tuple[object, object]]:
    parsed = json.loads(body)
    calls = [each.get("function", each) for each in (parsed if isinstance(parsed, list) else [parsed])]
    if any("description" in each for each in calls):  # That is a tool's definition.
        return []
    return [(each.get("name"), each.get("arguments", each.get("parameters"))) for each in calls]


def _from_python(body: str) -> list[tuple[object, object]]:
    if not re.match(r"\w+\(", body):
        return []
    match ast.parse(body, mode="eval").body:
        case ast.Call(ast.Name(name), [], keywords):
            return [(name, {each.arg: ast.literal_eval(each.value) for each in keywords})]
    return []
