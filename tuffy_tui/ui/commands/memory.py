"""The commands for memory."""

from tuffy_tui.ui.commands.command import Command

COMMANDS: tuple[Command, ...] = ()
