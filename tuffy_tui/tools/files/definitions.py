"""Finding the functions and classes in source code: Python's by its parser, and other languages' by indentation."""

import ast
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from tuffy_tui.tools.files.syntax import parse_python

_KEYWORD = r"(?:function\*?|func|fn|fun|def|sub|class|struct|enum|interface|trait|module|impl(?: .* for)?)"
_HEADER = re.compile(
    rf"(?:[\w()]+ +)*?{_KEYWORD} +(?:\([^)]*\) *)?(?P<declared>[\w$.:]*[\w$])"
    r"|(?:export +)?(?:const|let|var) +(?P<assigned>[\w$]+)[^=]*= *(?:async +)?(?:function\b|\([^)]*\)[^=]*=>|\w+ *=>)"
    r"|(?!(?:if|else|for|while|switch|catch|return|new|await|throw|do|try)\b)"
    r"(?:[\w<>\[\],*&:?]+ +)*[*&]*(?P<typed>[\w$]+)\([^;'\"]*(?:\)[^;()=]*\{|\)|,|\() *$"
)
_CLOSING = re.compile(r"[})\]]|end\b")
_LONGEST_HEADER = 300
_LONGEST_BODY_HIDDEN = 40  # A longer one does more than its docstring says.


class Definition(NamedTuple):
    """A function or class on the lines `[start:end]`, counted from 0. `owner` is the class or function around it."""

    name: str
    owner: str
    start: int
    end: int


def definitions_in(source: str, file_name: str) -> list[Definition]:
    """The definitions in source order. Python that does not parse is read by indentation, like other languages."""
    if file_name.endswith((".py", ".pyi")) and (tree := parse_python(source)):
        return list(_in_python(tree.body, ""))
    return list(_by_indentation(source.split("\n")))


class Stub(NamedTuple):
    """A function with its body hidden. `head` is its signature and docstring; `source` is the file without the body."""

    name: str
    head: str
    source: str


def stub_of(source: str, names: Sequence[str]) -> Stub | None:
    """The stub of the first of `names` that is a short Python function with a docstring."""
    lines, tree = source.split("\n"), parse_python(source)
    functions = {node.name: node for node in (tree.body if tree else ()) if isinstance(node, ast.FunctionDef)}
    for node in filter(None, map(functions.get, names)):
        start, end = node.body[0].end_lineno or 0, node.end_lineno or 0
        if ast.get_docstring(node) and end - start <= _LONGEST_BODY_HIDDEN:
            return Stub(node.name, "\n".join(lines[node.lineno - 1 : start]), "\n".join(lines[:start] + lines[end:]))
    return None


def indentation(line: str) -> str:
    return line[: len(line) - len(line.lstrip())]


def _in_python(body: Sequence[ast.stmt], owner: str) -> Iterator[Definition]:
    for node in body:
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
            start = min(each.lineno for each in (node, *node.decorator_list)) - 1
            yield Definition(node.name, owner, start, node.end_lineno or start)
            yield from _in_python(node.body, node.name)


def _by_indentation(lines: Sequence[str]) -> Iterator[Definition]:
    enclosing: list[Definition] = []
    for start, line in enumerate(lines):
        if len(line) > _LONGEST_HEADER or not (header := _HEADER.match(line.strip())):
            continue
        end = _end_of_block(lines, start)
        if header["typed"] and not lines[end - 1].strip().endswith("}"):  # It is a call.
            continue
        enclosing = [each for each in enclosing if each.end > start]
        found = Definition(header[header.lastgroup or 0], enclosing[-1].name if enclosing else "", start, end)
        enclosing.append(found)
        yield found


def _end_of_block(lines: Sequence[str], start: int) -> int:
    depth, end = len(indentation(lines[start])), start + 1
    for index in range(start + 1, len(lines)):
        if not (text := lines[index].strip()):
            continue
        is_inside = len(indentation(lines[index])) > depth or text == "{"
        if not is_inside and (len(indentation(lines[index])) < depth or not _CLOSING.match(text)):
            break
        end = index + 1
        if not is_inside and not text.endswith(("{", ":")):  # Those end a header of several lines.
            break
    return end
