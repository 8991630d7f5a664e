"""Keys as terminals spell them, in a real pty."""

from tests.support.terminal import TUFFY, Terminal

SHIFT_ENTER, CTRL_J = "\x1b[13;2u", "\n"


def committed(text):
    """How the kitty protocol reports text from an input method: with no key."""
    return f"\x1b[0;;{':'.join(str(ord(each)) for each in text)}u"


def test_an_input_methods_text_arrives_whole_and_both_keys_for_a_new_line_work(server):
    with Terminal(TUFFY) as terminal:
        terminal.wait_for("compacts at")
        terminal.wait_for("Ctrl+J adds a line")
        for key, text in (("", "你好世界"), (SHIFT_ENTER, "안녕"), (CTRL_J, "é")):
            terminal.type(key + committed(text))
            terminal.wait_for(text[-1])
        assert server.requests == []
        terminal.type("\x1b[F\r")  # The End key, so that Enter is no part of a burst.
        terminal.wait_for("Fine.")
    assert server.sent()[-1] == "你好世界\n안녕\né"
