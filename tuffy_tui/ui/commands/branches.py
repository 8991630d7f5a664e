"""The commands that go back, and between the branches of a chat."""

from typing import TYPE_CHECKING

from tuffy_tui.ui.commands.command import Command

if TYPE_CHECKING:
    from tuffy_tui.ui.screen import ChatScreen


async def retry(screen: "ChatScreen", _: str) -> None:
    screen.conductor.retry()
    screen.transcript.follow()


COMMANDS = (Command("retry", "Try the last message again", retry, "f5"),)
