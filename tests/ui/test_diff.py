import random

import pytest
from rich.cells import cell_len
from rich.style import Style

from tuffy_tui.tools.files.diffs import unified
from tuffy_tui.ui.transcript.diff import diff_lines
from tuffy_tui.ui.transcript.palette import Palette

PALETTE = Palette(*(Style(color=f"color({number})") for number in range(len(Palette._fields))))._replace(
    added=Style(bgcolor="green"), removed=Style(bgcolor="red")
)


def style_of(word, lines):
    return next(span.style for line in lines for span in line.spans if span.text.strip() == word)


@pytest.mark.parametrize(("before", "after", "tint"), [(None, b"return 1\n", "green"), (b"return 1\n", None, "red")])
def test_code_is_highlighted_by_its_files_name_and_keeps_its_tint(before, after, tint):
    lines = diff_lines(unified("my code/calc.py", before, after), 40, PALETTE)
    assert style_of("return", lines) == PALETTE.keyword + Style(bgcolor=tint)
    lines = diff_lines(unified("notes", before, after), 40, PALETTE)
    assert style_of("return 1", lines) == Style(bgcolor=tint)


def test_a_hunk_that_starts_inside_a_string_still_shows_its_code_as_code():
    start = b'"""One\ntwo\nthree\nfour\n"""\n'
    lines = diff_lines(unified("calc.py", start + b"return 1\n", start + b"return 2\n"), 40, PALETTE)
    assert style_of("return", lines).color == PALETTE.keyword.color
    assert style_of("1", lines) != style_of("2", lines)


def test_a_long_line_breaks_between_words_and_has_one_sign():
    lines = diff_lines(unified("notes", None, b"a line with several plain words\n"), 26, PALETTE)
    assert [line.text.rstrip() for line in lines] == ["1 + a line with several", "  ↪ plain words"]


def test_rows_fit_and_copy_as_the_lines_that_they_show():
    rng = random.Random(0)
    words = ["def", " ", " ", "(", '"', "#", "北京", "e\u0301", "x" * 30, "12", "--", "++"]
    for _ in range(100):
        old, new = ("".join(rng.choices(words, k=rng.randrange(30))) for _ in range(2))
        width = rng.randrange(10, 60)
        lines = diff_lines(unified("a.py", f"{old}\n".encode(), f"{new}.\n".encode()), width, PALETTE)
        assert {cell_len(line.text) for line in lines} == {width}
        assert "".join(line.joint + line.copied() for line in lines) == f"\n{old}\n{new}."
