"""`tuffy sessions …`."""

from argparse import ArgumentTypeError

from tuffy_tui.cli.subcommand import Subcommands

_ID = "its id, or the start of it"


def count(text: str) -> int:
    if not (text.isdecimal() and len(text) < 10 and int(text)):
        raise ArgumentTypeError("must be a whole number above 0")
    return int(text)


def declare(commands: Subcommands) -> None:
    sessions = commands.group("sessions", "list, search, export, import or delete saved chats")
    add = sessions.add(
        "list", "list the saved chats, latest first", "sessions.commands:list_sessions", prints_json=True
    )
    add("--here", action="store_true", help="only this folder's")
    add("--archived", action="store_true", help="the archived ones, which are otherwise left out")
    add("--limit", metavar="N", type=count, default=-1, help="at most this many")

    add = sessions.add("search", "find chats by their words", "sessions.commands:search", prints_json=True)
    add("words", metavar="WORD", nargs="+", help='all must be in one message or the title; "…" is a phrase')
    add("--here", action="store_true", help="only this folder's")
    add("--limit", metavar="N", type=count, default=50, help="at most this many (50)")

    add = sessions.add("export", "print a chat as Markdown, or all of it as JSON", "sessions.files:export")
    add("id", metavar="ID", nargs="?", help=_ID)
    add("--all", action="store_true", help="every chat; in JSON, a backup")
    add("--json", action="store_true", help="JSON, which imports again without loss")

    text = "add chats from Tuffy's JSON, a ChatGPT or Claude export, or OpenAI-style messages"
    add = sessions.add("import", text, "sessions.files:import_files", prints_json=True)
    add("paths", metavar="PATH", nargs="+", help="a .json, .jsonl or .zip file, or a folder")
    add("--own", action="store_true", help="it is your own export: keep its folders, settings, consents and undo data")

    add = sessions.add("delete", "delete chats for good", "sessions.commands:delete")
    add("ids", metavar="ID", nargs="+", help=_ID)
    add("--yes", action="store_true", help="do not ask; without a terminal, a whole id needs no --yes")
