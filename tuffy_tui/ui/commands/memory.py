"""The commands for memory."""

from typing import TYPE_CHECKING

from tuffy_tui.ui.commands.command import Command

if TYPE_CHECKING:
    from tuffy_tui.ui.screen import ChatScreen


async def remember(screen: "ChatScreen", text: str) -> None:
    from tuffy_tui.ui.memory import actions

    await actions.remember(screen, text)


async def forget(screen: "ChatScreen", words: str) -> None:
    from tuffy_tui.ui.memory import actions

    if not await actions.forget_by_words(screen, words):
        _browse(screen, words)


async def memory(screen: "ChatScreen", argument: str) -> None:
    from tuffy_tui.ui.memory import actions

    match argument.lower():
        case "on" | "off" as wanted:
            await actions.switch(screen, is_on=wanted == "on")
        case "remote":
            await actions.ask_about_host(screen)
        case "purge":
            await actions.purge(screen)
        case _:
            _browse(screen, argument)


def _browse(screen: "ChatScreen", query: str) -> None:
    from tuffy_tui.ui.memory.browser import MemoryDialog

    screen.open_dialog(MemoryDialog(screen, query))


COMMANDS = (
    Command(
        "memory",
        "See, search and edit what Tuffy remembers",
        memory,
        argument="WORDS|on|off|remote|purge",
        choices=lambda _: ("on", "off", "remote", "purge"),
    ),
    Command("remember", "Keep a fact for later chats; --here for this folder only", remember, argument="FACT"),
    Command("forget", "Delete a memory for good", forget, argument="WORDS"),
)
