"""`tuffy docs …`."""

from tuffy_tui.cli.sessions import count
from tuffy_tui.cli.subcommand import Subcommands

_WORDS_ONLY = "stop once it can be searched by words; the app adds the vectors in its pauses"


def declare(commands: Subcommands) -> None:
    docs = commands.group("docs", "add, list, search, update or remove collections of documents")
    add = docs.add("add", "index a folder for all chats", "docs.commands:add", prints_json=True)
    add("folder", metavar="FOLDER", help="the folder of documents")
    add("--name", metavar="NAME", default="", help="its name for @NAME; by default, the folder's")
    add("--words-only", action="store_true", help=_WORDS_ONLY)

    docs.add("list", "list the collections, and the files that were skipped", "docs.commands:show", prints_json=True)

    add = docs.add("search", "find passages by words and meaning", "docs.commands:search", prints_json=True)
    add("words", metavar="WORD", nargs="+", help="words, or a question")
    add("--in", metavar="NAME", dest="names", action="append", default=[], help="only this collection")
    add("--limit", metavar="N", type=count, default=10, help="at most this many passages (10)")

    add = docs.add("update", "index what has changed", "docs.commands:update", prints_json=True)
    add("names", metavar="NAME", nargs="*", help="by default, all collections")
    add("--rebuild", action="store_true", help="index everything afresh")
    add("--words-only", action="store_true", help=_WORDS_ONLY)

    add = docs.add("remove", "delete a collection's index; its files stay", "docs.commands:remove")
    add("names", metavar="NAME", nargs="+", help="the collection")
