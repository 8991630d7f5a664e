"""Code blocks. Rows are counted at once, and highlighted only when one of them is seen."""

from collections.abc import Sequence
from functools import cache, partial

from rich.cells import cell_len, set_cell_size

from tuffy_tui.text.formatting import printable
from tuffy_tui.ui.transcript.highlighting import highlight, lexer_for_language
from tuffy_tui.ui.transcript.lines import Copy, Line, Span, code_pieces, slices
from tuffy_tui.ui.transcript.palette import Palette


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
        for row, piece in enumerate(code_pieces(text, room)):
            bounds.append((start, start + len(piece)))
            joints.append("" if row else "\n")
            start += len(piece)
        start += 1

    @cache
    def highlighted() -> list[list[Span]]:
        return slices(highlight(code, lexer_for_language(language.lower()), palette, palette.panel), bounds)

    def spans(row: int) -> Sequence[Span]:
        body = highlighted()[row]
        padding = " " * (room + 1 - sum(cell_len(span.text) for span in body))
        lead = Span(edge if joints[row] else "↪", palette.panel + palette.muted)
        return (lead, *body, Span(padding, palette.panel))

    return [
        Line(partial(spans, row), joint, margin=1, length=end - start)
        for row, (joint, (start, end)) in enumerate(zip(joints, bounds, strict=True))
    ]
