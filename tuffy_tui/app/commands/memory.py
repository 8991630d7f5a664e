"""The commands for memory."""

from tuffy_tui.app.commands.command import Command
from tuffy_tui.app.commands.context import CommandContext
from tuffy_tui.app.commands.views import Browser


async def remember(context: CommandContext, text: str) -> None:
    from tuffy_tui.app import memories

    await memories.remember(context, text)


async def forget(context: CommandContext, words: str) -> None:
    from tuffy_tui.app import memories

    if not await memories.forget_by_words(context, words):
        context.front_end.present(Browser("memories", words))


async def memory(context: CommandContext, argument: str) -> None:
    from tuffy_tui.app import memories

    match argument.lower():
        case "on" | "off" as wanted:
            await memories.switch(context, is_on=wanted == "on")
        case "remote":
            await memories.ask_about_host(context)
        case "purge":
            await memories.purge(context)
        case _:
            context.front_end.present(Browser("memories", argument))


COMMANDS = (
    Command(
        "memory",
        "See, search and edit what Tuffy remembers",
        memory,
        argument="WORDS|on|off|remote|purge",
        choices=lambda _: ("on", "off", "remote", "purge"),
    ),
    Command("remember", "Save a fact for later chats; --here for this folder only", remember, argument="FACT"),
    Command("forget", "Delete a memory permanently", forget, argument="WORDS"),
)
