"""Turning the code that a reply prints into calls that edit the files it is meant for. It all blocks."""

import json
import re
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

from tuffy_tui.agent.harness.fences import CodeBlock
from tuffy_tui.agent.harness.named_files import FileFinder, paths_in
from tuffy_tui.core.entries import new_id
from tuffy_tui.core.messages import ToolCall
from tuffy_tui.tools.files.diffs import shared_ends
from tuffy_tui.tools.files.rewrites import with_rewrite
from tuffy_tui.tools.files.syntax import new_syntax_error

_NO_SOURCE = ("diff", "patch", "console", "output")
_SHELL = ("bash", "sh", "shell", "zsh")
_CREATES = (
    r"(?i)\b(?:create|write|(?:create|write|save|put|make)\b.* (?:as|to|into|called|named|file)|(?:save|put)\b.* in)"
    r" [`'\"]?"
)
_NO_EDIT = re.compile(
    r"(?i)\b(?:example|usage|to (?:try|test|use|call)|do not|don't|avoid|wrong|buggy|original|before|old|was)\b"
)
_AN_EDIT = re.compile(r"(?i)\b(?:correct|fix|updat|revis|modifi|improv|rewrit|complete|new\b|after\b|should be)")


class PrintedEdits(NamedTuple):
    """The edits that a reply's code makes. `problem` says why code that is meant for a file changes nothing."""

    calls: list[ToolCall]
    problem: str = ""


def edits_for(blocks: Sequence[CodeBlock], names: Sequence[str], finder: FileFinder, *, is_a_fix: bool) -> PrintedEdits:
    """The edits for the files `names`. Where blocks show a function before and after, the change counts."""
    sources = {name: source for name in names if (source := finder.read(name))}
    results, problem = dict(sources), ""
    rewrite = partial(with_rewrite, keeps_docstrings=is_a_fix)
    for block in blocks:
        lead = re.split(r"(?<=[.!?])\s+", block.lead)[-1]
        new_files = [name for name in paths_in(lead) if re.search(_CREATES + re.escape(name), lead)]
        if (_NO_EDIT.search(lead) and not _AN_EDIT.search(lead)) or set(new_files) - set(sources):
            continue
        fitting = {
            name: rewritten
            for name, source in sources.items()
            if _may_be_for(block, name) and (rewritten := rewrite(name, source, block.code)) is not None
        }
        heading = block.lead + " " + block.language + " " + block.code.partition("\n")[0]
        meant = [name for name in fitting if Path(name).name in heading] or list(fitting)
        if len(meant) != 1:
            continue
        name = meant[0]
        if fitting[name].split() == sources[name].split() and _margins(fitting[name]) == _margins(sources[name]):
            problem = problem or f"Your code is what {name} already has."
            if _AN_EDIT.search(lead):  # Then an earlier block showed what was there before.
                results[name] = rewrite(name, results[name], block.code) or results[name]
        elif error := new_syntax_error(name, sources[name], fitting[name]):
            problem = f"Your code would give {name} a syntax error, at {error}."
        else:
            results[name] = rewrite(name, results[name], block.code) or fitting[name]
    calls = [edit_call(name, sources[name], result) for name, result in results.items() if result != sources[name]]
    return PrintedEdits(calls, "" if calls else problem)


def new_file_for(blocks: Sequence[CodeBlock], request: str, folder: Path) -> list[ToolCall]:
    """The call that creates a file, if the request names one and the reply has one block that could be it."""
    wanted = [
        name for name in paths_in(request) if Path(name).suffix and re.search(_CREATES + re.escape(name), request)
    ]
    if len(wanted) != 1 or (folder / wanted[0]).exists():
        return []
    fitting = [block for block in blocks if block.language and _may_be_for(block, wanted[0])]
    return [_call("write_file", path=wanted[0], content=fitting[0].code)] if len(fitting) == 1 else []


def _may_be_for(block: CodeBlock, name: str) -> bool:
    """Whether a block may be for that file, which it is not if it is known to be in another language."""
    from pygments.lexers import find_lexer_class_for_filename, get_all_lexers

    language, lexer = block.language.partition(" ")[0], find_lexer_class_for_filename(name)
    if language in _NO_SOURCE or (language in _SHELL and not name.endswith("sh")):
        return False
    is_known = language != "text" and any(language in aliases for _, aliases, _, _ in get_all_lexers(plugins=False))
    is_script = {language, Path(name).suffix} <= {"javascript", "js", "typescript", "ts", ".js", ".jsx", ".ts", ".tsx"}
    return not (is_known and lexer) or is_script or language in lexer.aliases


def _margins(source: str) -> list[int]:
    return [len(line) - len(line.lstrip()) for line in source.split("\n") if line.strip()]


def edit_call(name: str, source: str, result: str) -> ToolCall:
    """An edit of the lines that differ, and as many around them as make them unique."""
    old, new = source.splitlines(keepends=True), result.splitlines(keepends=True)
    head, tail = shared_ends(old, new)
    while not (passage := "".join(old[head : len(old) - tail])) or source.find(passage) != source.rfind(passage):
        head, tail = max(head - 1, 0), max(tail - 1, 0)
    return _call("edit_file", path=name, old=passage, new="".join(new[head : len(new) - tail]))


def _call(tool: str, **arguments: str) -> ToolCall:
    return ToolCall(new_id(), tool, json.dumps(arguments))
