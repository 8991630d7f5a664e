from tests.support.user import running


async def test_undo_and_redo_can_take_away_the_lines_that_needed_a_scrollbar(server):
    async with running(size=(60, 12)) as user:
        await user.paste(lines := "a\n" * 8)
        await user.until(lambda: user.view.composer.show_vertical_scrollbar)
        await user.press("ctrl+z")
        assert user.draft == ""
        await user.press("ctrl+y", "ctrl+c", "ctrl+z")
        assert user.draft == lines
        await user.until(lambda: user.view.composer.show_vertical_scrollbar)
        await user.press("ctrl+y")
        assert user.draft == ""
