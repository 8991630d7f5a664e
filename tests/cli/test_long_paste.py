from tests.support.spoiling import allocating_under
from tests.support.terminal import TUFFY, Terminal
from tuffy_tui.core.bounds import LARGEST_PASTE
from tuffy_tui.ui.textual_patches import PasteFilter

START, END = "\x1b[200~", "\x1b[201~"


def test_a_paste_past_the_limit_is_not_kept_and_the_next_one_is():
    reader, largest = PasteFilter(), START + "x" * LARGEST_PASTE + END
    with allocating_under(2 * LARGEST_PASTE):
        passed = reader.filter(START) + "".join(reader.filter(f"{n:4096}") for n in range(5000)) + reader.filter(END)
    assert (passed, reader.filter(largest) == largest, reader.refusals) == (START + END, True, 1)


def test_a_paste_past_the_limit_is_refused_in_words_and_the_draft_stays(server):
    with Terminal(TUFFY) as terminal:
        terminal.wait_for("compacts at")
        terminal.type(f"Mine{START}{'x' * (LARGEST_PASTE + 1)}{END}, still")
        terminal.wait_for("Nothing was pasted")
        terminal.wait_for("Mine, still")
