"""Cutting a growing text into blocks, of which only the last few can still change.

List items are blocks of their own, and long fences and tables are cut into pieces, so the open end stays small.
Every cut depends only on finished lines, so a text gives the same blocks however it arrives.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

from markdown_it.token import Token

from tuffy_tui.ui.transcript.markdown.parser import parse_blocks

_TABLE_ROWS = 24
_FEWEST_CODE_LINES, _MOST_CODE_LINES = 30, 120


@dataclass(frozen=True)
class Block:
    """A block whose `source` parses alone. A piece of a table or fence repeats the opening lines of its `first`."""

    source: str
    has_gap: bool = True
    first: "Block | None" = None


@dataclass(frozen=True)
class _Cut:
    """A block starts at `line`, and can be parsed from there behind the lines `opening`."""

    line: int
    is_next_item: bool = False
    opening: tuple[int, ...] = ()


class Splitter:
    def __init__(self) -> None:
        self.closed: list[Block] = []
        self.open: list[Block] = []
        self._tail = ""
        self._head = Block("", has_gap=False)  # How the tail's first block joins what is closed.

    def feed(self, text: str) -> None:
        lines = (self._tail + text).split("\n")
        cuts = list(_cuts(lines))
        blocks: list[Block] = []
        for cut, following in pairwise([*cuts, _Cut(len(lines))]):
            if not blocks:
                head = self._head
            elif cut.opening:
                head = Block("", False, blocks[-1].first or blocks[-1])
            else:
                head = Block("", not cut.is_next_item or not lines[cut.line - 1].strip())
            source = "\n".join([*(lines[line] for line in cut.opening), *lines[cut.line : following.line]])
            blocks.append(Block(source + ("\n" if following.line < len(lines) else ""), head.has_gap, head.first))
        # A block's first two lines decide that it is one: the second can turn the first into a table's header.
        settled = max((index for index, cut in enumerate(cuts) if cut.line + 2 < len(lines)), default=0)
        self.closed += blocks[:settled]
        self.open = blocks[settled:]
        self._tail = "\n".join([*(lines[line] for line in cuts[settled].opening), *lines[cuts[settled].line :]])
        self._head = blocks[settled]


def _cuts(lines: list[str]) -> Iterator[_Cut]:
    yield _Cut(0)
    is_first, list_start = True, -1
    for token in parse_blocks("\n".join(lines)):
        if token.map is None or token.nesting < 0:
            continue
        start = token.map[0]
        if token.level == 0:
            if not is_first:
                yield _Cut(start)
            is_first, list_start = False, start
            yield from _inner_cuts(token, lines)
        elif token.level == 1 and token.type == "list_item_open" and start > list_start:
            yield _Cut(start, is_next_item=True)


def _inner_cuts(token: Token, lines: list[str]) -> Iterator[_Cut]:
    assert token.map
    start, end = token.map
    if token.type == "table_open":
        for line in range(start + 2 + _TABLE_ROWS, end, _TABLE_ROWS):
            yield _Cut(line, opening=(start, start + 1))
    elif token.type == "fence":
        piece = start + 1
        for line in range(piece, piece + token.content.count("\n")):
            # Each piece is highlighted alone, so cut where a definition is likely to start.
            is_boundary = not lines[line - 1].strip() and lines[line][:1].strip()
            if line - piece >= (_FEWEST_CODE_LINES if is_boundary else _MOST_CODE_LINES):
                piece = line
                yield _Cut(line, opening=(start,))
