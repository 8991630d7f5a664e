import random

import pytest

from tuffy_tui.core.attachments import Attachment, gist, joined, split

FILE, OUTPUT = Attachment("file", "my notes.txt", "one\ntwo"), Attachment("output", 'echo "hi"', "hi")
STORED = '<file name="my notes.txt">\none\ntwo\n</file>\n\n<output command="echo \\"hi\\"">\nhi\n</output>\n\nWhy?'


def test_the_stored_format_stays_as_it_is():
    assert joined([FILE, OUTPUT], "Why?") == STORED
    assert split(STORED) == ([FILE, OUTPUT], "Why?")
    assert joined([Attachment("paste", "", "</paste>")], "") == "<paste-2>\n</paste>\n</paste-2>"


def test_any_texts_come_back_exactly_and_typing_only_appends():
    bits = ["<file>\n", '<file name="a">\n', "\n</file>", "</file-2>", "<paste>\n", "\n</paste>", "\n", "\n\n"]
    bits += ["\\", '"', "x", " ", "\r", "\0", "北", "\u2028", "<output-2>\n", "\n</output>"]
    chance = random.Random(6)

    def text():
        return "".join(chance.choices(bits, k=chance.randrange(6)))

    for _ in range(5000):
        kinds = chance.choices(["file", "paste", "output"], k=chance.randrange(3))
        attachments, typed = [Attachment(kind, text(), text()) for kind in kinds], text()
        message = joined(attachments, typed)
        assert split(message) == (attachments, typed)
        assert split(message.rstrip())[0] == attachments
        assert message.startswith(joined(attachments, ""))


@pytest.mark.parametrize("message", ["", "Plain", "<file>\nnever closed", '<file name="\\q">\nx\n</file>', "\\n"])
def test_other_text_is_just_text(message):
    assert split(message) == ([], message)


def test_the_gist_is_what_was_typed_or_else_what_was_attached():
    assert (gist(STORED), gist(joined([FILE], ""))) == ("Why?", "my notes.txt")
