"""Fuzzy matching of paths."""

import heapq
import re
import unicodedata
from collections.abc import Sequence

from tuffy_tui.tools.files.cancellable_thread import stop_if_cancelled

_PATHS_BETWEEN_CHECKS = 2000


def ranked(query: str, paths: Sequence[str], most: int) -> list[str]:
    """The best matches: adjacent letters beat scattered ones, and the name beats its folders. Folders end in `/`."""
    wanted, scored = _folded(query), []
    # Each part stops at the first place of its letter, so that no query can make this backtrack.
    in_order = re.compile("".join(f"[^{letter}]*+{letter}" for letter in map(re.escape, wanted)))
    for number, path in enumerate(paths):
        if number % _PATHS_BETWEEN_CHECKS == 0:
            stop_if_cancelled()
        if in_order.match(folded := _folded(path)):
            name = folded.rstrip("/").rpartition("/")[2]
            tests = (
                wanted in (folded, name, name.rpartition(".")[0]),
                name.startswith(wanted) or folded.startswith(wanted),
                wanted in name,
                wanted in folded,
                bool(in_order.match(name)),
                True,
            )
            scored.append((tests.index(True), "/." in f"/{folded}", len(path) if wanted else 0, folded, path))
    return [each[-1] for each in heapq.nsmallest(most, scored)]


def _folded(text: str) -> str:
    if text.isascii():
        return text.lower()
    return "".join(part for part in unicodedata.normalize("NFD", text.casefold()) if not unicodedata.combining(part))
