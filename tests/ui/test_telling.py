"""What the screen says while it waits, and how it shows what a tool brings."""

import re
from pathlib import Path

from tests.support.agents import calling, read, shell
from tests.support.server import Say
from tests.support.user import running

ODD = "[bold]x[/nope] [ \x1b[2J"


async def test_the_wait_for_a_silent_server_is_counted_on_the_screen(server):
    server.will(silent := Say([], hold=True))
    async with running() as user:
        await user.send("Hi")
        await user.until(lambda: re.search(r"Waiting.* · [1-9][\d.]*s", user.screen))
        silent.release.set()


async def test_brackets_and_escapes_in_a_file_and_a_command_stay_text(model):
    Path("[red]a[").write_text(f"File {ODD}")
    model.will(calling(read("[red]a[")), calling(shell(f"touch made; echo 'Command {ODD}'")))
    async with running(size=(120, 60)) as user:
        await user.send("Go")
        await user.sees("Yes, once", "[red]a[", "Command [bold]x[/nope] [ ␛[2J")
        assert "\x1b" not in user.screen
        await user.press("escape")
        await user.rests()
        await user.press("ctrl+o")
        await user.sees("File [bold]x[/nope] [", "Command [bold]x[/nope] [")
        assert "\x1b" not in user.screen


async def test_with_no_key_and_no_settings_the_app_starts_and_says_where_they_go():
    async with running(size=(200, 50)) as user:
        await user.press("escape")
        await user.send("/settings")
        await user.sees("These are for every chat")
        assert "config.toml" in user.app.screen.query_one("#note").content.plain
