"""Names that no file can have, given to every command. `running` fails on any error that the app does not expect."""

import pytest

from tests.support.user import running
from tuffy_tui.ui.commands.registry import COMMANDS


@pytest.mark.parametrize("argument", ["./" + "long" * 80 + ".gguf", "~nobody-at-all/a.gguf"], ids=["long", "user"])
async def test_no_command_takes_an_impossible_path_for_a_bug(server, argument):
    def is_idle():
        if user.app.screen is not user.view and user.app.screen.is_mounted:
            user.app.screen.dismiss()
        at_work = any(worker.group in ("command", "download") for worker in user.app.workers)
        chat = user.chat
        return not (at_work or chat.running or chat.next_model or user.view.attacher.queue.pending)

    async with running(size=(60, 12)) as user:
        await user.ask("Hello")
        for name in (name for name, command in COMMANDS.items() if command.argument):
            user.view.action_command(f"/{name} {argument}")
            await user.until(is_idle)
        await user.press("escape")  # It closes the find bar.
        await user.ask("Still there?")
        assert "Still there?" in str(server.requests)
