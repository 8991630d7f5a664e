"""The Markdown dialect. It is imported with the first reply, not at launch."""

from markdown_it import MarkdownIt
from markdown_it.token import Token

from tuffy_tui.ui.transcript.markdown.verbatim import MOST_NESTING, keep_verbatim


def _dialect() -> MarkdownIt:
    # HTML and link definitions stay as written: they would hide text, and tie one block to another.
    dialect = MarkdownIt("commonmark", {"html": False, "maxNesting": MOST_NESTING}).enable(["table", "strikethrough"])
    keep_verbatim(dialect)
    return dialect.disable("reference")


_BLOCKS = _dialect().disable(["inline", "text_join"])
_INLINE = _dialect()


def parse_blocks(source: str) -> list[Token]:
    """The block structure alone. Each `inline` token's text is parsed when it is drawn."""
    return _BLOCKS.parse(source)


def parse_inline(source: str) -> list[Token]:
    return _INLINE.parseInline(source)[0].children or []
