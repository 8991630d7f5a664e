"""The files that a chat has changed, and what they held before."""

import base64
import hashlib
import os
import zlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from urllib.parse import quote, unquote_to_bytes

from tuffy_tui.core.entries import AutoCall, Changed, Checkpoint, Entry
from tuffy_tui.core.messages import ToolResult
from tuffy_tui.tools.files.versions import Version, version_at


def change_of(path: Path, before: bytes | None, after: bytes) -> Changed:
    """The entry for a write that a file tool is about to make."""
    change = change_between(path, None if before is None else Version(before), Version(after))
    return replace(change, new_folders=sum(not each.exists() for each in path.parents))


def change_between(path: Path, before: Version | None, after: Version | None) -> Changed:
    packed = base64.b64encode(zlib.compress(before.data)).decode() if before else None
    old, new = before or Version(b""), after or Version(b"")
    name = quote(os.fsencode(path), safe="/ ")
    return Changed(name, packed, _digest(after), mode=old.mode, new_mode=new.mode, kind=old.kind, new_kind=new.kind)


def path_of(change: Changed) -> Path:
    """The path of the changed file."""
    return Path(os.fsdecode(unquote_to_bytes(change.path)))


def version_before(change: Changed) -> Version | None:
    if change.before is None:
        return None
    return Version(zlib.decompress(base64.b64decode(change.before)), change.kind, change.mode)


def is_result_of(change: Changed, version: Version | None) -> bool:
    """Whether the change left this, whatever its mode has become since."""
    return _digest(version) == change.after and (version is None or version.kind == change.new_kind)


def is_about_a_file(change: Changed) -> bool:
    """Whether a file or link was there before or after it, and not just a folder."""
    is_only_a_folder = change.kind == "folder" and (change.new_kind == "folder" or not change.after)
    return not (is_only_a_folder or (change.new_kind == "folder" and change.before is None))


def all_changes_in(entries: Iterable[Entry]) -> dict[Path, list[Changed]]:
    """The changes that `entries` record, by path and oldest first. It does not read the disk."""
    changes: dict[Path, list[Changed]] = {}
    last: list[Changed] = []
    for body in (entry.body.result if isinstance(entry.body, AutoCall) else entry.body for entry in entries):
        if isinstance(body, Changed):
            (last := changes.setdefault(path_of(body), [])).append(body)
        elif isinstance(body, Checkpoint):
            last = []
            for change in body.changes:
                changes.setdefault(path_of(change), []).append(change)
        elif isinstance(body, ToolResult) and last:
            # After a stop, the write may have happened or not.
            del last[len(last) - (body.error not in ("", "interrupted")) :]
            last = []
    return {path: edits_of_file for path, edits_of_file in changes.items() if edits_of_file}


def changes_in(entries: Iterable[Entry]) -> dict[Path, list[Changed]]:
    """Like `all_changes_in`, without the folders."""
    return {path: changes for path, changes in all_changes_in(entries).items() if any(map(is_about_a_file, changes))}


def versions_of(path: Path, data: bytes, entries: Iterable[Entry]) -> Iterator[bytes | None]:
    """`data`, then what the file held before each edit that led to it with no other change in between."""
    version: Version | None = Version(data)
    yield data
    edits = changes_in(entry for entry in entries if not isinstance(entry.body, Checkpoint))
    for change in reversed(edits.get(path, [])):
        if not is_result_of(change, version):
            return
        version = version_before(change)
        yield version.data if version else None


def is_made_by_the_chat(entries: Sequence[Entry], path: Path) -> bool:
    """Whether the chat created the file, other than by moving one there, and nobody else has changed it. Blocks."""
    by_path, version = changes_in(entries), version_at(path)
    for change in reversed(changes := by_path.get(path, [])):
        if not is_result_of(change, version):
            return False
        version = version_before(change)
    if version or not changes:
        return False
    deleted = (each for each in by_path.values() if each[0].before is not None and not all(c.after for c in each))
    originals = {_digest(version_before(change)) for each in deleted for change in each}
    return originals.isdisjoint(change.after for change in changes if change.after)


def diff_since(first: Changed, name: str) -> str:
    """The diff from before the change `first` to the file as it is now."""
    from tuffy_tui.tools.files.diffs import unified

    before, now = version_before(first), version_at(path_of(first))
    diff = unified(name, _as_text(before), _as_text(now))
    if before and now and before.kind == now.kind and before.mode not in (0, now.mode) and not diff:
        return f"--- a/{name}\n+++ b/{name}\nOnly the mode changes, from {before.mode:o} to {now.mode:o}.\n"
    return diff


def _as_text(version: Version | None) -> bytes | None:
    if version is None or version.kind == "folder":
        return None
    return b"A link to %s\n" % version.data if version.kind == "link" else version.data


def _digest(version: Version | None) -> str:
    return hashlib.sha256(version.data).hexdigest() if version else ""
