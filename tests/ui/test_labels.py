"""Outside text and numbers, as the screen shows them."""

import pytest

from tests.support.user import running
from tuffy_tui.app.commands.views import Menu
from tuffy_tui.text.formatting import short_count


@pytest.mark.parametrize("heading", ["Compare tiny[bold] with", "Compare tiny[/q4] with"])
async def test_brackets_in_a_dialog_s_heading_are_not_markup(server, heading):
    async with running() as user:
        user.view.present(Menu(heading, "compare", list))
        await user.sees(heading, seconds=10)


def test_a_count_that_rounds_to_a_million_is_not_given_in_thousands():
    assert [short_count(count) for count in (999_499, 999_500, 1_250_000)] == ["999k", "1M", "1.2M"]
