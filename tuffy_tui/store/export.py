"""A session as Markdown."""

import re
from datetime import datetime
from html import escape

from tuffy_tui.core.entries import Body, Compaction, Goal, Judged, Prompt, Reply, Retried, Switch
from tuffy_tui.core.messages import ToolResult
from tuffy_tui.core.text import counted
from tuffy_tui.store.store import SavedSession


def as_markdown(session: SavedSession) -> str:
    info = session.info
    started = datetime.fromtimestamp(info.created).strftime("%Y-%m-%d %H:%M")
    parts = [f"# {info.title}", f"Session {info.id} · {started} · {info.folder}"]
    parts += [part for entry in session.entries for part in _paragraphs(entry.body) if part]
    return "\n\n".join(parts) + "\n"


def _paragraphs(body: Body) -> list[str]:
    match body:
        case Prompt():
            return ["## Tuffy" if body.kind == "goal" else "## You", body.text]
        case Goal():
            return [f"*Goal: {body.criteria or 'cleared'}*"]
        case Judged():
            return [f"*Goal {body.verdict}: {body.reason}*"]
        case Reply():
            ending = body.problem or ("Stopped." if body.outcome == "interrupted" else "")
            calls = [_folded(f"Called {escape(call.name)}", _fenced(call.arguments)) for call in body.calls]
            reasoning = _folded("Reasoning", body.reasoning)
            return [f"## {body.model}", reasoning, body.text, *calls, ending and f"*{ending}*"]
        case ToolResult():
            return [_folded(f"{'Error' if body.error else 'Result'} of {escape(body.name)}", _fenced(body.text))]
        case Retried():
            return ["*Asked again.*"]
        case Switch():
            return [f"*Switched to {body.model}.*"]
        case Compaction():
            sizes = f"{body.tokens_before:,} → {body.tokens_after:,} tokens"
            return [_folded(f"Summarised {counted(body.messages, 'message')}: {sizes}", body.summary)]
    return []


def _fenced(text: str) -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}\n{text}\n{fence}"


def _folded(heading: str, text: str) -> str:
    return text and f"<details><summary>{heading}</summary>\n\n{text}\n\n</details>"
