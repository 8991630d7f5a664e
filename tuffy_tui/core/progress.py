"""Describes progress in words, for the screen and stderr."""

from tuffy_tui.core.events import Progress
from tuffy_tui.text.formatting import printable, short_size


def describe(progress: Progress) -> str:
    if progress.stage == "calling":
        return f"Writing a call · {progress.done:,} tokens"
    if progress.stage == "queued":
        return printable(f"Waiting for {progress.subject}") + (
            f" · {progress.done} more ahead" if progress.done else ""
        )
    verb = "Waiting for" if progress.stage == "waiting" else progress.stage.capitalize()
    doing = printable(f"{verb} {progress.subject}".strip())
    if not progress.total:
        return doing
    if progress.stage == "downloading":
        return f"{doing} · {short_size(progress.done)} of {short_size(progress.total)}"
    if progress.stage == "reading":
        return f"{doing} · {progress.done:,} of {progress.total:,} tokens"
    return f"{doing} · {100 * progress.done // progress.total}%"
