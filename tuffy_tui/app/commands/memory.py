"""The commands for memory."""

from tuffy_tui.app.commands.command import Command, lazy
from tuffy_tui.app.commands.context import CommandContext

COMMANDS: tuple[Command[CommandContext], ...] = (
    Command(
        "memory",
        "See, search and edit what Tuffy remembers",
        lazy("memories", "run"),
        argument="WORDS|on|off|remote|purge",
        choices=lambda _: ("on", "off", "remote", "purge"),
    ),
    Command(
        "remember",
        "Save a fact for later chats; --here for this folder only",
        lazy("memories", "remember"),
        argument="FACT",
    ),
    Command("forget", "Delete a memory permanently", lazy("memories", "forget_by_words"), argument="WORDS"),
)
