"""How the store is asked for the chats that the browser lists."""

from tuffy_tui.store.store import Store
from tuffy_tui.ui.browsing.dialog import ListQuery
from tuffy_tui.ui.saved_chats.listing import Row


def rows_for(store: Store, wish: ListQuery, folder: str) -> list[Row]:
    """Archived chats are left out of the list, but not of a search."""
    where = folder if wish.scope == "folder" else None
    if not wish.query:
        return list(
            map(Row, store.sessions(wish.limit, folder=where, archived=wish.scope == "archived", pinned_first=True))
        )
    hits = store.search(wish.query, folder=where, archived=wish.scope == "archived" or None, limit=wish.limit)
    rows = [Row(hit.info, hit.entry or "", hit.snippet, hit.marks) for hit in hits]
    return sorted(rows, key=lambda row: not row.info.is_pinned)


def note_for_none(wish: ListQuery) -> str:
    if wish.query:
        return "No chat matches." + "\nTab looks in the others." * (wish.scope != "all")
    return {
        "all": "No saved chats yet. One is saved with its first message.\n/import PATH brings chats from other apps.",
        "folder": "No chat was started in this folder.",
        "archived": "No chat is archived.",
    }[wish.scope]
