"""Emphasis, code and links within a line."""

import re

from rich.style import Style

from tuffy_tui.text.formatting import printable
from tuffy_tui.ui.transcript.lines import PLAIN, OpenLink, Span
from tuffy_tui.ui.transcript.markdown.parser import parse_inline
from tuffy_tui.ui.transcript.palette import Palette

_MARKS = {"strong": Style(bold=True), "em": Style(italic=True), "s": Style(strike=True)}
_BARE_URL = re.compile(r"(https?://(?:[^\s<>()\"]|\([^\s<>()]*\))*(?:[\w/=#-]|\([^\s<>()]*\)))")


def inline_spans(source: str, palette: Palette, style: Style = PLAIN) -> tuple[Span, ...]:
    spans: list[Span] = []
    styles, link, link_start = [style], None, 0
    for token in parse_inline(source):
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
