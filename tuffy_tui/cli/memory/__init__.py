"""`tuffy memory …`."""

from tuffy_tui.cli.sessions import count
from tuffy_tui.cli.subcommand import Subcommands

_ID = "its id, or the start of it"


def declare(commands: Subcommands) -> None:
    memory = commands.group("memory", "list, search, add, edit, forget or purge memories")
    listing = memory.add("list", "list facts and then episodes, latest first", "memory.commands:show", prints_json=True)
    search = memory.add("search", "find memories by words or meaning", "memory.commands:show", prints_json=True)
    search("words", metavar="WORD", nargs="+", help="words, or a question")
    for add in (listing, search):
        add("--facts", action="store_true", help="leave out the episodes")
        add("--here", action="store_true", help="only what is recalled in this folder")
    listing("--limit", metavar="N", type=count, default=-1, help="at most this many")
    search("--limit", metavar="N", type=count, default=50, help="at most this many (50)")

    add = memory.add("add", "remember a fact, and print its id", "memory.commands:add")
    add("words", metavar="TEXT", nargs="+", help="the fact, as a sentence")
    add("--here", action="store_true", help="for this folder only")

    add = memory.add("edit", "reword a fact", "memory.commands:edit")
    add("id", metavar="ID", help=_ID)
    add("words", metavar="TEXT", nargs="+", help="the new wording")

    add = memory.add("forget", "delete memories for good", "memory.commands:forget")
    add("ids", metavar="ID", nargs="+", help=_ID)
    add("--yes", action="store_true", help="do not ask; without a terminal, a whole id needs no --yes")

    add = memory.add("purge", "delete every memory for good", "memory.commands:purge")
    add("--yes", action="store_true", help="do not ask")
