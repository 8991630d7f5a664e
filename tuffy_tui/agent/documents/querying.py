"""Answering a question about a long table with a SQL query that the model writes, and not with a guess."""

import re
from collections.abc import Sequence
from itertools import islice

from tuffy_tui.agent.documents.findings import Findings
from tuffy_tui.agent.documents.numbering import recent_passages
from tuffy_tui.agent.model.aside import aside_request, ask_aside
from tuffy_tui.agent.model.request_builder import RequestBuilder
from tuffy_tui.core.errors import UsageError
from tuffy_tui.core.events import Emit, Progress
from tuffy_tui.core.passages import Passage
from tuffy_tui.documents.sets import DocumentSet
from tuffy_tui.documents.table_cache import TableFile, loaded_tables
from tuffy_tui.documents.tables import query_tables
from tuffy_tui.text.formatting import listed, one_line

_SYSTEM = "You write one SQLite query that answers a question about some tables. You reply with only the query."
_GRAMMAR = r'root ::= ("SELECT " | "WITH ") [^;`]{1,700} ";"'
_QUERY = re.compile(r"(?is)\b(?:SELECT|WITH\s+(?:RECURSIVE\s+)?\w+\s*(?:\([^)]*\)\s*)?AS)\b(?:'[^']*'|[^;])*")
_FENCE = re.compile(r"(?s)```\w*\n(.*?)(?:```|\Z)")
_MOST_FILES, _MOST_TRIES, _MOST_TOKENS = 4, 3, 300
_CHARACTERS_PER_TOKEN = 2  # Figures take many.


def query_result(files: Sequence[TableFile], sql: str, result: str) -> Passage:
    """A query and its result as a passage, under the names of the files that it reads."""
    read = [file for file in files if any(table.name.lower() in sql.lower() for table in file.tables)] or files
    is_private = any(file.documents.is_a_collection for file in files)
    names = listed([file.name for file in read])
    return Passage(names, "", f"{sql}\nThe exact result:\n{result}", read[0].documents.key, is_private, "query")


class TableQuery:
    """Has the model write a query, runs it, and has a faulty one corrected."""

    def __init__(self, builder: RequestBuilder, question: str, earlier_question: str, emit: Emit) -> None:
        self._builder, self._question, self._earlier_question, self._emit = builder, question, earlier_question, emit

    async def run(self, tables: Sequence[tuple[DocumentSet, str]]) -> Findings:
        """The query's result, and then each table's description, with its exact totals."""
        files, remarks = list[TableFile](), list[str]()
        for documents, file in tables[:_MOST_FILES]:
            self._emit(Progress("querying", documents.shown_name(file)))
            try:
                files.append(await loaded_tables(self._builder.toolset.documents.registry, documents, file, files))
            except UsageError as error:
                remarks.append(f"{error.cause} No total of it can be given.")
        described = [
            Passage(file.name, "columns", table.description, file.documents.key, file.documents.is_a_collection)
            for file in files
            for table in file.tables
        ]
        if not (described and self._question):
            return Findings(described, remarks)
        budget = self._builder.budget
        schema = "\n\n".join(each.text for each in described)[: budget.window // 2 * _CHARACTERS_PER_TOKEN]
        room = budget.passages(is_local=self._builder.provider.is_local) * _CHARACTERS_PER_TOKEN // 2
        failures = ""
        for _ in range(_MOST_TRIES):
            if not (sql := await self._ask(schema, failures, files)):
                return Findings(described, remarks)
            try:
                result = await query_tables([file.database for file in files], sql, room)
            except UsageError as error:
                failures += f"\n\nThis query failed, so write another:\n{sql}\n{one_line(error.cause)}"
            else:
                return Findings([query_result(files, sql, result), *described], remarks)
        return Findings(described, [*remarks, "No query of the table worked, so any other figure would be a guess."])

    async def _ask(self, schema: str, failures: str, files: Sequence[TableFile]) -> str:
        latest = recent_passages(self._builder.history.entries, 1).values()
        earlier = "".join(
            f"\n\nThe question before was: {self._earlier_question}\nIts query was: {each.text.partition(chr(10))[0]}"
            for each in islice((each for each in latest if each.kind == "query"), 1)
        )
        question = f"{schema}{earlier}\n\nThe question: {self._question[:2000]}{failures}"
        request = aside_request(self._builder, _SYSTEM, question, _MOST_TOKENS, _GRAMMAR)
        reply = await ask_aside(self._builder, request, Progress("querying", files[0].name), self._emit)
        found = _QUERY.search(fenced[1] if (fenced := _FENCE.search(reply)) else reply)
        return re.sub(r"\s*\n\s*", " ", re.sub(r"(?m)(?:^|\s)-- .*", "", found[0])).strip() if found else ""
