import json

import pytest

from tuffy_tui.core.messages import Message, Request
from tuffy_tui.core.repetition import LoopDetector

ROUND = "The function does not handle the empty list as it should.\n```python\ndef f(items):\n    return 0\n```\n"


def is_stopped(reply, asked="Go on."):
    detector = LoopDetector(Request((Message("user", asked),), ""))
    return any(detector.is_looping_after(reply[at : at + 5]) for at in range(0, len(reply), 5))


@pytest.mark.parametrize(
    "reply",
    [
        "I am sorry. " * 200,
        "".join(f"{number}. Check that the file is really there.\n" for number in range(80)),
        "".join(f"{ROUND}Try {number}:\n" for number in range(30)),
        "很抱歉。" * 600,
    ],
    ids=["words", "list", "rounds", "chinese"],
)
def test_a_loop_is_noticed(reply):
    assert is_stopped(reply)


@pytest.mark.parametrize(
    "reply",
    [
        "".join(f"| {number} | yes | no |\n" for number in range(400)),
        json.dumps([{"id": number, "name": "item", "done": False} for number in range(200)], indent=2),
        json.dumps([{"name": "", "email": None}] * 60, indent=2),
        "".join(
            f"def f{n}(a):\n" + "    if a is not None and a not in seen and ok:\n        return a\n" * 3
            for n in range(30)
        ),
        "[0, 0, 0, 0, 0, 0, 0, 0],\n" * 100,
        "".join(
            f"def test_{n}():\n    # Make sure that the answer is what we expect.\n    assert f({n})\n"
            for n in range(60)
        ),
    ],
    ids=["table", "json", "blanks", "code", "zeros", "tests"],
)
def test_regular_output_is_no_loop(reply):
    assert not is_stopped(reply)


def test_repeats_that_were_asked_for_or_copied_are_no_loop():
    lines = "I will not talk in class.\n" * 100
    assert not is_stopped(lines, "Write that line 100 times.")
    assert not is_stopped(lines, f"Put this in a file:\n{lines}")
