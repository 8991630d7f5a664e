"""The tools by which a model digs further into the chat's documents."""

from collections.abc import Sequence

from tuffy_tui.agent.documents.chat_documents import ChatDocuments
from tuffy_tui.agent.documents.choosing_tables import tables_described, tables_in
from tuffy_tui.agent.documents.numbering import numbered, recent_passages
from tuffy_tui.agent.documents.querying import MOST_FILES, query_result
from tuffy_tui.agent.documents.retrieval import best_of, bring_up_to_date
from tuffy_tui.agent.memory import remembering
from tuffy_tui.context.documents import passages_text
from tuffy_tui.core.entries import Retrieved
from tuffy_tui.core.errors import UsageError
from tuffy_tui.core.passages import Passage
from tuffy_tui.documents.table_cache import TableFile, loaded_tables
from tuffy_tui.documents.tables import query_tables
from tuffy_tui.text.formatting import counted
from tuffy_tui.tools.base import Arguments, Output, ToolContext, ToolError

_MOST_PASSAGES = 8
_ROOM_FOR_A_LABEL = 40


async def search_documents(documents: ChatDocuments, arguments: Arguments, job: ToolContext) -> Output:
    memory, entries = documents.memory, documents.memory.history.entries
    attached, unasked = (await documents.attached(entries))[0], documents.unasked(entries)
    await bring_up_to_date(documents, attached, unasked, _ignore)
    hits = best_of(await documents.library().search([*attached, *unasked], arguments["query"], 30))
    passages, provider = [hit.passage for hit in hits], memory.model.provider
    is_private = any(each.needs_consent for each in passages)
    if is_private and not (provider and await remembering.may_send(memory, provider, _ignore)):
        passages = [each for each in passages if not each.needs_consent]
        if not passages:
            return Output("The user has not shared their collections with you.", outcome="withheld")
    if not passages:
        return Output("Nothing matches. Try other words.", outcome="nothing")
    count = min(len(passages), _MOST_PASSAGES)
    while count > 1 and len(passages_text(passages[:count])) + _ROOM_FOR_A_LABEL > job.room:
        count -= 1
    return Output(await _recorded(documents, passages[:count]), outcome=counted(count, "passage"))


async def query_table(documents: ChatDocuments, arguments: Arguments, job: ToolContext) -> Output:
    entries, library = documents.memory.history.entries, documents.library()
    sets = [each for each in (await documents.attached(entries))[0] if not each.is_a_collection]
    await bring_up_to_date(documents, sets, (), _ignore)
    described = await tables_described(library, sets, list(recent_passages(entries).values()))
    files: list[TableFile] = []
    try:
        for table in list(dict.fromkeys([*described, *await tables_in(library, sets)]))[:MOST_FILES]:
            files.append(await loaded_tables(documents.registry, table.documents, table.file, files))
        if not files:
            raise UsageError("No table is attached.", "Use search_documents.")
        result = await query_tables([file.database for file in files], arguments["sql"], job.room * 3 // 4)
    except UsageError as error:
        raise ToolError(error.cause, error.remedy, "invalid_arguments") from error
    return Output(await _recorded(documents, [query_result(files, arguments["sql"], result)]))


async def _recorded(documents: ChatDocuments, passages: Sequence[Passage]) -> str:
    """Number and save the passages, so that an answer can cite them. Returns their text."""
    history = documents.memory.history
    retrieved = numbered(Retrieved("", tuple(passages)), history.entries)
    await history.add(retrieved, emit=_ignore)  # The call's own row shows them.
    return passages_text(retrieved.passages)


def _ignore(_: object) -> None:
    pass
