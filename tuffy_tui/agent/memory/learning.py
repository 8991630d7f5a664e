"""Working through memory's queue with the chat's model, while the user is idle. It can be cancelled at any point."""

import asyncio
import time
from collections.abc import Sequence
from contextlib import aclosing
from dataclasses import replace
from sqlite3 import Connection

from tuffy_tui.agent.memory.remembering import EVERYTHING, allowance, folder_for, notice_of
from tuffy_tui.agent.model.aside import ask_aside
from tuffy_tui.agent.model.request_builder import RequestBuilder
from tuffy_tui.context.conversation import ContextMessage
from tuffy_tui.core.entries import Prompt, Reply
from tuffy_tui.core.errors import LimitReachedError, StoreError, TuffyError
from tuffy_tui.core.events import Emit, Notice
from tuffy_tui.core.memories import Memory
from tuffy_tui.core.messages import Message, Request, Sampling
from tuffy_tui.memory import episodes, extraction, facts
from tuffy_tui.memory.facts import Saved
from tuffy_tui.providers.base import TextChunk
from tuffy_tui.store import catalog, codec, memories, memory_jobs, reading
from tuffy_tui.store.memory_jobs import MemoryJob

# A request of its own has the chat's cache copied aside, and put back when the user returns. That must stay quick.
LARGEST_CHAT_TO_SET_ASIDE = 1500
_REMOTE_TOKENS = 1024  # A remote model may reason first, whatever it is told.
_SYSTEM = Message("system", "You keep notes on chats.")


class _NotNowError(Exception):
    """The work waits for a shorter chat, a new one, or another model."""


async def learn(chat: RequestBuilder, emit: Emit) -> None:
    """Do the queued jobs. It raises `PreemptedError` if it had to give way, and the rest stays queued."""
    provider, memory = chat.provider, chat.memory
    if not await _may_work(chat):
        return
    due = [
        each
        for each in await chat.history.store(lambda store: store.read(memory_jobs.due))
        if provider.host in ("", each.host)
    ]
    if due and (allowed := await allowance(memory, provider)) != EVERYTHING:
        if not allowed and (topic := f"learning from {provider.host}") not in memory.shown_notices:
            memory.shown_notices.add(topic)
            emit(Notice(f"Tuffy does not pick out facts with a model at {provider.host}.", "/memory remote allows it."))
        return
    for job in due:
        try:
            await (_extract(chat, job, emit) if job.job == "facts" else _summarise(chat, job))
        except _NotNowError:
            continue
        except (StoreError, LimitReachedError):
            return
        except TuffyError:
            await _note_failure(chat, job)
            return
        await memory.search().embed_some()


async def _note_failure(chat: RequestBuilder, job: MemoryJob) -> None:
    await chat.history.store(lambda store: store.write(lambda db: memory_jobs.fail(db, job)))


async def _may_work(chat: RequestBuilder) -> bool:
    settings, provider = chat.config.settings, chat.provider
    if not (provider.is_ready and settings.memory.learn and settings.speed.background):
        return False
    return bool(provider.host) or await chat.config.allows_background_work()


async def _extract(chat: RequestBuilder, job: MemoryJob, emit: Emit) -> None:
    def read(db: Connection) -> tuple[str, float, str, list[Memory]]:
        query = "SELECT kind, body, entries.created, folder FROM entries JOIN sessions ON session = sessions.id"
        row = db.execute(f"{query} WHERE session = ? AND entries.id = ?", (job.session, job.entry)).fetchone()
        is_wanted = row and not memories.is_forgotten(db, job.entry, row[2]) and memory_jobs.is_on_branch(db, job)
        body = codec.decode(*row[:2]) if is_wanted else None
        known = memories.where(db, "session = ? AND entry = ? AND kind = 'fact'", job.session, job.entry)
        return (body.text, row[2], row[3], known) if isinstance(body, Prompt) else ("", 0, "", [])

    text, created, folder, known = await chat.history.store(lambda store: store.read(read))
    found = []
    for sentence in extraction.statements(text):
        if any(extraction.says(sentence, each.text) for each in known):  # The model has saved it already.
            continue
        if parts := await judge(chat, sentence):
            fact = facts.fact_from(sentence, folder_for(folder, sentence), "noticed", job.session, job.entry, parts)
            found.append(fact._replace(created=created, updated=created))

    def keep(db: Connection) -> list[Saved]:
        return [facts.save(db, fact) for fact in found] if memory_jobs.finish(db, job) else []

    async def finish() -> None:
        for saved in await chat.history.store(lambda store: store.write(keep)):
            if saved.outcome != "known":
                emit(notice_of(saved))

    await asyncio.shield(finish())  # What is saved is always told of.


async def judge(chat: RequestBuilder, sentence: str) -> tuple[str, str] | None:
    """The subject and the value, if the model takes it for a lasting fact."""
    answer = await _ask(chat, extraction.question(sentence), extraction.grammar(sentence), extraction.MOST_TOKENS)
    return extraction.verified(sentence, answer)


async def _summarise(chat: RequestBuilder, job: MemoryJob) -> None:
    if await _would_lose_its_cache(chat):
        raise _NotNowError

    def read(db: Connection) -> tuple[list[episodes.Turn], set[str]]:
        if not catalog.exists(db, job.session):
            return [], set()
        entries = reading.branch(db, job.session, reading.leaf_of(db, job.session))
        hosts = {entry.body.host for entry in entries if isinstance(entry.body, Reply)}
        return episodes.unforgotten(db, episodes.turns_of(entries)), hosts

    turns, hosts = await chat.history.store(lambda store: store.read(read))
    if chat.provider.host and hosts - {chat.provider.host}:  # It may never have seen the turns that went elsewhere.
        raise _NotNowError
    answer = ""
    if is_wanted := episodes.is_worth_a_summary(turns):
        question = [episodes.summary_question(turns)]
        answer = await _ask(chat, question, episodes.SUMMARY_GRAMMAR, episodes.SUMMARY_TOKENS)

    def keep(db: Connection) -> None:
        if memory_jobs.finish(db, job) and is_wanted:
            episodes.keep_summary(db, catalog.find(db, job.session), turns, episodes.summary_in(answer, turns))

    await chat.history.store(lambda store: store.write(keep))


async def _would_lose_its_cache(chat: RequestBuilder) -> bool:
    """Whether a separate request would cost the chat its KV cache.

    A server on this machine may have just one, and cannot set it aside.
    """
    if not chat.provider.is_local:
        return not chat.provider.host and chat.history.has_begun
    return await chat.count(chat.conversation(chat.due_setup())) > LARGEST_CHAT_TO_SET_ASIDE


async def _ask(chat: RequestBuilder, messages: Sequence[Message], grammar: str, tokens: int) -> str:
    """Ask the model and return its text. If need be, the question follows the chat, which is cached."""
    provider = chat.provider
    request = Request((_SYSTEM, *messages), time.strftime("%Y-%m-%d"))
    if chat.history.has_begun and await _would_lose_its_cache(chat):
        whole = chat.conversation()
        request = whole.with_only([*whole.said, *(ContextMessage("", message) for message in messages)]).request()
    if await provider.count(request) + tokens > provider.window:
        raise _NotNowError
    if provider.is_local:
        request = replace(request, sampling=Sampling(0, max_tokens=tokens), grammar=grammar, may_call=False)
        async with aclosing(provider.stream(replace(request, is_aside=True, is_background=True))) as chunks:
            return "".join(
                [each.text async for each in chunks if isinstance(each, TextChunk) and not each.is_reasoning]
            )
    request = replace(request, sampling=Sampling(max_tokens=_REMOTE_TOKENS))
    return (await ask_aside(chat, request, lambda _: None, may_retry=False)).text
