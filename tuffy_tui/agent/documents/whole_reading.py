"""Answering a question about the whole of long documents: the model takes notes on each part, and then on those."""

import asyncio
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import accumulate, groupby

from tuffy_tui.agent.documents import questions
from tuffy_tui.agent.documents.findings import Findings, count_text
from tuffy_tui.agent.model.aside import aside_request, ask_aside
from tuffy_tui.agent.model.request_builder import RequestBuilder
from tuffy_tui.context.documents import passages_text
from tuffy_tui.context.summary import without_loose_end
from tuffy_tui.core.events import Emit, Notice, Progress
from tuffy_tui.core.passages import Passage
from tuffy_tui.documents.searching import passage_of
from tuffy_tui.documents.sets import DocumentSet, key_for
from tuffy_tui.text.formatting import counted, listed, short_count
from tuffy_tui.text.terms import terms_in

_SYSTEM = "You take notes on one part of a long text, for someone who has to answer a request about all of it."
_SUMMARISE = "Summarise the text above in at most {words} words. Keep its names and figures."
_LOOK = (
    "In at most {words} words, write what the text above says that this request needs, with names and figures. "
    "If it says nothing of the kind, write only: Nothing."
)
_NOTHING = re.compile(r"(?i)\W*(?:nothing|none)(?: \w+){0,4}\W*")
_LARGEST_PART, _LARGEST_LOCAL_PART = 24_000, 6000  # In tokens. A model misses more, the longer its text is.
_MOST_FILES_APART = 40  # More are packed together, or each would cost a request.
_MOST_PARTS_UNASKED = 40
_FEWEST_WORDS, _MOST_WORDS, _TOKENS_PER_WORD = 50, 250, 2
_MOST_ROUNDS = 6
_MOST_SUBJECTS, _LONGEST_SUBJECT = 4, 4  # The latter in terms.


class WholeReading:
    """Reads all of some sets for one question. The notes are kept, so that after Esc it goes on where it stopped."""

    def __init__(self, builder: RequestBuilder, question: str, scope: questions.Scope, emit: Emit) -> None:
        self._builder, self._question, self._emit = builder, question.removeprefix(questions.READ_ALL).strip(), emit
        self._is_a_summary = scope == "summary"
        self._documents = builder.toolset.documents
        provider = builder.provider
        self._part_tokens = min(provider.window * 3 // 5, _LARGEST_LOCAL_PART if provider.is_local else _LARGEST_PART)

    async def run(self, sets: Sequence[DocumentSet], room: int) -> Findings | None:
        """Notes that fit in `room` tokens. `None` if there is nothing to read, or it is too much to read unasked.

        Tables are left to a query, since notes on rows would be a guess at their totals.
        """
        library, names = self._documents.library(), listed([each.name for each in sets])
        rows = [(each, row) for each in sets for row in await library.rows(each)]
        passages = [passage_of(each, row) for each, row in rows if not row.is_a_table]
        files = {each.file for each in passages}
        parts = await self._parts(passages, keeps_files_apart=len(files) <= _MOST_FILES_APART)
        if not parts or not await self._may_read(names, parts):
            return None
        remarks = [f"These are notes on all of {names}, which was read in {counted(len(parts), 'part')}."]
        if skipped := [each.shown_name(name) for each in sets for name, _ in (await library.summary(each)).skipped]:
            remarks.append(f"Not read: {listed(skipped)}.")
        if len(passages) < len(rows):
            remarks.append("Tables were queried and not read, and only their first 2 MB are searched for words.")
        remarks += await asyncio.to_thread(_exact_mentions, self._question, (passage_of(*each) for each in rows))
        room -= await count_text(self._builder, f"{self._question} {' '.join(remarks)}") + 80
        notes = await self._notes_on(parts, room, names)
        if not notes:
            return Findings([], [f"All of {names} was read, and no notes on this were found.", *remarks[1:]])
        for _ in range(_MOST_ROUNDS):
            if len(notes) == 1 or await count_text(self._builder, passages_text(notes)) <= room:
                break
            groups = await self._parts(notes, keeps_files_apart=False, most_tokens=max(room // 2, 300))
            notes = await self._notes_on(groups, room, f"the notes on {names}") or notes
        return Findings(notes, remarks)

    async def _parts(
        self, passages: Sequence[Passage], *, keeps_files_apart: bool, most_tokens: int | None = None
    ) -> list[list[Passage]]:
        """Runs of passages that each fit a request. They are sized by bytes, and halved if a count disagrees."""
        most = min(most_tokens or self._part_tokens, self._part_tokens)
        sample = "".join(each.text for each in passages[:: len(passages) // 8 + 1])[: 2 * self._part_tokens]
        # A server's count is an estimate that changes, and other parts would not meet their notes again.
        tokens = await count_text(self._builder, sample)
        tokens = self._documents.sample_tokens.setdefault(key_for(self._builder.provider.origin, sample), tokens)
        bytes_per_token = len(sample.encode()) / max(1, tokens)
        runs = groupby(passages, lambda each: (each.key, each.file) if keeps_files_apart else None)
        return [part for _, run in runs for part in _packed(list(run), int(most * bytes_per_token))]

    async def _may_read(self, names: str, parts: Sequence[Sequence[Passage]]) -> bool:
        provider, choose = self._builder.provider, self._builder.memory.choose
        if len(parts) <= _MOST_PARTS_UNASKED or (not choose and not provider.host):
            return True
        tokens = sum(len(each.text.encode()) for part in parts for each in part) // 4
        amount = f"Reading all of {names} takes {counted(len(parts), 'request')}, of about {short_count(tokens)} tokens"
        if not choose:
            if self._builder.provider.preset.limits.max_cost is None:
                self._emit(Notice(f"{amount}, so only its best passages are sent.", "--max-cost allows it.", "warning"))
            return self._builder.provider.preset.limits.max_cost is not None
        answers = ("Use only the best passages", "Read all of it")
        return await choose("Read all of it?", f"{amount} in all. Esc stops it at any time.", answers) == answers[1]

    async def _notes_on(self, parts: Sequence[Sequence[Passage]], room: int, subject: str) -> list[Passage]:
        words = max(_FEWEST_WORDS, min(_MOST_WORDS, room // len(parts) // _TOKENS_PER_WORD))
        notes: list[Passage] = []
        for done, part in enumerate(parts):
            progress = Progress("scanning", f"{subject}, part {done + 1} of {len(parts)}", done, len(parts))
            notes += await self._note(part, words, progress)
        return notes

    async def _note(self, part: Sequence[Passage], words: int, progress: Progress) -> list[Passage]:
        builder, kept = self._builder, self._documents.notes
        task = (_SUMMARISE if self._is_a_summary else _LOOK).format(words=words)
        question = f"{_text_of(part)}\n\n[End of the text.]\n\nThe request: {self._question[:1000]}\n\n{task}"
        request = aside_request(builder, _SYSTEM, question, most_tokens := words * _TOKENS_PER_WORD)
        if len(part) > 1 and await builder.provider.count(request) > builder.budget.largest_request - most_tokens:
            halves = part[: len(part) // 2], part[len(part) // 2 :]
            return [note for half in halves for note in await self._note(half, words, progress)]
        if (key := key_for(builder.provider.origin, question)) not in kept:
            self._emit(progress)
            kept[key] = (await ask_aside(builder, request, self._emit)).text.strip()
        if not kept[key] or _NOTHING.fullmatch(kept[key]):
            return []
        text = kept[key] if kept[key].count(" ") < words else without_loose_end(kept[key]).strip()
        is_private = any(each.needs_consent for each in part)
        file, place = _span_of(part)
        return [replace(part[0], file=file, place=place, text=text, needs_consent=is_private, kind="notes")]


def _packed(passages: Sequence[Passage], most_bytes: int) -> Iterator[list[Passage]]:
    """Runs of about equal size, of which none is much over `most_bytes`."""
    sizes = [len(each.text.encode()) for each in passages]
    total = max(sum(sizes), 1)
    count = total // max(most_bytes, 1) + 1
    starts = accumulate(sizes, initial=0)
    for _, run in groupby(zip(starts, passages, strict=False), lambda pair: pair[0] * count // total):
        yield [passage for _, passage in run]


def _text_of(part: Sequence[Passage]) -> str:
    """The passages, with a label wherever the file or the page changes."""

    def label(passage: Passage) -> str:
        return passage.file if passage.kind == "text" and passage.place.startswith("line ") else passage.label

    return "\n\n".join(f"[{name}]\n" + "\n".join(each.text for each in run) for name, run in groupby(part, label))


def _span_of(part: Sequence[Passage]) -> tuple[str, str]:
    """The file and the place of a run of passages, such as "page 3 to page 9"."""
    first, last = part[0], part[-1]
    if first.file != last.file:
        return f"{first.file.partition(' to ')[0]} to {last.file.rpartition(' to ')[2]}", ""
    start, end = first.place.partition(" to ")[0], last.place.rpartition(" to ")[2]
    return first.file, " to ".join(filter(None, dict.fromkeys((start, end))))


def _exact_mentions(question: str, passages: Iterable[Passage]) -> list[str]:
    """Remarks on where the words that are asked about occur. A small model's notes miss some, and invent others."""
    wanted = {subject: set(terms_in(subject)) for subject in questions.subjects_of(question)[:_MOST_SUBJECTS]}
    found = {subject: list[Passage]() for subject, terms in wanted.items() if 0 < len(terms) <= _LONGEST_SUBJECT}
    files = set()
    for passage in passages if found else ():
        files.add(passage.file)
        terms = set(terms_in(passage.text))
        for subject in found:
            if wanted[subject] <= terms:
                found[subject].append(passage)
    remarks = []
    for subject, own in found.items():
        places = list(dict.fromkeys(each.label if len(files) == 1 else each.file for each in own))
        where = f"in exactly these: {listed(places, 40 // len(found))}" if places else "nowhere"
        remarks.append(f'A search of every word finds "{subject}" {where}.')
    return remarks
