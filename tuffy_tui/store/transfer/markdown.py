"""Exports a session as Markdown."""

import re
from datetime import datetime
from html import escape

from tuffy_tui.core.attachments import Attachment, size_of, split
from tuffy_tui.core.compaction_text import compaction_line
from tuffy_tui.core.edits import edits_line
from tuffy_tui.core.entries import (
    CONTINUE_REPLY,
    AutoCall,
    Body,
    Cited,
    Compaction,
    Goal,
    Judged,
    Prompt,
    Reply,
    Retried,
    Switch,
    WorkReport,
)
from tuffy_tui.core.messages import ToolResult
from tuffy_tui.core.passages import grouped
from tuffy_tui.core.session_info import shown_title
from tuffy_tui.core.tool_text import verb_and_subject, work_line
from tuffy_tui.store.store import SavedSession
from tuffy_tui.text.formatting import counted, one_line

_FENCE = re.compile(r"^( {0,3})(`{3,}|~{3,})([^`\n]*)$", re.MULTILINE)


def as_markdown(session: SavedSession) -> str:
    """The current branch. A turn of several steps has one heading."""
    info = session.info
    started = datetime.fromtimestamp(info.created).strftime("%Y-%m-%d %H:%M")
    parts = [f"# {shown_title(info)}", " · ".join(filter(None, [f"Session {info.id}", started, info.folder]))]
    speaker = ""
    for body in (entry.body for entry in session.entries if entry.body != CONTINUE_REPLY):
        if (now := _speaker(body)) and (now != speaker or isinstance(body, Prompt)):
            speaker = now
            parts.append(f"## {one_line(now)}")
        parts += filter(None, _paragraphs(body))
    if elsewhere := sum(isinstance(entry.body, Prompt | Reply) for entry in session.others):
        parts += ["---", f"*Not shown: {counted(elsewhere, 'message')} on other branches, which a JSON export holds.*"]
    return "\n\n".join(parts) + "\n"


def _speaker(body: Body) -> str:
    if isinstance(body, Prompt):
        return "Tuffy" if body.is_automatic else "You"
    return body.model or "Assistant" if isinstance(body, Reply) else ""


def _paragraphs(body: Body) -> list[str]:
    match body:
        case Prompt():
            attachments, typed = split(body.text)
            system = [_folded("System prompt", note.text) for note in body.notes if note.kind == "system"]
            return [*system, *map(_attached, attachments), _with_fences_closed(typed)]
        case Goal():
            return [f"*Goal: {body.criteria or 'cleared'}*"]
        case Judged():
            return [f"*Goal {body.verdict}: {body.reason}*"]
        case Reply():
            ending = body.problem or ("Stopped." if body.outcome == "interrupted" else "")
            calls = [_folded(f"Called {escape(call.name)}", _fenced(call.arguments)) for call in body.calls]
            reasoning = _folded("Reasoning", body.reasoning)
            edits = f"*{escape(edits_line(body.edits))}*" if body.edits else ""
            return [reasoning, _with_fences_closed(body.text), edits, *calls, ending and f"*{ending}*"]
        case ToolResult():
            return [_folded(f"{'Error' if body.error else 'Result'} of {escape(body.name)}", _fenced(body.text))]
        case AutoCall(call, result):
            action = escape(" ".join(verb_and_subject(call.name, call.parsed)))
            return [_folded(f"By Tuffy: {action}", _fenced(result.diff or result.text))]
        case WorkReport():
            return [f"*{work_line(body)}*"]
        case Cited(sources):
            lists = ((use, "; ".join(f"[{it.number}] {it.label}" for it in own)) for use, own in grouped(sources))
            return [f"*{use}: {escape(labels)}*" for use, labels in lists]
        case Retried():
            return ["*Asked again.*"]
        case Switch():
            return [f"*Switched to {body.model}.*"]
        case Compaction():
            return [_folded(compaction_line(body), body.summary) or f"*{compaction_line(body)}*"]
    return []


def _attached(attachment: Attachment) -> str:
    if attachment.kind == "image":
        return f"*Picture: {escape(one_line(attachment.name))}, {size_of(attachment)}*"
    if attachment.kind == "documents":
        return f"*Searched: {escape(one_line(attachment.name))}, {escape(size_of(attachment))}*"
    label = {"file": "Attached", "output": "Output of", "paste": "Pasted text"}[attachment.kind]
    return _folded(f"{label} {escape(one_line(attachment.name))}".strip(), _fenced(attachment.text))


def _with_fences_closed(text: str) -> str:
    """Close a code block that a cut-off reply left open, or it would swallow the rest of the file."""
    indent = fence = ""
    for found in _FENCE.finditer(text):
        if not fence:
            indent, fence = found[1], found[2]
        elif found[2].startswith(fence) and not found[3].strip():
            fence = ""
    return f"{text}\n{indent}{fence}" if fence else text


def _fenced(text: str) -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}\n{text}\n{fence}"


def _folded(heading: str, text: str) -> str:
    return text and f"<details><summary>{heading}</summary>\n\n{_with_fences_closed(text)}\n\n</details>"
