"""The commands for voice."""

from tuffy_tui.ui.commands.command import Command

COMMANDS: tuple[Command, ...] = ()
