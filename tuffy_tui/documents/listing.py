"""Which files belong to a set of documents. It follows `.gitignore`, and leaves out what needs approval to be read."""

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from pathspec import GitIgnoreSpec

from tuffy_tui.core.attachments import PICTURE_NAMES
from tuffy_tui.core.read_guard import ReadGuard, real_path
from tuffy_tui.core.walking import walk
from tuffy_tui.documents.sets import DocumentSet

_DEPENDENCIES = frozenset({"node_modules", "__pycache__", "site-packages"})


def files_of(documents: DocumentSet, own: Sequence[str]) -> Iterator[tuple[str, str]]:
    """Each file's name under the root, and why it is skipped, if it is. `own` are Tuffy's own folders."""
    root = Path(documents.root)
    if real_path(root) != root:  # It has become a link since the user chose it.
        return
    if root.is_file():
        yield "", ""
    if not root.is_dir():
        return
    guard, start = ReadGuard(root, own), len(documents.root.rstrip(os.sep)) + 1
    wanted = GitIgnoreSpec.from_lines([f"/{documents.glob}"]) if documents.glob else None
    depth = documents.glob.count("/") if documents.glob and "**" not in documents.glob else None

    def is_left_out(path: Path) -> bool:
        is_too_deep = depth is not None and str(path)[start:].count(os.sep) > depth
        # Word and LibreOffice keep a lock file beside a document that is open.
        return is_too_deep or path.name.startswith((".", "~$")) or path.name in _DEPENDENCIES

    for entry in walk(root, root, skips=is_left_out):
        name = entry.path[start:].replace(os.sep, "/")
        if entry.is_dir(follow_symlinks=False) or (wanted and not wanted.match_file(name)):
            continue
        if not entry.is_file(follow_symlinks=False):
            yield name, "link" if entry.is_symlink() else "not a file"
        elif reason := guard.reason(Path(entry.path)):
            yield name, reason
        else:
            yield name, "picture" if re.search(PICTURE_NAMES, name) else ""
