"""A reply's Markdown as rows."""

from collections.abc import Sequence
from functools import lru_cache, partial

from markdown_it.tree import SyntaxTreeNode
from rich.style import Style

from tuffy_tui.text.formatting import printable
from tuffy_tui.ui.transcript.lines import BOLD, ITALIC, PLAIN, Copy, Line, Span, hanging, wrap
from tuffy_tui.ui.transcript.markdown.code import code_header, code_lines
from tuffy_tui.ui.transcript.markdown.inline import inline_spans
from tuffy_tui.ui.transcript.markdown.latex import drawn
from tuffy_tui.ui.transcript.markdown.parser import parse_blocks
from tuffy_tui.ui.transcript.markdown.splitter import Block, Splitter
from tuffy_tui.ui.transcript.markdown.table import Table, table_lines
from tuffy_tui.ui.transcript.palette import Palette

_CODE = ("fence", "code_block")
_NARROWEST_NESTING = 12
_TASK_BOXES = {"[ ] ": "☐ ", "[x] ": "☑ ", "[X] ": "☑ "}


def code_blocks(source: str) -> list[str]:
    return [token.content.removesuffix("\n") for token in parse_blocks(source) if token.type in _CODE]


class Document:
    """Draws a growing reply. Closed blocks are drawn once for each width and theme, and only open ones again."""

    def __init__(self, gutter: Span, *, offers_copies: bool = True) -> None:
        self.offers_copies = offers_copies
        self._gutter = gutter
        self._splitter = Splitter()
        self._text = ""
        self._look: tuple[int, Palette] | None = None
        self._closed_lines: list[Line] = []
        self._closed_blocks = 0
        self._closed_code = 0

    def lines(self, text: str, width: int, palette: Palette) -> list[Line]:
        """The rows of `text`, which is the whole reply so far and starts with what it was last time."""
        if len(text) > len(self._text):
            # A CR is dropped rather than taken for a line's end, so that a CRLF may be split anywhere.
            self._splitter.feed(text[len(self._text) :].replace("\r", ""))
            self._text = text
        if self._look != (width, palette):
            self._look, self._closed_lines, self._closed_blocks, self._closed_code = (width, palette), [], 0, 0
        painter = _Painter(self, palette, self._closed_code)
        for block in self._splitter.closed[self._closed_blocks :]:
            self._closed_lines += [line.behind(self._gutter) for line in painter.block(block, width)]
        self._closed_blocks, self._closed_code = len(self._splitter.closed), painter.code_blocks
        opened = [line.behind(self._gutter) for block in self._splitter.open for line in painter.block(block, width)]
        return self._closed_lines + opened

    def code_block(self, number: int) -> str:
        blocks = code_blocks(self._text.replace("\r", ""))
        return blocks[number] if number < len(blocks) else ""


@lru_cache(maxsize=16)  # The open blocks' paragraphs. A growing one leaves a copy for every frame, so no more.
def _paragraph(source: str, width: int, palette: Palette, style: Style) -> Sequence[Line]:
    return wrap(inline_spans(source, palette, style), width)


def _tree(source: str) -> list[SyntaxTreeNode]:
    return SyntaxTreeNode(parse_blocks(source)).children


class _Painter:
    def __init__(self, document: Document, palette: Palette, code_blocks: int) -> None:
        self.code_blocks = code_blocks
        self._document = document
        self._palette = palette

    def block(self, block: Block, width: int) -> list[Line]:
        nodes = _tree(block.source)
        if block.first is None:
            return ([Line()] if block.has_gap else []) + self._stack(nodes, width, PLAIN)
        if nodes[0].type == "fence":
            return code_lines(nodes[0].content, _language(nodes[0]), width, self._palette)
        first = Table.of(_tree(block.first.source)[0], self._palette)
        return table_lines(Table.of(nodes[0], self._palette), first, width, self._palette)

    def _stack(self, nodes: Sequence[SyntaxTreeNode], width: int, style: Style) -> list[Line]:
        """The rows of nested blocks, with a blank row between them where their source has one."""
        lines: list[Line] = []
        end = None
        for node in nodes:
            assert node.map
            if end is not None and node.map[0] > end:
                lines.append(Line())
            lines += self._node(node, width, style)
            end = _last_line(node)
        return lines

    def _node(self, node: SyntaxTreeNode, width: int, style: Style) -> Sequence[Line]:
        palette = self._palette
        match node.type:
            case "paragraph":
                return _paragraph(node.children[0].content, width, palette, style)
            case "verbatim":
                return wrap((Span(printable(drawn(node.content)).replace("\t", "    "), style),), width)
            case "heading":
                heading = palette.heading if node.tag in ("h1", "h2") else BOLD
                return _paragraph(node.children[0].content, width, palette, heading)
            case "fence" | "code_block":
                copy = Copy("the code block", partial(self._document.code_block, self.code_blocks))
                self.code_blocks += 1
                header = code_header(_language(node), copy if self._document.offers_copies else None, width, palette)
                return [header, *code_lines(node.content, _language(node), width, palette)]
            case "table":
                return table_lines(Table.of(node, palette), None, width, palette)
            case "hr":
                return [Line((Span("─" * width, palette.muted),))]
            case "blockquote" if width > _NARROWEST_NESTING:
                inner = self._stack(node.children, width - 2, style + ITALIC) or [Line()]
                return [line.behind(Span("▎ ", palette.muted)) for line in inner]
            case "list_item" if width > _NARROWEST_NESTING:
                # An item keeps the number that the model gave it, which is what the model will refer to.
                marker = f"{node.info}{node.markup} " if node.info else "• "
                first = (
                    node.children[0].children[0].token
                    if node.children and node.children[0].type == "paragraph"
                    else None
                )
                if first and not node.info and (box := _TASK_BOXES.get(first.content[:4])):
                    marker, first.content = box, first.content[4:]
                inner = self._stack(node.children, width - len(marker), style) or [Line()]
                return hanging(Span(marker, palette.muted), inner, is_decoration=False)
        return self._stack(node.children, width, style)


def _language(node: SyntaxTreeNode) -> str:
    return next(iter(node.info.split()), "")


def _last_line(node: SyntaxTreeNode) -> int:
    """Where a block's text ends. A list's own range takes in the blank lines after it."""
    while node.type in ("bullet_list", "ordered_list", "list_item") and node.children:
        node = node.children[-1]
    assert node.map
    return node.map[1]
