"""`tuffy memory …`."""

from tuffy_tui.cli.subcommand import Subcommands


def declare(commands: Subcommands) -> None:
    commands.group("memory", "list, search, edit, forget, purge")
