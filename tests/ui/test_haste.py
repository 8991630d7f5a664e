"""Input that comes faster than the app acts on it."""

import asyncio

from tests.support.user import running
from tuffy_tui.ui.choice import ChoiceDialog
from tuffy_tui.ui.tools.page import Page
from tuffy_tui.ui.transcript.tool_items import TextItem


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
        assert (answers, user.app.screen) == (["No", "Yes"], user.view)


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


async def test_a_key_that_waits_for_rows_gives_up_when_the_memory_screen_closes(server, monkeypatch):
    monkeypatch.setattr("tuffy_tui.memory.search.MemorySearch.look_up", lambda *_, **__: asyncio.Event().wait())
    async with running() as user:
        await user.send("/memory")
        await user.sees("Episodes")
        await user.press("f8", "escape")
        await user.until(lambda: not any(worker.group == "command" for worker in user.app.workers))


async def test_a_page_with_no_room_can_be_turned(server):
    async with running() as user:
        await user.view.query_one("#stage").mount(page := Page("One"))
        await user.until(lambda: page.size.area)
        page.styles.height = 0
        await user.until(lambda: not page.size.area)
        page.turn_to(TextItem("Two"))
        page.styles.height = 1
        await user.until(lambda: "Two" in page.render_line(0).text)
