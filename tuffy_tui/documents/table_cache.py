"""Keeping a file's tables loaded in SQLite beside its index, for as long as the file is unchanged."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import msgspec

from tuffy_tui.core.paths import write_whole
from tuffy_tui.documents import index
from tuffy_tui.documents.sets import DocumentSet, SetRegistry
from tuffy_tui.documents.tables import Table, load_tables


class TableFile(NamedTuple):
    """The tables of one file, and the database that holds them. `name` is the file's, as it is shown."""

    documents: DocumentSet
    name: str
    database: Path
    tables: list[Table]


async def loaded_tables(
    registry: SetRegistry, documents: DocumentSet, file: str, beside: Sequence[TableFile]
) -> TableFile:
    """Load a file's tables, under names that the files `beside` it do not use."""
    taken = {table.name for other in beside for table in other.tables}
    home = registry.paths.indexes / documents.key if registry.is_incognito else documents.home
    database, record = (home / f"{index.tables_name(file)}{suffix}" for suffix in (".db", ".json"))
    signature = await asyncio.to_thread(index.signature_of, documents.path_of(file))

    def cached() -> list[Table] | None:
        home.mkdir(parents=True, exist_ok=True, mode=0o700)
        with suppress(OSError, msgspec.DecodeError):
            loaded_from, tables = msgspec.json.decode(record.read_bytes(), type=tuple[str, list[Table]])
            is_usable = loaded_from == signature and taken.isdisjoint(table.name for table in tables)
            return tables if is_usable and database.exists() else None
        return None

    if (tables := await asyncio.to_thread(cached)) is None:
        tables = await load_tables(documents.path_of(file), database, documents.shown_name(file), taken)
        await asyncio.to_thread(write_whole, record, msgspec.json.encode((signature, tables)))
    return TableFile(documents, documents.shown_name(file), database, tables)
