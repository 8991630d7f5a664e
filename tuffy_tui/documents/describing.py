"""An index's state in words, for the screen and the command line."""

import math

from tuffy_tui.core.paths import abbreviated
from tuffy_tui.documents.index import Summary
from tuffy_tui.documents.sets import DocumentSet
from tuffy_tui.text.formatting import counted, listed, one_line


def status_line(summary: Summary) -> str:
    parts = [counted(summary.files, "file"), counted(summary.passages, "passage")]
    if summary.is_missing:
        parts.append("but its folder is not there")
    elif summary.is_partial:
        parts.append("not fully indexed yet")
    elif summary.without_vectors:
        parts.append(f"{100 - math.ceil(100 * summary.without_vectors / summary.passages)}% with vectors")
    if summary.skipped:
        parts.append(f"{len(summary.skipped):,} skipped")
    return ", ".join(parts)


def skipped_line(documents: DocumentSet, summary: Summary) -> str:
    """The files that were left out, each with its reason. Pictures, of which a folder may be full, come last."""
    if summary.is_missing:
        return f"Skipped all of {documents.name}: {one_line(abbreviated(documents.root))} is not there."
    skipped = sorted(summary.skipped, key=lambda each: each[1] == "picture")
    names = [f"{documents.shown_name(name)} ({reason})" for name, reason in skipped]
    return f"Skipped {listed(names, 5)}." if names else ""
