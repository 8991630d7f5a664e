"""What the user is told when work that a dialog started fails."""

from pathlib import Path

import pytest
from textual.css.query import NoMatches

from tests.support.user import running
from tuffy_tui.app.commands.views import Choice, Menu


async def test_a_menu_says_why_a_choice_is_refused(server):
    Path("papers").mkdir()
    Path("papers/kiln.md").write_text("The kiln is fired on Mondays.")
    async with running() as user:
        await user.send("/docs add papers")
        await user.sees("can be searched")
        await user.send("/compare alpha beta")
        await user.ask("Which?")
        await user.send("/docs")
        await user.sees("Documents in this chat")
        await user.press("enter")
        await user.sees("Keep one of the two answers first")


@pytest.mark.parametrize("bug", [ZeroDivisionError, NoMatches])
async def test_a_bug_behind_a_menu_is_logged_and_shown(server, bug):
    async def fail(_):
        raise bug

    async with running() as user:
        user.view.present(Menu("Things", "choose", lambda: [Choice("○", "One", "", "1")], "", fail))
        await user.sees("One")
        await user.press("enter", "escape")
        await user.sees(bug.__name__)
        log = user.chat.config.paths.logs / "errors.log"
        assert "in fail" in log.read_text()
        log.unlink()
