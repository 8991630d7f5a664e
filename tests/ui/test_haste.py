"""Input that comes faster than the app acts on it."""

from tests.support.user import running
from tuffy_tui.ui.choice import ChoiceDialog


async def test_a_dialog_closes_only_itself_and_only_once(server):
    async with running() as user:
        answers = []
        lower, upper = (ChoiceDialog(heading, "Well?", ("Yes", "No")) for heading in ("Lower", "Upper"))
        await user.app.push_screen(lower, answers.append)
        await user.app.push_screen(upper, answers.append)
        lower.dismiss("Yes")
        assert user.app.screen is upper
        upper.dismiss("No")
        upper.dismiss("No")
        await user.until(lambda: len(answers) == 2)
        assert (answers, user.app.screen) == (["No", "Yes"], user.chat)


async def test_a_key_that_gets_to_a_dialog_before_its_contents_does_nothing(server):
    class Scrolling(ChoiceDialog):
        BINDINGS = (("f9", "scroll_text"),)

        def action_scroll_text(self):
            scrolled.append(self.query_one("VerticalScroll"))

    async with running() as user:
        scrolled, dialog = [], Scrolling("Heading", "Well?", ("Yes", "No"))
        mounting = user.app.push_screen(dialog)
        assert not await user.app.run_action("scroll_text", dialog)
        await mounting
        await user.press("f9")
        assert len(scrolled) == 1
