"""Emphasis, code and links within a line."""

import re
from functools import lru_cache

from markdown_it.token import Token
from rich.style import Style

from tuffy_tui.text.formatting import printable
from tuffy_tui.ui.transcript.lines import PLAIN, OpenLink, Span
from tuffy_tui.ui.transcript.markdown.parser import parse_inline
from tuffy_tui.ui.transcript.palette import Palette

_MARKS = {"strong": Style(bold=True), "em": Style(italic=True), "s": Style(strike=True)}
_BARE_URL = re.compile(r"(https?://(?:[^\s<>()\"]|\([^\s<>()]*\))*(?:[\w/=#-]|\([^\s<>()]*\)))")
_WORD_START = re.compile(r"(?<=\s)\S")
_UNUSED_OPENER = re.compile(r"[*~`\[<$]|(?<![^\W_])_")
PIECE_LENGTH = 1000


def inline_spans(source: str, palette: Palette, style: Style = PLAIN) -> tuple[Span, ...]:
    """Parse a long text in pieces, so that as it grows only its last piece is parsed again.

    A piece ends between words, at a place where no markup is open.
    """
    spans: list[Span] = []
    start, length = 0, PIECE_LENGTH
    while following := _WORD_START.search(source, start + length):
        if (piece := _closed_piece(source[start : following.start()], palette, style)) is None:
            length = 2 * (following.start() - start)
        else:
            spans += piece
            start, length = following.start(), PIECE_LENGTH
    return (*spans, *_spans(parse_inline(source[start:]), palette, style))


@lru_cache(maxsize=64)
def _closed_piece(source: str, palette: Palette, style: Style) -> tuple[Span, ...] | None:
    """The spans of a piece, or `None` if it has a sign that later text might turn into markup."""
    tokens = parse_inline(source)
    is_open = any(token.type in ("text", "image") and _UNUSED_OPENER.search(token.content) for token in tokens)
    may_start_a_formula = "\\" in source  # Without its closer, \( is parsed as an escaped bracket.
    return None if is_open or may_start_a_formula else _spans(tokens, palette, style)


def _spans(tokens: list[Token], palette: Palette, style: Style) -> tuple[Span, ...]:
    spans: list[Span] = []
    styles, link, link_start = [style], None, 0
    for token in tokens:
        # Entities are decoded by now, and can spell control characters.
        text = printable(token.content).replace("\t", "    ")
        kind, _, edge = token.type.rpartition("_")
        if kind in _MARKS:
            styles = [*styles, styles[-1] + _MARKS[kind]] if edge == "open" else styles[:-1]
        elif token.type == "link_open":
            link, link_start = OpenLink(str(token.attrs["href"])), len(spans)
            styles.append(styles[-1] + palette.link)
        elif token.type == "link_close" and link:
            # The address is shown, so that a click holds no surprise.
            if "".join(span.text for span in spans[link_start:]) != link.url.removeprefix("mailto:"):
                spans.append(Span(f" ({printable(link.url)})", palette.muted, link))
            link = None
            styles.pop()
        elif token.type == "image":
            url = printable(str(token.attrs["src"]))
            spans.append(Span(f"[image: {text}] ({url})", palette.muted, OpenLink(url)))
        elif token.type == "code_inline":
            spans.append(Span(text, styles[-1] + palette.literal, link))
        elif token.type in ("softbreak", "hardbreak"):
            spans.append(Span("\n"))  # In a chat a new line is meant, as in a poem or an address.
        elif link:
            spans.append(Span(text, styles[-1], link))
        else:
            for index, part in enumerate(_BARE_URL.split(text)):
                spans.append(
                    Span(part, styles[-1] + palette.link, OpenLink(part)) if index % 2 else Span(part, styles[-1])
                )
    return tuple(spans)
