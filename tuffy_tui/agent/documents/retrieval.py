"""Giving a new message what it needs of the chat's documents, before the model is asked."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import islice

from tuffy_tui.agent.documents import questions
from tuffy_tui.agent.documents.chat_documents import ChatDocuments
from tuffy_tui.agent.documents.choosing_tables import (
    IndexedTable,
    matching_tables,
    tables_described,
    tables_in,
    tables_named,
    tables_of_sets_without_text,
)
from tuffy_tui.agent.documents.findings import Findings, count_text
from tuffy_tui.agent.documents.numbering import numbered
from tuffy_tui.agent.documents.querying import EarlierTurn, TableQuery
from tuffy_tui.agent.documents.whole_reading import WholeReading
from tuffy_tui.agent.memory import remembering
from tuffy_tui.agent.model.request_builder import RequestBuilder
from tuffy_tui.context.documents import keys_in, passages_text, retrieved_text
from tuffy_tui.context.plan import largest
from tuffy_tui.context.state import bodies_of
from tuffy_tui.core.attachments import split
from tuffy_tui.core.entries import Entry, Prompt, Retrieved
from tuffy_tui.core.errors import TuffyError, UsageError
from tuffy_tui.core.events import Emit, Notice
from tuffy_tui.core.paths import abbreviated
from tuffy_tui.documents.searching import Hit, passage_of
from tuffy_tui.documents.sets import DocumentSet
from tuffy_tui.text.formatting import listed
from tuffy_tui.text.terms import terms_in

_MOST_PASSAGES, _MOST_UNASKED, _OPENING = 12, 3, 2
_ORDER = ("query", "notes", "text")
_SHARE_OF_THE_BEST = 0.6
_MOST_SEARCHES_OF_A_TURN = 20
_SECONDS_FOR_A_COLLECTION = 2
_MOST_EMBEDDED_AT_ONCE = 600  # Some seconds' work. A larger set gets its vectors in the pauses.
_PARTIAL = "These are only a small part of {}, so an answer about all of it is partial."
NOTHING_MATCHES = "Nothing in {} matches this message."


async def bring_up_to_date(
    documents: ChatDocuments,
    attached: Sequence[DocumentSet],
    unasked: Sequence[DocumentSet],
    emit: Emit,
    *,
    may_download: bool = False,
) -> None:
    """Index what has changed. A message waits only briefly for a collection that it did not ask for."""
    library = documents.library()
    for each in attached:
        await library.update(each, emit)
        if may_download:
            await library.fetch_model(each, emit)
        if (await library.summary(each)).without_vectors <= _MOST_EMBEDDED_AT_ONCE:
            await library.embed(each, emit)
    with suppress(TimeoutError):
        async with asyncio.timeout(_SECONDS_FOR_A_COLLECTION):
            for each in unasked:
                try:
                    await library.update(each, emit)
                    if await asyncio.to_thread(each.is_missing):
                        cause = f"{each.name} is not searched, since {abbreviated(each.root)} is not there."
                        raise UsageError(cause, f"Bring it back, or enter /docs remove {each.name}.")
                except TuffyError as error:
                    if each.key not in documents.memory.shown_notices:
                        documents.memory.shown_notices.add(each.key)
                        emit(Notice(error.cause, error.remedy, "warning"))


def best_of(hits: Sequence[Hit]) -> list[Hit]:
    strong = [hit for hit in hits if hit.is_a_match]
    return [hit for hit in strong if hit.match.score >= _SHARE_OF_THE_BEST * strong[0].match.score]


def _with_hits(queried: Findings, tables: Sequence[IndexedTable], hits: Sequence[Hit]) -> Findings:
    """The hits, after the result of a query. A queried table's own rows are left out: they invite a guess."""
    others = (hit for hit in hits if not (queried.passages and any(table.has(hit) for table in tables)))
    return Findings([*queried.passages, *(hit.passage for hit in others)], queried.remarks)


def _turn_before(message: str, entries: Sequence[Entry]) -> EarlierTurn:
    if not (question := questions.last_question(entries, before=message)):
        return EarlierTurn()
    bodies = islice(bodies_of(Retrieved, entries), _MOST_SEARCHES_OF_A_TURN)
    passages = (body.passages for body in bodies if body.prompt == question.entry)
    return EarlierTurn(question.query[:300], next(passages, ()))


class Retrieval:
    """Finds what goes with one message. A dry run asks nobody, and leaves alone a message that needs the model."""

    def __init__(self, builder: RequestBuilder, message: Entry, emit: Emit) -> None:
        assert isinstance(message.body, Prompt)
        self._builder, self._entry, self._emit = builder, message.id, emit
        self._prompt, self._documents = message.body, builder.toolset.documents
        self._library = self._documents.library()
        self._attachments, typed = split(message.body.sent_text)
        self._typed, self._query = typed.strip(), questions.query_in(message.body.sent_text)
        self._earlier = _turn_before(message.id, builder.history.entries)

    async def run(self) -> Retrieved | None:
        entries = self._builder.history.entries
        (attached, lost), unasked = await self._documents.attached(entries), self._documents.unasked(entries)
        remarks = [f"{listed(lost)} can no longer be searched, and has to be attached again."] if lost else []
        withheld = [each for each in attached if each.is_a_collection]
        if withheld and not await self._may_send_collections():
            remarks.append(f"{listed([each.name for each in withheld])} is not shared with this model's host.")
            attached = [each for each in attached if each not in withheld]
        await bring_up_to_date(
            self._documents, attached, unasked, self._emit, may_download=not self._builder.is_dry_run
        )
        findings = await (self._search_attached(attached, unasked) if attached else self._search_collections(unasked))
        if findings is None or not (findings.passages or findings.remarks or remarks):
            return None
        all_remarks = (*remarks, *findings.remarks)
        found = Retrieved(self._entry, tuple(findings.passages), all_remarks, is_unasked=not attached)
        is_from_the_model = any(each.kind != "text" for each in found.passages)
        return await self._fitted(found, await self._room(is_from_the_model=is_from_the_model))

    async def _search_attached(self, sets: list[DocumentSet], unasked: Sequence[DocumentSet]) -> Findings | None:
        """Search the sets that the message is about: those that came with it, or those that it names, or all."""
        own = [each for each in sets if each.key in keys_in(self._prompt)]
        named = [each for each in sets if "." in each.name and each.name.casefold() in self._query.casefold()]
        subject = list(dict.fromkeys([*own, *named])) if self._attachments else named or sets
        scope = questions.scope_of(self._query, has_documents=bool(own)) if subject else "passages"
        if scope != "passages":
            findings = None if self._builder.is_dry_run else await self._read_whole(subject, scope)
        else:
            findings = await self._best_passages(sets, unasked, subject, own)
        if findings:
            summaries = {each.name: await self._library.summary(each) for each in sets}
            if empty := [name for name, summary in summaries.items() if summary.is_missing or not summary.files]:
                findings.remarks.append(f"{listed(empty)} is gone, or has no text that can be read.")
        return findings

    async def _best_passages(
        self,
        sets: Sequence[DocumentSet],
        unasked: Sequence[DocumentSet],
        subject: Sequence[DocumentSet],
        own: Sequence[DocumentSet],
    ) -> Findings | None:
        """What matches in `sets`. The message is about `subject`, of which `own` came with it."""
        hits = [*best_of(await self._search(sets)), *await self._clear_hits(unasked)]
        hits.sort(key=lambda hit: -hit.match.score)
        is_a_question = questions.is_a_question(self._query)
        tables = await self._tables_for(hits, subject, unasked)
        tables += await tables_of_sets_without_text(self._library, subject if is_a_question else own)
        if tables and self._builder.is_dry_run:
            return None
        findings = _with_hits(await self._query_tables(tables), tables, hits)
        if not findings.passages and is_a_question and subject:
            findings.remarks.append(NOTHING_MATCHES.format(listed([each.name for each in sets])))
        elif not findings.passages:  # Nothing was asked yet, so the model sees how the new documents start.
            for each in own:
                findings.passages.extend(passage_of(each, row) for row in await self._library.rows(each, _OPENING))
        return findings

    async def _read_whole(self, sets: Sequence[DocumentSet], scope: questions.Scope) -> Findings:
        """A query of the tables and notes on all the rest. If that is too much to read, its best passages."""
        hits = best_of(await self._search(sets))
        tables = [*await matching_tables(self._library, hits), *await tables_in(self._library, sets)]
        queried = await self._query_tables(tables)
        if {each.documents for each in await tables_of_sets_without_text(self._library, sets)} == set(sets):
            return _with_hits(queried, tables, hits)
        room = await self._room(is_from_the_model=True)
        if queried.passages:
            room -= min(room // 2, await count_text(self._builder, passages_text(queried.passages)))
        if notes := await WholeReading(self._builder, self._query, scope, self._emit).run(sets, room):
            # The result comes first. The descriptions come last, since they are the first to go.
            passages = sorted([*notes.passages, *queried.passages], key=lambda each: _ORDER.index(each.kind))
            return Findings(passages, [*notes.remarks, *queried.remarks])
        findings, names = _with_hits(queried, tables, hits), listed([each.name for each in sets])
        if findings.passages:
            findings.remarks.append(_PARTIAL.format(names))
        else:
            findings.remarks.append(f"{names} was not read, and nothing in it matches this message.")
        return findings

    async def _search_collections(self, sets: Sequence[DocumentSet]) -> Findings | None:
        hits = await self._clear_hits(sets)
        tables = await self._tables_for(hits, (), sets)
        if tables and self._builder.is_dry_run:
            return None
        findings = _with_hits(await self._query_tables(tables), tables, hits)
        if hits and not tables and questions.scope_of(self._query) != "passages":
            names = list(dict.fromkeys(hit.documents.name for hit in hits))
            findings.remarks.append(f"{_PARTIAL.format(listed(names))} With @{names[0]}, all of it is read.")
        return findings

    async def _tables_for(
        self, hits: Sequence[Hit], attached: Sequence[DocumentSet], unasked: Sequence[DocumentSet]
    ) -> list[IndexedTable]:
        """The tables that match. A follow-up such as "And the mean?" is also about those of the question before."""
        library, query, tables = self._library, self._query, list[IndexedTable]()
        if questions.is_a_follow_up(query):
            tables += await tables_described(library, [*attached, *unasked], self._earlier.passages)
        tables += await matching_tables(library, hits)
        # One common word, such as "name", is not enough if text matches too, or if nobody asked for the collection.
        tables += await tables_named(library, attached, query, least=2 if hits else 1)
        tables += await tables_named(library, unasked, query, least=max(2, len(terms_in(query)) // 2 + 1))
        if any(each.documents in unasked for each in tables) and not await self._may_send_collections():
            return [each for each in tables if each.documents not in unasked]
        return tables

    async def _query_tables(self, tables: Sequence[IndexedTable]) -> Findings:
        if not tables:
            return Findings([], [])
        return await TableQuery(self._builder, self._query, self._earlier, self._emit).run(list(dict.fromkeys(tables)))

    async def _clear_hits(self, collections: Sequence[DocumentSet]) -> list[Hit]:
        has_subject = collections and len(terms_in(self._query)) > 1
        hits = [hit for hit in await self._search(collections) if hit.is_clear][:_MOST_UNASKED] if has_subject else []
        return hits if hits and await self._may_send_collections() else []

    async def _search(self, sets: Sequence[DocumentSet]) -> list[Hit]:
        query = self._query
        if questions.is_a_follow_up(query):
            query = f"{query} {self._earlier.question}"
        return await self._library.search(sets, query, _MOST_PASSAGES) if terms_in(query) else []

    async def _may_send_collections(self) -> bool:
        emit = None if self._builder.is_dry_run else self._emit
        return await remembering.may_send(self._builder.memory, self._builder.provider, emit)

    async def _room(self, *, is_from_the_model: bool) -> int:
        """The tokens that the message may bring. Notes stand for far more than passages do, and so get more."""
        builder, budget = self._builder, self._builder.budget
        free = await builder.room_left(builder.conversation())
        usual = budget.passages(is_local=builder.provider.is_local)
        return min(free, max(usual, min(budget.window * 2 // 5, 8000)) if is_from_the_model else usual)

    async def _fitted(self, found: Retrieved, room: int) -> Retrieved:
        """The first passages that fit, numbered. If not even one does, its start is sent."""
        entries = self._builder.history.entries

        async def fits(retrieved: Retrieved) -> bool:
            text = retrieved_text(numbered(retrieved, entries), self._typed)
            return await count_text(self._builder, text) <= room

        count = await largest(len(found.passages), lambda count: fits(replace(found, passages=found.passages[:count])))
        passages = found.passages[:count]
        if found.passages and not count:
            first = found.passages[0]

            def shortened(length: int) -> Retrieved:
                return replace(found, passages=(replace(first, text=f"{first.text[:length]}…"),))

            passages = shortened(await largest(len(first.text), lambda length: fits(shortened(length)))).passages
        if any(each.kind != "text" for each in found.passages[len(passages) :]):
            found = replace(found, remarks=(*found.remarks, "Some notes did not fit, so the answer may be partial."))
        return numbered(replace(found, passages=passages), entries)
