import random

import pytest

from tuffy_tui.voice.sentences import SentenceSplitter

CASES = [
    ("Hello there. How are you? Fine!", ["Hello there.", "How are you?", "Fine!"]),
    ("Dr. Lee paid $3.50, i.e. Too much. So did I. Yes.", ["Dr. Lee paid $3.50, i.e. Too much.", "So did I.", "Yes."]),
    (
        "See Fig. 3 by J. R. Smith, etc. and more. No. It is -5°C.",
        ["See Fig. 3 by J. R. Smith, etc. and more.", "No.", "It is -5°C."],
    ),
    ('He said "Stop." Then he left... and ran.', ['He said "Stop."', "Then he left... and ran."]),
    ("你好。今天很好！「是吗？」对", ["你好。", "今天很好！", "「是吗？」", "对"]),
    (
        "# A **bold** title\n\n1. First one. Next.\n- [x] _Done_\n> Quoted\n\n---",
        ["A bold title", "First one.", "Next.", "Done", "Quoted"],
    ),
    ("Run this:\n```python\nprint('No. Never.')\n\n~~~\n```\nDone.", ["Run this:", "Done."]),
    ("- Step:\n  ````\n  ```\n  code. More\n  ````\n\n    More of it.", ["Step:", "More of it."]),
    ("Like so: ```sh\nrm x\n```\nGone.", ["Like so:", "Gone."]),
    ("Code:\n\n    x = 1. Y\n    z = 2\n\nEnd", ["Code:", "End"]),
    ("Left open:\n```\nx = 1", ["Left open:"]),
    ("Prices:\n| a. B | c |\n|---|---|\n| 1 | 2 |\n\na | b\n-|-\n1|2\nEnd.", ["Prices:", "End."]),
    ("Use `read_file` and not `f(x). G[0]` here. Ok", ["Use read file and not here.", "Ok"]),
    ("See [the. Docs](https://a.example/x_(y)) or https://b.example/z?q=1. Bye", ["See the. Docs or.", "Bye"]),
    ("![a cat](cat.png) A cat[1] 😀 &amp; a <b>dog</b>.\n[1]: https://c.example", ["A cat & a dog."]),
    ("<think>Hm. Secret.\n\nMore.</think>It is `<think>` time.", ["It is time."]),
    ("So $$\nx^2. Y\n$$ and \\(a_1\\) or $b^2$ cost $5 and $6.", ["So and or cost $5 and $6."]),
    ("It costs $$ a lot\n\nBut go.", ["It costs But go."]),
    ("!-!SET [[volm 0]] \x01 2 * 3\x1b", ["SET volm 0 2 × 3"]),
    ("***\n…\n", []),
]


def said(*pieces):
    sentences = SentenceSplitter()
    return [each for piece in pieces for each in sentences.add(piece)] + sentences.finish()


@pytest.mark.parametrize(("reply", "expected"), CASES)
def test_only_prose_is_said_however_the_reply_is_cut_up(reply, expected):
    cuts = sorted(random.Random(0).sample(range(len(reply)), len(reply) // 4))
    pieces = [reply[start:end] for start, end in zip([0, *cuts], [*cuts, None], strict=True)]
    assert said(reply) == said(*reply) == said(*pieces) == expected


def test_a_sentence_is_ready_as_soon_as_the_next_begins():
    sentences = SentenceSplitter()
    assert sentences.add("It is 3.") == sentences.add("5 km.") == []
    assert sentences.add(" Y") == ["It is 3.5 km."]


@pytest.mark.parametrize("opening", ["", "[", "`"])
def test_text_with_no_stops_is_said_in_parts_and_none_is_lost(opening):
    parts = said(opening + "word " * 1000)
    assert len(parts) > 5
    assert " ".join(parts).split() == ["word"] * 1000
