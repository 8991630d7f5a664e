"""Syntax highlighting, for code blocks and diffs."""

from functools import cache, lru_cache
from typing import TYPE_CHECKING

from rich.style import Style

from tuffy_tui.ui.transcript.lines import PLAIN, Span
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


def highlight(code: str, lexer: "Lexer | None", palette: Palette, fill: Style = PLAIN) -> list[Span]:
    """The code in its colours, on `fill`. Without a lexer, or if it is very long, it stays plain."""
    if lexer and len(code) <= _MOST_HIGHLIGHTED_CHARACTERS:
        spans = [Span(text, fill + _style(kind, palette)) for kind, text in lexer.get_tokens(code)]
        if "".join(span.text for span in spans).startswith(code):  # A few lexers rewrite what they are given.
            return spans
    return [Span(code, fill)]


@lru_cache(maxsize=64)
def lexer_for_language(language: str) -> "Lexer | None":
    from pygments.lexers import get_lexer_by_name
    from pygments.util import ClassNotFound

    try:
        return get_lexer_by_name(language, stripnl=False) if language else None
    except ClassNotFound:
        return None


@lru_cache(maxsize=64)
def lexer_for_file(name: str) -> "Lexer | None":
    from pygments.lexers import find_lexer_class_for_filename

    lexer = find_lexer_class_for_filename(name)
    return lexer(stripnl=False) if lexer else None


def _style(kind: tuple[str, ...], palette: Palette) -> Style:
    colour = _colour(kind)
    return getattr(palette, colour) if colour else PLAIN


@cache
def _colour(kind: tuple[str, ...]) -> str | None:
    name = ".".join(kind)
    return next((colour for start, colour in _COLOURS.items() if name.startswith(start)), None)
