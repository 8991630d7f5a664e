"""Replays a step with tool calls into later prompts exactly as the model wrote it, so that the KV cache matches."""

import hashlib
import json
import re
import secrets
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from tuffy_tui.core.messages import Message, ToolCall
from tuffy_tui.engine.tool_calls.parse import parse_calls
from tuffy_tui.engine.tool_calls.patterns import regex
from tuffy_tui.engine.tool_calls.syntax import Syntax

# It never reaches the model, and no outside text can guess it.
_PLACEHOLDER = f"standin{secrets.token_hex(8)}"
_LONGEST_OPENING = 600


class VerbatimStep(NamedTuple):
    """A step as the model wrote it: text that is ready for the tokeniser, and any call ids in that text."""

    text: str
    ids: list[str]


def native_form(written: VerbatimStep, answer: str, calls: Sequence[ToolCall], syntax: Syntax) -> str:
    return json.dumps({"text": written.text, "ids": written.ids, "digest": _digest(answer, calls, syntax)})


def verbatim_form(message: Message, syntax: Syntax) -> VerbatimStep | None:
    """The step stored in `message.native`. `None` if there is none, or if the message or the syntax has changed."""
    with suppress(ValueError, LookupError, TypeError):
        native = json.loads(message.native)
        if message.calls and native["digest"] == _digest(message.text, message.calls, syntax):
            return VerbatimStep(str(native["text"]), list(native["ids"]))
    return None


def _digest(answer: str, calls: Sequence[ToolCall], syntax: Syntax) -> str:
    meaning = [answer.strip(), [(call.name, call.parsed) for call in calls], syntax.text]
    return hashlib.sha256(json.dumps(meaning).encode()).hexdigest()[:16]


def mark(index: int) -> str:
    return f"{_PLACEHOLDER}n{index}n"


def placeholder(message: Message, index: int) -> Message:
    """A dummy step for the template to render, which `spliced` then finds by its arguments."""
    arguments = json.dumps({"a": mark(index)})
    return Message("assistant", calls=tuple(replace(call, arguments=arguments) for call in message.calls))


def trailing_markers(prompt: str, markers: Collection[str]) -> str:
    """The whitespace and reasoning markers that end a prompt, which a template often writes differently in history."""
    end = len(prompt)
    while True:
        while end and prompt[end - 1].isspace():
            end -= 1
        if not (size := max((len(marker) for marker in markers if prompt.endswith(marker, 0, end)), default=0)):
            return prompt[end:]
        end -= size


def spliced(prompt: str, steps: dict[int, VerbatimStep], syntax: Syntax, markers: Collection[str]) -> str | None:
    """Replace each placeholder by its verbatim step. `None` if one was rendered in a way that is not understood."""
    opening = re.compile("|".join(re.sub(r"\?P<\w+>", "?:", regex(each)) for each in syntax.openings))
    pieces, done = [], 0
    for index, written in steps.items():
        found = prompt.find(mark(index), done)
        openings = list(opening.finditer(prompt, max(done, found - _LONGEST_OPENING), max(found, 0)))
        size = parse_calls(prompt[openings[-1].start() :], syntax, ()).end if openings else None
        if size is None:
            return None
        before = prompt[done : openings[-1].start()]
        pieces += [before.removesuffix(trailing_markers(before, markers)), written.text]
        done = openings[-1].start() + size
    whole = "".join([*pieces, prompt[done:]])
    return None if _PLACEHOLDER in whole else whole
