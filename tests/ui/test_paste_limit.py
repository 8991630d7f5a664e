from tests.support.user import running
from tuffy_tui.core.bounds import LARGEST_PASTE
from tuffy_tui.ui.composer.paste_detection import UnbracketedPaste


async def test_a_paste_past_the_limit_is_refused_whole_with_or_without_brackets(server):
    async with running() as user:
        await user.paste("Mine")
        await user.paste("x" * (LARGEST_PASTE + 1))
        await user.sees("Nothing was pasted")
        for place, size in enumerate((3000, LARGEST_PASTE, 3000)):
            (packet := UnbracketedPaste([], "", is_continuation=place > 0)).text = "y" * size
            user.app.post_message(packet)
        await user.paste(", still")
        await user.until(lambda: user.draft == "Mine, still")
        assert user.attached == []
