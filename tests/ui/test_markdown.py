import random

import pytest
from pygments.lexer import Lexer
from rich.cells import cell_len
from rich.style import Style

from tuffy_tui.ui.transcript.lines import Copy, OpenLink, Span, wrap
from tuffy_tui.ui.transcript.markdown import inline
from tuffy_tui.ui.transcript.markdown.document import Document
from tuffy_tui.ui.transcript.markdown.inline import inline_spans
from tuffy_tui.ui.transcript.markdown.parser import parse_inline
from tuffy_tui.ui.transcript.markdown.splitter import Splitter
from tuffy_tui.ui.transcript.palette import Palette

PALETTE = Palette(*(Style(color=f"color({number})") for number in range(len(Palette._fields))))
LONG_FENCE = "```python\n" + "".join(f"def f{n}():\n    return {n}\n\n" for n in range(700)) + "```"
LONG_TABLE = "| n | word |\n|--:|---|\n" + "\n".join(f"| {n} | w{n} |" for n in range(300))
LINES = [
    *(
        "",
        "",
        "",
        "Plain words that go on for a while, with **bold** and `code`.",
        "北京 " * 9,
        "\ttab",
        "    indented",
    ),
    *(
        "# Title",
        "#hash",
        "===",
        "---",
        "- item",
        "  - inner",
        "  more",
        "1. one",
        "2. two",
        "10) ten",
        "-",
        "> quote",
        ">",
    ),
    *("```", "```py", "  ```", "~~~", "| a | b |", "|---|:-:|", "a | b", "-|-", "[x]: /url", "<div>", "a\r", "x" * 50),
    *("$$", "$$ x", "\\[", "\\]", "so $$"),
    *("[link](http://127.0.0.1/a)", "x" * 10 + " \u200b", "\x1b[31m &#27;", "e\u0301 🙂\ufe0f"),
]


def draw(text, width=40):
    return Document(Span("")).lines(text, width, PALETTE)


def rows(text, width=40):
    return [line.text.rstrip() for line in draw(text, width)]


def look(lines):
    return [[span[:2] for span in line.spans] for line in lines]


def streamed(text, rng, largest, width=40):
    document, end = Document(Span("")), 0
    while end < len(text):
        end += rng.randint(1, largest)
        lines = document.lines(text[:end], width, PALETTE)
    return lines


@pytest.mark.parametrize("seed", range(8))
def test_text_streamed_at_any_chunking_draws_as_the_whole_does_and_fits(seed):
    rng = random.Random(seed)
    for _ in range(40):
        text, width = "x\n" + "\n".join(rng.choices(LINES, k=rng.randint(1, 14))), rng.choice([10, 23, 60])
        whole = draw(text, width)
        assert look(streamed(text, rng, rng.choice([1, 4, 30]), width)) == look(whole), text
        assert all(cell_len(line.text) <= width and "\x1b" not in line.text for line in whole), text


@pytest.mark.parametrize("text", [LONG_FENCE, LONG_TABLE, "\n".join(f"{n}. item" for n in range(400))])
def test_a_huge_block_keeps_its_open_end_small(text):
    splitter = Splitter()
    for start in range(0, len(text), 97):
        splitter.feed(text[start : start + 97])
        assert sum(block.source.count("\n") for block in splitter.open) < 50
    assert look(streamed(text, random.Random(0), 300)) == look(draw(text))


INLINE = [
    *["word"] * 30,
    *("**two words**", "*a **b c** d*", "(_a b_)", "~~a b~~", "`a *b`", "[a b](http://127.0.0.1 'c d')", "![a b](c)"),
    *("snake_case", "$x^2 + y$", "\\(a + b\\)", "2*3", "line  \n ", "line\\\n", "\n", "&amp;", "北京"),
]
STRAY = [
    *("*a", "a*", "**a", "a**", "(_a", "a_", "~~a", "a~~"),
    *("`", "[a", "b](c)", "$a", "b$", "\\[", "\\]", "<a", "\\*"),
]


@pytest.mark.parametrize("seed", range(4))
def test_a_long_paragraph_parsed_in_pieces_looks_as_it_does_parsed_whole(seed, monkeypatch):
    def characters(text, piece_length):
        monkeypatch.setattr(inline, "PIECE_LENGTH", piece_length)
        return [(each, *span[1:]) for span in inline_spans(text, PALETTE) for each in span.text]

    rng = random.Random(seed)
    for _ in range(100):
        text = " ".join(rng.choices(INLINE * 3 + STRAY, k=40))
        assert characters(text, rng.randint(1, 30)) == characters(text, len(text)), text


def test_a_growing_paragraph_has_only_its_end_parsed_again(monkeypatch):
    text, document, parsed = "Some **bold words** and `code`, in snake_case. " * 300, Document(Span("")), []
    document.lines(text[:-20], 80, PALETTE)
    monkeypatch.setattr(inline, "parse_inline", lambda source: parsed.append(source) or parse_inline(source))
    lines = document.lines(text, 80, PALETTE)
    assert " ".join(line.text for line in lines) == text.replace("*", "").replace("`", "").strip()
    assert 0 < len("".join(parsed)) < len(text) / 4


def test_a_long_fence_shows_every_line_once_and_highlights_only_what_is_seen(monkeypatch):
    highlighted, highlight = [], Lexer.get_tokens
    monkeypatch.setattr(Lexer, "get_tokens", lambda lexer, text: highlighted.append(text) or highlight(lexer, text))
    header, *lines = draw(LONG_FENCE)
    assert (PALETTE.panel + PALETTE.keyword) in [span.style for span in lines[-3].spans]
    assert len(highlighted) == 1
    source = "\n".join(LONG_FENCE.split("\n")[1:-1])
    assert "\n".join(line.copied() for line in lines) == header.action_at(37).text() == source


def test_the_usual_blocks_look_right():
    text = "# Title\nOne\ntwo\n\n3. first\n   - inner words that have to wrap\n\n   then\n4. next\n\n"
    text += "> said\n\n- [x] done\n\n<b>[red]x</b>"
    assert rows(text, 24) == [
        *("Title", "", "One", "two", "", "3. first", "   • inner words that", "     have to wrap", "", "   then"),
        *("4. next", "", "▎ said", "", "☑ done", "", "<b>[red]x</b>"),
    ]


def test_a_table_aligns_then_wraps_then_becomes_records_and_loses_nothing():
    table = "| Name | Size |\n|---|--:|\n| 北京 city of old | 7 |"
    assert rows(table) == ["Name             │ Size", "─────────────────┼─────", "北京 city of old │    7"]
    assert rows(table, 17)[2:] == ["北京 city  │    7", "of old     │"]
    assert rows(table, 12) == ["Name: 北京", "city of old", "Size: 7"]


def test_each_code_block_copies_its_own_source_and_no_language_is_guessed():
    lines = draw("```\ndef a():\n\tpass\n```\n\n- item\n  ```sh\n  ls\n  ```")
    copies = [span.action for line in lines for span in line.spans if isinstance(span.action, Copy)]
    assert [copy.text() for copy in copies] == ["def a():\n\tpass", "ls"]
    assert {span.style for span in lines[1].spans[2:]} == {PALETTE.panel}


def test_a_link_shows_where_it_goes():
    (line,) = draw("[docs](http://127.0.0.1/a), see http://127.0.0.1/b_(c).", 80)
    assert line.text == "docs (http://127.0.0.1/a), see http://127.0.0.1/b_(c)."
    assert [line.action_at(cell) for cell in (0, 27, 40)] == [
        OpenLink("http://127.0.0.1/a"),
        None,
        OpenLink("http://127.0.0.1/b_(c)"),
    ]


def test_wrapped_rows_join_to_the_text_again():
    rng = random.Random(0)
    for _ in range(300):
        text = "".join(rng.choices(["a", "word", " ", "  ", "\n", "北", "\u200b", "x" * 30], k=20)) + "."
        lines = wrap([Span(text[:7]), Span(text[7:])], rng.randint(2, 20))
        joined = "".join(line.joint + line.text for line in lines)[1:]
        assert [row.rstrip(" ") for row in joined.split("\n")] == [row.rstrip(" ") for row in text.split("\n")]


AS_WRITTEN = [
    *("x\n=\ny", "a\n-\nb", "handlers[i](x) + m[0][1](2)"),
    *(
        "Use $$ for the PID, and kill $$ too",
        r"sed s/\(foo\)/",
        "make $<,$@",
        "5$+3$",
        r"$\href{a}{x}$",
        r"$x^\sqrt{2}$",
    ),
    *("2*π*r", "n!*2*3", "src/*/a/*/b", "Sum: $$a\n- 3x$$", "\\begin{align}\n- 3x\n\\end{align}"),
    *("2*3*4 = 24", "x**2 + y**2", "a*(b+c)*d", "m[0]*-1*k", "call __init__ or __main__", "n\\,k", "\\\\server\\share"),
    *("$a_1 * \\odd{b} *c*$", "\\(x_1 & y_1\\)", "$$\n\\binom{n}{k}\n=\n- 3x\n+ 7\n$$", "$A=$B", "see \\[1\\]"),
]


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        (r"$x = \frac{-b \pm \sqrt{b^2 - 4ac}}{2a}$", ["x = (-b ± √(b² - 4ac))/(2a)"]),
        (r"\(\sum_{i=1}^{n} a_{max} \le 5% \text{ of } \mathbb{R}\)", ["∑ᵢ₌₁ⁿ a_(max) ≤ 5% of ℝ"]),
        (r"$6 \div \frac{2}{3} + \sqrt{2}x + e^{t}dt + 2^10$", ["6 ÷ (2/3) + √(2)x + e^(t)dt + 2¹⁰"]),
        (r"$\left.2\boxed{x+1}\right|_0^1$", ["2(x+1)|₀¹"]),
        (r"$$2\frac{1}{2}x + n\,k$$", ["2(1/2)x + n k"]),
        ("$$\ny\n=\n- 3x\n+ 7\n$$", ["y", "=", "- 3x", "+ 7"]),
        ("\\[\n* 2\n> 1\n\\]", ["* 2", "> 1"]),
        (r"$\sqrt[3]{x}$, $\overline{AB}$ and $\frac{1}$", [r"$\sqrt[3]{x}$, $\overline{AB}$ and $\frac{1}$"]),
    ],
)
def test_common_latex_is_drawn_and_the_rest_is_as_written(text, shown):
    assert [" ".join(row.split()) for row in rows(text, 80)] == shown


def test_cells_beyond_the_header_are_shown():
    assert rows("| a | b |\n|---|---|\n| norm | `x || y` or |z| |\n", 80)[-1].split() == [
        "norm",
        "│",
        "x",
        "||",
        "y",
        "or",
        "|z|",
    ]


@pytest.mark.parametrize("seed", range(4))
def test_formulas_and_operators_keep_every_character_wherever_they_stand(seed):
    rng = random.Random(seed)
    for _ in range(30):
        pieces, margin = rng.choices(AS_WRITTEN, k=3), rng.choice(["", "> ", "  "])
        text = "".join(f"{margin}{line}\n" for line in "\n".join(["**So**", *pieces]).split("\n"))
        shown = "".join(rows("- Item\n" * (margin == "  ") + text, 80)).replace("▎", "")
        assert "".join(shown.split()).endswith("So" + "".join("".join(pieces).split()))


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("**B**old, *it* and **2*3**", "Bold, it and 2*3"),
        ("*Compute 2*3 first*", "Compute 2*3 first"),
        ("这是**重点**内容", "这是重点内容"),
        ("**$5** or **$6**, $7 and *more* than US$ 8", "$5 or $6, $7 and more than US$ 8"),
        ("\\*not\\* a\\_b", "*not* a_b"),
    ],
)
def test_emphasis_and_escapes_still_work_beside_them(text, shown):
    assert rows(text, 80) == [shown]


@pytest.mark.parametrize("marker", ["- ", "> "])
def test_deep_nesting_hides_nothing(marker):
    lines = ["  " * depth + f"- w{depth}" if marker == "- " else marker * depth + f"w{depth}" for depth in range(120)]
    shown = "".join(rows("\n".join(lines) + "\n\nThe end", 400))
    assert all(word in shown for word in (*(f"w{depth}" for depth in range(120)), "The end"))


@pytest.mark.parametrize("line", ["Run echo $$", "$$"])
def test_stray_dollars_leave_the_next_code_block_alone(line):
    assert rows(f"{line}\n```\na\n\nb\n```\n**End**")[-1] == "End"
