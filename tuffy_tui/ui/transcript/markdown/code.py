"""Code blocks. Rows are counted at once, and highlighted only when one of them is seen."""

from collections.abc import Sequence
from functools import cache, lru_cache, partial
from typing import TYPE_CHECKING

from rich.cells import cell_len, chop_cells, set_cell_size
from rich.style import Style

from tuffy_tui.text.formatting import printable
from tuffy_tui.ui.transcript.lines import PLAIN, Copy, Line, Span, slices
from tuffy_tui.ui.transcript.palette import Palette

if TYPE_CHECKING:
    from pygments.lexer import Lexer

_MOST_HIGHLIGHTED_CHARACTERS = 30_000
# Pygments' token types, by the start of their names. The first match wins.
_COLOURS = {
    "Comment.Preproc": "keyword",
    "Comment": "muted",
    "Keyword.Constant": "number",
    "Keyword": "keyword",
    "Operator.Word": "keyword",
    "Literal.String": "string",
    "Literal.Number": "number",
    "Name.Function": "name",
    "Name.Class": "name",
    "Name.Builtin": "name",
    "Name.Decorator": "name",
    "Name.Tag": "name",
    "Name.Attribute": "number",
    "Generic.Inserted": "string",
    "Generic.Deleted": "error",
    "Generic.Subheading": "name",
}


def _has_fill(palette: Palette) -> bool:
    """Whether a block has a tint. With the terminal's own colours it has none, and a border marks it instead."""
    return not (palette.panel.bgcolor and palette.panel.bgcolor.is_default)


def code_header(language: str, copy: Copy | None, width: int, palette: Palette) -> Line:
    muted = palette.panel + palette.muted
    label = f" {printable(language)}"
    if not _has_fill(palette):
        label = f"╭─{label} ".replace("  ", "").ljust(width, "─")
    button = Span(" copy " if copy else "", muted, copy)
    return Line((Span(set_cell_size(label, max(0, width - len(button.text))), muted), button), margin=None)


def code_lines(code: str, language: str, width: int, palette: Palette) -> list[Line]:
    if not code:
        return []
    code = printable(code).expandtabs(4).removesuffix("\n")
    edge = " " if _has_fill(palette) else "│"
    room = max(width - 2, 2)
    bounds, joints, start = [], [], 0
    for text in code.split("\n"):
        for row, piece in enumerate(_pieces(text, room)):
            bounds.append((start, start + len(piece)))
            joints.append("" if row else "\n")
            start += len(piece)
        start += 1

    @cache
    def highlighted() -> list[list[Span]]:
        return slices(_highlight(code, language, palette), bounds)

    def spans(row: int) -> Sequence[Span]:
        body = highlighted()[row]
        padding = " " * (room + 1 - sum(cell_len(span.text) for span in body))
        lead = Span(edge if joints[row] else "↪", palette.panel + palette.muted)
        return (lead, *body, Span(padding, palette.panel))

    return [
        Line(partial(spans, row), joint, margin=1, length=end - start)
        for row, (joint, (start, end)) in enumerate(zip(joints, bounds, strict=True))
    ]


def _pieces(text: str, room: int) -> list[str]:
    """Break a long line, after a space if one is near. No character is left out."""
    if cell_len(text) <= room:
        return [text]
    pieces, start = [], 0
    while start < len(text):
        piece = chop_cells(text[start : start + 2 * room], room)[0] or text[start]
        if start + len(piece) < len(text) and (space := piece.rfind(" ", room * 2 // 3)) >= 0:
            piece = piece[: space + 1]
        pieces.append(piece)
        start += len(piece)
    return pieces


def _highlight(code: str, language: str, palette: Palette) -> list[Span]:
    lexer = _lexer(language.lower()) if language and len(code) <= _MOST_HIGHLIGHTED_CHARACTERS else None
    if lexer:
        spans = [Span(text, _style(kind, palette)) for kind, text in lexer.get_tokens(code)]
        if "".join(span.text for span in spans).startswith(code):  # A few lexers rewrite what they are given.
            return spans
    return [Span(code, palette.panel)]


@lru_cache(maxsize=64)
def _lexer(language: str) -> "Lexer | None":
    from pygments.lexers import get_lexer_by_name
    from pygments.util import ClassNotFound

    try:
        return get_lexer_by_name(language, stripnl=False)
    except ClassNotFound:
        return None


def _style(kind: tuple[str, ...], palette: Palette) -> Style:
    colour = _colour(kind)
    style: Style = getattr(palette, colour) if colour else PLAIN
    return palette.panel + style


@cache
def _colour(kind: tuple[str, ...]) -> str | None:
    name = ".".join(kind)
    return next((colour for start, colour in _COLOURS.items() if name.startswith(start)), None)
