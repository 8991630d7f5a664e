"""A session as Markdown."""

from datetime import datetime

from tuffy_tui.core.entries import Body, Compaction, Prompt, Reply, Switch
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
            return ["## You", body.text]
        case Reply():
            ending = body.problem or ("Stopped." if body.outcome == "interrupted" else "")
            return [f"## {body.model}", _folded("Reasoning", body.reasoning), body.text, ending and f"*{ending}*"]
        case Switch():
            return [f"*Switched to {body.model}.*"]
        case Compaction():
            sizes = f"{body.tokens_before:,} → {body.tokens_after:,} tokens"
            return [_folded(f"Summarised {counted(body.messages, 'message')}: {sizes}", body.summary)]
    return []


def _folded(heading: str, text: str) -> str:
    return text and f"<details><summary>{heading}</summary>\n\n{text}\n\n</details>"
