"""Whether the model knows a file as it is now, so that overwriting it loses nothing unawares."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from tuffy_tui.agent.history.file_changes import versions_of
from tuffy_tui.context.state import in_context, in_force
from tuffy_tui.core.attachments import split
from tuffy_tui.core.entries import Entry, Prompt, Reply
from tuffy_tui.core.messages import ToolResult
from tuffy_tui.text.encoding import decode_file

_PAGE_NOTE = re.compile(r"\[(?:Lines \d|Cut: |You made this call)[^\n]*\]\Z")


def has_seen(entries: Sequence[Entry], path: Path, data: bytes) -> bool:
    """Whether the model was shown all of `data`, or all of a version that only its own edits have changed since."""
    texts = {text.strip("\n") for text in _texts_known(entries)} - {""}
    return any(
        version is None or _is_made_of(decode_file(version).strip("\n"), texts)
        for version in versions_of(path, data, entries)
    )


def _texts_known(entries: Sequence[Entry]) -> Iterator[str]:
    """The file texts in the context. Results of the running step are left out: the model has yet to see them."""
    yield from (file.text for file in in_force(entries).files)
    results: list[str] = []
    for entry in in_context(entries):
        match entry.body:
            case Prompt(sent_text=text, notes=notes):
                yield from (file.text for each in (text, *(note.text for note in notes)) for file in split(each)[0])
            case ToolResult(text=text):
                results.append(_PAGE_NOTE.sub("", text))
            case Reply(calls=calls):
                yield from results
                results.clear()
                yield from (str((call.parsed or {}).get("content", "")) for call in calls if call.name == "write_file")


def _is_made_of(text: str, pages: set[str]) -> bool:
    """Whether `pages`, which may overlap, cover all of `text`."""
    known = 0
    for start, end in sorted((at, at + len(page)) for page in pages if (at := text.find(page)) >= 0):
        if text[known:start].strip():
            return False
        known = max(known, end)
    return not text[known:].strip()
