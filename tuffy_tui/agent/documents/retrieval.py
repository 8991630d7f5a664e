"""Giving a new message what it needs of the chat's documents, before the model is asked."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import islice

from tuffy_tui.agent.documents import questions
from tuffy_tui.agent.documents.chat_documents import ChatDocuments
from tuffy_tui.agent.documents.findings import Findings, count_text
from tuffy_tui.agent.documents.numbering import numbered
from tuffy_tui.agent.documents.querying import TableQuery
from tuffy_tui.agent.documents.reading_all import WholeReading
from tuffy_tui.agent.memory import remembering
from tuffy_tui.agent.model.request_builder import RequestBuilder
from tuffy_tui.context.branch import newest_first
from tuffy_tui.context.documents import retrieved_text
from tuffy_tui.context.plan import largest
from tuffy_tui.core.attachments import label, split
from tuffy_tui.core.entries import Entry, Prompt, Retrieved
from tuffy_tui.core.errors import TuffyError
from tuffy_tui.core.events import Emit, Notice
from tuffy_tui.documents.searching import Hit, passage_of
from tuffy_tui.documents.sets import DocumentSet
from tuffy_tui.text.formatting import listed
from tuffy_tui.text.terms import terms_in

_MOST_PASSAGES, _MOST_UNASKED, _OPENING_PASSAGES = 12, 3, 2
_SHARE_OF_THE_BEST = 0.6
_SECONDS_FOR_A_COLLECTION = 2
_MOST_EMBEDDED_AT_ONCE = 600  # Some seconds' work. A larger set gets its vectors in the pauses.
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
                except TuffyError as error:
                    if each.key not in documents.memory.shown_notices:
                        documents.memory.shown_notices.add(each.key)
                        emit(Notice(error.cause, error.remedy, "warning"))


def best_of(hits: Sequence[Hit]) -> list[Hit]:
    strong = [hit for hit in hits if hit.is_a_match]
    return [hit for hit in strong if hit.match.score >= _SHARE_OF_THE_BEST * strong[0].match.score]


class Retrieval:
    """Finds what goes with one message. A dry run asks nobody, and leaves alone a message that needs the model."""

    def __init__(self, builder: RequestBuilder, message: Entry, emit: Emit, *, is_dry_run: bool) -> None:
        assert isinstance(message.body, Prompt)
        self._builder, self._entry, self._emit, self._is_dry_run = builder, message.id, emit, is_dry_run
        self._prompt, self._documents = message.body, builder.toolset.documents
        self._library = self._documents.library()
        self._typed = split(message.body.sent_text)[1].strip()
        self._query = questions.query_in(self._typed)

    async def run(self) -> Retrieved | None:
        entries = self._builder.history.entries
        (attached, lost), unasked = await self._documents.attached(entries), self._documents.unasked(entries)
        remarks = [f"{listed(lost)} can no longer be searched, and has to be attached again."] if lost else []
        withheld = [each for each in attached if each.is_a_collection]
        if withheld and not await self._may_send_collections():
            remarks.append(f"{listed([each.name for each in withheld])} is not shared with this model's host.")
            attached = [each for each in attached if each not in withheld]
        await bring_up_to_date(self._documents, attached, unasked, self._emit, may_download=not self._is_dry_run)
        findings = await (self._in_attached(attached, unasked) if attached else self._in_collections(unasked))
        if findings is None or not (findings.passages or findings.remarks or remarks):
            return None
        all_remarks = (*remarks, *findings.remarks)
        found = Retrieved(self._entry, tuple(findings.passages), all_remarks, is_unasked=not attached)
        is_from_the_model = any(each.kind != "text" for each in found.passages)
        return await self._fitted(found, await self._room(is_from_the_model=is_from_the_model))

    async def _in_attached(self, sets: list[DocumentSet], unasked: Sequence[DocumentSet]) -> Findings | None:
        new = [each for each in sets if each.name in self._names_in_the_message()]
        scope, hits = questions.scope_of(self._query), best_of(await self._search(sets))
        is_a_question = bool(terms_in(self._query)) or self._query.endswith("?")
        # A question about the whole is about what came with it, if anything did.
        asked_about = new or sets
        firsts = [(each, row) for each in asked_about for row in await self._library.rows(each, _OPENING_PASSAGES)]
        likely = [*(pair for pair in firsts if not pair[1].file), *((hit.documents, hit.row) for hit in hits[:3])]
        tables = list(dict.fromkeys((each, row.file) for each, row in likely if row.is_a_table))
        is_only_tables = bool(firsts) and all((each, row.file) in tables for each, row in firsts)
        if self._is_dry_run and (tables or scope != "passages"):
            return None
        if scope != "passages" and not is_only_tables:
            reading = WholeReading(self._builder, self._query, scope, self._emit)
            if notes := await reading.run(asked_about, await self._room(is_from_the_model=True)):
                return notes
        clear = await self._clear_hits(unasked)
        hits = sorted([*hits, *clear], key=lambda hit: -hit.match.score)
        findings = await self._with_tables(tables if is_a_question or new else [], hits)
        names = listed([each.name for each in sets])
        if scope != "passages" and not is_only_tables:
            findings.remarks.append(f"These are only a small part of {names}, so an answer about all of it is partial.")
        if not findings.passages and is_a_question:
            findings.remarks.append(NOTHING_MATCHES.format(names))
        elif not findings.passages and new:
            findings.passages.extend(passage_of(*each) for each in firsts)
        if empty := [each.name for each in sets if not (await self._library.summary(each)).files]:
            findings.remarks.append(f"{listed(empty)} is gone, or has no text that can be read.")
        return findings

    async def _in_collections(self, sets: Sequence[DocumentSet]) -> Findings | None:
        hits = await self._clear_hits(sets)
        tables = [(hit.documents, hit.row.file) for hit in hits[:1] if hit.row.is_a_table]
        return None if tables and self._is_dry_run else await self._with_tables(tables, hits)

    async def _clear_hits(self, collections: Sequence[DocumentSet]) -> list[Hit]:
        has_subject = collections and len(terms_in(self._query)) > 1
        hits = [hit for hit in await self._search(collections) if hit.is_clear][:_MOST_UNASKED] if has_subject else []
        return hits if hits and await self._may_send_collections() else []

    async def _with_tables(self, tables: Sequence[tuple[DocumentSet, str]], hits: Sequence[Hit]) -> Findings:
        """The hits, after the result of a query. A queried table's own rows are left out: they invite a guess."""
        query = TableQuery(self._builder, self._query, self._earlier_query(), self._emit)
        results = await query.run(tables) if tables else Findings([], [])
        others = (hit for hit in hits if not (results.passages and (hit.documents, hit.row.file) in tables))
        return Findings([*results.passages, *(hit.passage for hit in others)], results.remarks)

    async def _search(self, sets: Sequence[DocumentSet]) -> list[Hit]:
        query = self._query
        if questions.is_a_follow_up(query):
            query = f"{query} {self._earlier_query()}"
        return await self._library.search(sets, query, _MOST_PASSAGES) if terms_in(query) else []

    def _earlier_query(self) -> str:
        prompts = (entry.body for entry in islice(newest_first(self._builder.history.entries, Prompt), 1, 5))
        earlier = next((each for each in prompts if isinstance(each, Prompt) and not each.is_automatic), None)
        return questions.query_in(split(earlier.sent_text)[1])[:300] if earlier else ""

    def _names_in_the_message(self) -> set[str]:
        return {label(each) for each in split(self._prompt.sent_text)[0]}

    async def _may_send_collections(self) -> bool:
        emit = None if self._is_dry_run else self._emit
        return await remembering.may_send(self._documents.memory, self._builder.provider, emit)

    async def _room(self, *, is_from_the_model: bool) -> int:
        """The tokens that the message may bring. Notes stand for far more than passages do, and so get more."""
        builder, budget, whole = self._builder, self._builder.budget, self._builder.conversation()
        free = budget.largest_request - await builder.count(whole.bare.with_only(whole.said[-1:]))
        free -= budget.summary_with_frame if whole.summary or whole.said[:-1] else 0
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
