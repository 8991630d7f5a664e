"""What the browser wants to list, and how the store is asked for it."""

from typing import Literal, NamedTuple

from tuffy_tui.store.store import Store
from tuffy_tui.ui.sessions.listing import Row

Scope = Literal["all", "folder", "archived"]
FIRST_SESSIONS, FIRST_HITS = 200, 50
EVERYTHING = 10**9


class Wish(NamedTuple):
    """`edition` goes up when the store has changed."""

    query: str = ""
    scope: Scope = "all"
    limit: int = FIRST_SESSIONS
    edition: int = 0

    def anew(self, query: str, scope: Scope) -> "Wish":
        return Wish(query, scope, FIRST_HITS if query else FIRST_SESSIONS, self.edition)

    def is_same_list(self, other: "Wish | None") -> bool:
        return other is not None and (self.query, self.scope) == (other.query, other.scope)


def rows_for(store: Store, wish: Wish, folder: str) -> list[Row]:
    """Archived chats are left out of the list, but not of a search."""
    where = folder if wish.scope == "folder" else None
    if not wish.query:
        return list(
            map(Row, store.sessions(wish.limit, folder=where, archived=wish.scope == "archived", pinned_first=True))
        )
    hits = store.search(wish.query, folder=where, archived=wish.scope == "archived" or None, limit=wish.limit)
    rows = [Row(hit.info, hit.entry or "", hit.snippet, hit.marks) for hit in hits]
    return sorted(rows, key=lambda row: not row.info.is_pinned)


def note_for_none(wish: Wish) -> str:
    if wish.query:
        return "No chat matches." + "\nTab looks in the others." * (wish.scope != "all")
    return {
        "all": "No saved chats yet. One is saved with its first message.\n/import PATH brings chats from other apps.",
        "folder": "No chat was started in this folder.",
        "archived": "No chat is archived.",
    }[wish.scope]
