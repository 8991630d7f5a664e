"""The commands for vision."""

from tuffy_tui.ui.commands.command import Command

COMMANDS: tuple[Command, ...] = ()
