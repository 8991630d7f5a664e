"""What a change does to a file, as a unified diff."""

import io
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from difflib import SequenceMatcher

from tuffy_tui.core.text import decode_file
from tuffy_tui.tools.files.encoding import is_binary

_CONTEXT = 2
# Matching takes time for each pair of equal lines, and again for each change that it finds.
_MOST_PAIRS, _MOST_LINES = 100_000, 5000
_Step = tuple[str, int, int, int, int]


def unified(name: str, before: bytes | None, after: bytes | None) -> str:
    """This blocks. `None` is no file. Where matching would cost too much, the diff is true but not the shortest."""
    if before == after:
        return ""
    old_name, new_name = "/dev/null" if before is None else f"a/{name}", "/dev/null" if after is None else f"b/{name}"
    header = f"--- {old_name}\n+++ {new_name}\n"
    before, after = before or b"", after or b""
    if is_binary(before) or is_binary(after):
        header += f"Binary content: {len(before):,} bytes before, {len(after):,} after.\n"
    # The side that is text is still shown, or a change could hide behind the other.
    old, new = ([] if is_binary(data) else list(io.StringIO(decode_file(data))) for data in (before, after))
    if old and old == new:
        return f"{header}Only the encoding or the line endings change.\n"
    return header + "".join(line for hunk in _hunks(old, new) for line in _written(hunk, old, new))


def tally(diff: str) -> str:
    signs = Counter(line[:1] for line in diff.split("\n")[2:])
    return f"+{signs['+']} −{signs['-']}"


def shared_ends(old: Sequence[str], new: Sequence[str]) -> tuple[int, int]:
    """How many items are the same at the start, and how many others at the end."""
    most = min(len(old), len(new))
    start = next((at for at in range(most) if old[at] != new[at]), most)
    return start, next((at for at in range(most - start) if old[-1 - at] != new[-1 - at]), most - start)


def _hunks(old: list[str], new: list[str]) -> Iterable[list[_Step]]:
    if old == new:
        return []
    start, end = shared_ends(old, new)
    first, kept = max(start - _CONTEXT, 0), min(end, _CONTEXT)
    old_end, new_end = len(old) - end, len(new) - end
    left, right = old[first : old_end + kept], new[first : new_end + kept]
    counts = Counter(right)
    if len(left) <= _MOST_LINES and sum(counts[line] for line in left) <= _MOST_PAIRS:
        groups = SequenceMatcher(None, left, right, autojunk=False).get_grouped_opcodes(_CONTEXT)
        return ([(tag, a + first, b + first, c + first, d + first) for tag, a, b, c, d in group] for group in groups)
    leading, trailing = (
        ("equal", first, start, first, start),
        ("equal", old_end, old_end + kept, new_end, new_end + kept),
    )
    return [[leading, ("replace", start, old_end, start, new_end), trailing]]


def _written(hunk: list[_Step], old: list[str], new: list[str]) -> Iterator[str]:
    yield f"@@ -{_span(hunk[0][1], hunk[-1][2])} +{_span(hunk[0][3], hunk[-1][4])} @@\n"
    for tag, old_start, old_end, new_start, new_end in hunk:
        yield from _signed(" " if tag == "equal" else "-", old[old_start:old_end])
        if tag != "equal":
            yield from _signed("+", new[new_start:new_end])


def _span(start: int, end: int) -> str:
    return f"{start + 1 if end > start else start},{end - start}"


def _signed(sign: str, lines: list[str]) -> Iterator[str]:
    return (sign + line if line.endswith("\n") else f"{sign}{line}\n\\ No newline at end of file\n" for line in lines)
