"""Parser rules for text that Markdown would lose a part of: formulas, operators, extra cells and deep nesting."""

import re

from markdown_it import MarkdownIt
from markdown_it.rules_block import StateBlock, lheading, table
from markdown_it.rules_block.table import escapedSplit
from markdown_it.rules_inline import StateInline
from markdown_it.token import Token

from tuffy_tui.ui.transcript.markdown.latex import drawn

MOST_NESTING = 100
_SHORTEST_UNDERLINE = 3
_OPENER = re.compile(r"(?:^|[:=] ?)(\$\$|\\\[|\\begin\{[\w*]+\})")
_CLOSERS = {"$$": "$$", "\\[": "\\]"}
_INLINE = re.compile(
    r"\$\$.{1,2000}?\$\$|\\\(.{1,2000}?\\\)|\\\[.{1,2000}?\\\]"
    # Prices are no formula: "$5 or **$6**".
    r"|\$(?![\s*]|[\d.,]+[kKMB]?\**[ ,.;:/)-]+[A-Za-z*$]{2})[^$\n`]{1,500}(?<![\s(])(?<!\*\*)\$(?!\d)"
    r"|(?<=[A-Za-z\d\]])\[(?=[^\]\n]{0,80}\]\((?!https?:))"  # As in handlers[i](x), which is no link.
    r"|(?<!\w)__[a-z][a-z_]*__(?!\w)"
    r"|\\[\\,;:{}%&\"'/=@^?]",  # Nobody needs to escape these, so the backslash is meant.
    re.DOTALL,
)
_VARIABLE = re.compile(r"\$[A-Za-z_{(]")
# In Chinese and Japanese, emphasis has letters on both sides too.
_OPERATOR = re.compile(r"(?<=[\wΑ-ω)\]!%/])\*{1,2}(?=-?[\wΑ-ω(\[/]|\.\w)", re.ASCII)


def keep_verbatim(dialect: MarkdownIt) -> None:
    dialect.block.ruler.before("table", "too_deep", _too_deep)
    dialect.block.ruler.at("table", _table, {"alt": ["paragraph", "reference"]})
    dialect.block.ruler.before("lheading", "formula", _formula, {"alt": ["paragraph", "blockquote"]})
    dialect.block.ruler.at("lheading", _underlined_heading)
    dialect.inline.ruler.before("escape", "verbatim", _inline)


def _too_deep(state: StateBlock, start: int, _end: int, is_silent: bool) -> bool:
    """Keep deeply nested lines as written. At its limit, the parser would drop the rest of the text."""
    return state.level >= MOST_NESTING - 4 and (is_silent or _push(state, start, start + 1))


def _table(state: StateBlock, start: int, end: int, is_silent: bool) -> bool:
    """Parse a table, and join any cells beyond the header's, as a bare | makes them, to the row's last."""
    first = len(state.tokens)
    if not table(state, start, end, is_silent):
        return False
    rows: dict[int, list[Token]] = {}
    for token in state.tokens[first:]:
        if token.type == "inline" and token.map:
            rows.setdefault(token.map[0], []).append(token)
    for number, cells in rows.items():
        written = escapedSplit(_line(state, number).removeprefix("|"))
        written = written if written[-1] else written[:-1]
        if len(written) > len(cells):
            cells[-1].content = "|".join(written[len(cells) - 1 :]).strip()
    return True


def _underlined_heading(state: StateBlock, start: int, end: int, is_silent: bool) -> bool:
    """Parse a heading, unless its underline is so short that it is an operator on a line of its own."""
    first = len(state.tokens)
    if not lheading(state, start, end, is_silent):
        return False
    if len(_line(state, state.line - 1)) >= _SHORTEST_UNDERLINE:
        return True
    del state.tokens[first:]
    state.line = start
    return False


def _formula(state: StateBlock, start: int, end: int, is_silent: bool) -> bool:
    """Parse a formula of several lines. It ends with its closer, or before a blank line or a fence."""
    if not (opener := _OPENER.search(first := _line(state, start))) or state.is_code_block(start):
        return False
    closer, last = _CLOSERS.get(opener[1]) or opener[1].replace("begin", "end", 1), start + 1
    if closer in first[opener.end() :] or closer in first[: opener.start()]:
        return False
    while not is_silent and last < end and state.sCount[last] >= state.blkIndent:
        if not (line := _line(state, last)) or line.startswith(("```", "~~~")):
            break
        last += 1
        if closer in line:
            break
    return is_silent or _push(state, start, last)


def _line(state: StateBlock, number: int) -> str:
    return state.src[state.bMarks[number] + state.tShift[number] : state.eMarks[number]].rstrip()


def _push(state: StateBlock, start: int, end: int) -> bool:
    token = state.push("verbatim", "", 0)
    token.content, token.map = "\n".join(_line(state, number) for number in range(start, end)), [start, end]
    state.line = end
    return True


def _inline(state: StateInline, is_silent: bool) -> bool:
    found = _INLINE.match(state.src, state.pos, state.posMax)
    if not found and (found := _OPERATOR.match(state.src, state.pos, state.posMax)):
        length = len(found[0])
        stars = [each for each in state.delimiters if each.marker == ord("*") and (each.open or each.close)]
        is_open = sum(each.length == length for each in stars) // length % 2
        is_between_digits = (state.src[state.pos - 1] + state.src[found.end()]).isdigit()
        found = None if is_open and not is_between_digits else found  # Then it closes emphasis, as in **B**old.
    if not found:
        return False
    if not is_silent:
        is_a_variable_next = _VARIABLE.match(state.src, found.end() - 1)  # As in $A=$B.
        state.pending += found[0] if is_a_variable_next else drawn(found[0])
    state.pos = found.end()
    return True
