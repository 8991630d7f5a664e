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
