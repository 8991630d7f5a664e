"""`tuffy sessions …`."""

from tuffy_tui.cli.subcommand import Subcommands


def declare(commands: Subcommands) -> None:
    sessions = commands.group("sessions", "list, export")
    sessions.add("list", "list the saved chats, latest first", "sessions.commands:list_sessions", prints_json=True)
    add = sessions.add("export", "print a chat as Markdown", "sessions.commands:export")
    add("id", metavar="ID", help="its id, or the start of it")
