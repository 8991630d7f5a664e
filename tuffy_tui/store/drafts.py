"""Unsent messages. Each attachment has a row of its own, so that typing beside it does not write it again.

An attachment's row has an `id`. A draft's row has none: it lists the ids of its `attachments`, and holds the text
that follows them. Drafts in the same place share an attachment's row. The caller holds the transaction.
"""

from collections.abc import Sequence
from sqlite3 import Connection

from tuffy_tui.core.attachments import GAP, cut_blocks
from tuffy_tui.core.entries import new_id
from tuffy_tui.store.records import Draft

_IS_UNUSED_ATTACHMENT = (
    "id != '' AND NOT EXISTS (SELECT 1 FROM drafts AS draft WHERE instr(draft.attachments, drafts.id))"
)


def read(db: Connection, place: str) -> list[Draft]:
    """The drafts in a place, oldest first."""
    return list(_stored(db, place)[0].values())


def replace(db: Connection, old: Sequence[Draft], new: Sequence[Draft]) -> None:
    """Delete the `old` drafts and add the `new`, writing only the attachments that are not stored yet."""
    changed = (*old, *new)
    for place in {draft.place for draft in changed}:
        drafts, blocks = _stored(db, place)
        db.executemany("DELETE FROM drafts WHERE rowid = ?", [(row,) for row in drafts if drafts[row] in changed])
        ids = {block: id for id, block in blocks.items()}
        for draft in new:
            if draft.place == place:
                _insert(db, draft, ids)
        db.execute(f"DELETE FROM drafts WHERE place = ? AND {_IS_UNUSED_ATTACHMENT}", (place,))


def adopt_orphans(db: Connection) -> None:
    """After a recovery, make a draft of each attachment whose own draft was lost."""
    db.execute(f"UPDATE drafts SET id = '' WHERE {_IS_UNUSED_ATTACHMENT}")


def _stored(db: Connection, place: str) -> tuple[dict[int, Draft], dict[str, str]]:
    """A place's drafts by rowid, and its attachments by id. An attachment that was lost to damage is left out."""
    query = "SELECT rowid, id, attachments, text FROM drafts WHERE place = ? ORDER BY rowid"
    rows = db.execute(query, (place,)).fetchall()
    blocks = {id: text for _, id, _, text in rows if id}
    drafts = {
        row: Draft(place, GAP.join(blocks[each] for each in attachments.split() if each in blocks) + text)
        for row, id, attachments, text in rows
        if not id
    }
    return drafts, blocks


def _insert(db: Connection, draft: Draft, ids: dict[str, str]) -> None:
    """Add a draft. `ids` maps the attachments that are stored in its place to their ids, and is kept up to date."""
    blocks, rest = cut_blocks(draft.text)
    for block in blocks:
        if block not in ids:
            ids[block] = new_id()
            db.execute("INSERT INTO drafts VALUES (?, ?, '', ?)", (draft.place, ids[block], block))
    db.execute("INSERT INTO drafts VALUES (?, '', ?, ?)", (draft.place, " ".join(ids[each] for each in blocks), rest))
