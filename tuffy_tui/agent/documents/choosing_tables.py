"""Choosing which tables of the documents a message has queried."""

from collections.abc import Sequence
from pathlib import PurePath
from typing import NamedTuple

from tuffy_tui.core.passages import Passage
from tuffy_tui.documents.library import Library
from tuffy_tui.documents.searching import Hit
from tuffy_tui.documents.sets import DocumentSet
from tuffy_tui.text.terms import terms_in

COLUMNS = "columns"  # The place of a passage that describes a table.


class IndexedTable(NamedTuple):
    """A CSV file or a spreadsheet in a set of documents. `header` is its first line."""

    documents: DocumentSet
    file: str
    header: str

    @property
    def name(self) -> str:
        return self.documents.shown_name(self.file)

    def has(self, hit: Hit) -> bool:
        return (hit.documents, hit.row.file) == (self.documents, self.file)


async def tables_in(library: Library, sets: Sequence[DocumentSet]) -> list[IndexedTable]:
    return [
        IndexedTable(each, row.file, row.text.strip().partition("\n")[0])
        for each in sets
        for row in await library.tables(each)
    ]


async def tables_of_sets_without_text(library: Library, sets: Sequence[DocumentSet]) -> list[IndexedTable]:
    """The tables of the sets that hold nothing else. A question needs none of their words to be about them."""
    found = []
    for each in sets:
        if (tables := await tables_in(library, [each])) and len(tables) == (await library.summary(each)).files:
            found += tables
    return found


async def matching_tables(library: Library, hits: Sequence[Hit]) -> list[IndexedTable]:
    """The tables that have a hit, and then those of the same set and header, such as the files of other months."""
    tables = await tables_in(library, list(dict.fromkeys(hit.documents for hit in hits if hit.row.is_a_table)))
    matching = [table for hit in hits for table in tables if table.has(hit)]
    headers = {(table.documents, table.header) for table in matching}
    return list(dict.fromkeys([*matching, *(each for each in tables if (each.documents, each.header) in headers)]))


async def tables_named(library: Library, sets: Sequence[DocumentSet], query: str, least: int) -> list[IndexedTable]:
    """The tables whose name and header have at `least` so many of the query's terms, those with the most first.

    A search misses them: a header goes with each passage of its table, and so its words count as common ones.
    """
    asked, tables = set(terms_in(query)), await tables_in(library, sets)
    shared = {each: len(asked.intersection(terms_in(f"{PurePath(each.file).stem} {each.header}"))) for each in tables}
    return sorted((each for each in tables if shared[each] >= least), key=lambda each: -shared[each])


async def tables_described(
    library: Library, sets: Sequence[DocumentSet], passages: Sequence[Passage]
) -> list[IndexedTable]:
    """The tables of `sets` that `passages` describe, or hold the result of a query of."""
    names = {(each.key, each.file) for each in passages if each.kind == "query" or each.place == COLUMNS}
    keys = {key for key, _ in names}
    tables = await tables_in(library, [each for each in sets if each.key in keys])
    return [each for each in tables if (each.documents.key, each.name) in names]
