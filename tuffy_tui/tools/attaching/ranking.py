"""Putting paths in order of how well a few letters match them."""

import heapq
import re
import unicodedata
from collections.abc import Sequence

from tuffy_tui.tools.files.threads import stop_if_cancelled

_PATHS_BETWEEN_CHECKS = 2000


def ranked(query: str, paths: Sequence[str], most: int) -> list[str]:
    """A folder's path ends in a slash. Letters in a row beat scattered ones, and the name beats the way to it."""
    wanted, scored = _plain(query), []
    # Each part stops at the first place of its letter, so that no query can make this backtrack.
    in_order = re.compile("".join(f"[^{letter}]*+{letter}" for letter in map(re.escape, wanted)))
    for number, path in enumerate(paths):
        if number % _PATHS_BETWEEN_CHECKS == 0:
            stop_if_cancelled()
        if in_order.match(plain := _plain(path)):
            name = plain.rstrip("/").rpartition("/")[2]
            tests = (
                wanted in (plain, name, name.rpartition(".")[0]),
                name.startswith(wanted) or plain.startswith(wanted),
                wanted in name,
                wanted in plain,
                bool(in_order.match(name)),
                True,
            )
            scored.append((tests.index(True), "/." in f"/{plain}", len(path) if wanted else 0, plain, path))
    return [each[-1] for each in heapq.nsmallest(most, scored)]


def _plain(text: str) -> str:
    if text.isascii():
        return text.lower()
    return "".join(part for part in unicodedata.normalize("NFD", text.casefold()) if not unicodedata.combining(part))
