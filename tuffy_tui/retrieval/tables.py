"""Where a database keeps what the retriever searches."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Tables:
    """The names of three tables, and of the column by which a vector names its row.

    `rows` has `number` and `words`, the row's terms with spaces between. `index` is an FTS5 index of those terms and
    of the row's scope, if it has one. `vectors` has `number`, the column `owner`, `scope` and `vector`.
    """

    rows: str
    index: str
    vectors: str
    owner: str
