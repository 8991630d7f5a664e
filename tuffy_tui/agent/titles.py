"""Having the chat's own model name it, so that a local chat's words stay local."""

import asyncio
import re
from contextlib import aclosing, suppress
from dataclasses import replace

from tuffy_tui.agent.asking import Asking
from tuffy_tui.agent.exchange import Exchange
from tuffy_tui.agent.journal import TITLE_LENGTH, Journal
from tuffy_tui.agent.runtime import Runtime
from tuffy_tui.context.conversation import ContextMessage
from tuffy_tui.context.prompts import TITLE_GRAMMAR, TITLE_INSTRUCTION, TITLE_OF_A_TEXT
from tuffy_tui.core.attachments import gist
from tuffy_tui.core.entries import Prompt, Reply
from tuffy_tui.core.errors import TuffyError
from tuffy_tui.core.events import Progress
from tuffy_tui.core.messages import Message, Request, Sampling
from tuffy_tui.engine.client import PreemptedError
from tuffy_tui.text.formatting import one_line

_SECONDS_OF_REST = 1.0
_LOCAL_TOKENS, _REMOTE_TOKENS = 32, 1024  # A remote model may reason first, whatever it is told.
_LOCAL_EXCERPT, _EXCERPT = 300, 800
_MOST_WORDS = 12


async def make_title(runtime: Runtime, journal: Journal) -> None:
    """If that fails, the start of the first message stays the title, which is no cause for a notice."""
    await asyncio.sleep(_SECONDS_OF_REST)
    provider = runtime.slot.provider
    replies = (entry.body for entry in reversed(journal.entries) if isinstance(entry.body, Reply))
    # Only the model that has just answered is sure to have been agreed to.
    if not (provider and provider.is_ready) or next(replies, Reply()).origin != provider.origin:
        return
    exchange = Exchange(runtime, journal, provider)
    with suppress(TuffyError):
        request = _request(exchange)
        while not (asking := await _asked(exchange, request)):
            await asyncio.sleep(_SECONDS_OF_REST)
        finish, title = asking.recorder.finish, title_in(asking.recorder.text)
        if title and finish and finish.stop == "end":
            await journal.store(lambda store: store.rename(journal.info.id, title, by="model"))
            await journal.reread_info()


async def _asked(exchange: Exchange, request: Request) -> Asking | None:
    """`None` if it had to give way to the user."""
    asking = Asking(exchange, request, await exchange.provider.count(request), lambda _: None, may_retry=False)
    try:
        async with aclosing(asking.events(Progress("waiting"))) as events:
            async for _ in events:
                pass
    except PreemptedError:
        return None
    finally:
        if not exchange.provider.is_local:
            await asking.charge()
    return asking


def title_in(answer: str) -> str:
    """Empty if the model went on chatting instead."""
    line = re.sub(r"(?i)^\W*title\W*:", "", answer.strip()).strip().partition("\n")[0]
    title = line.strip(" \t\"'“”‘’«»*_#`.。")
    return one_line(title, TITLE_LENGTH) if len(title.split()) <= _MOST_WORDS else ""


def _request(exchange: Exchange) -> Request:
    """A local model has the chat in its cache, and reads only the question. A server is sent the least that will do."""
    said = [entry.body for entry in exchange.journal.entries if isinstance(entry.body, Prompt | Reply)]
    excerpts = [gist(each.text)[:_EXCERPT] for each in said if each.text.strip()][:2]
    if exchange.provider.is_local:
        whole, question = exchange.conversation(), TITLE_OF_A_TEXT + "\n\n".join(excerpts)[:_LOCAL_EXCERPT]
        request = whole.with_only([*whole.said, ContextMessage("", Message("user", question))]).request()
        sampling = Sampling(0, max_tokens=_LOCAL_TOKENS)
        request = replace(request, sampling=sampling, grammar=TITLE_GRAMMAR, may_call=False)
        return replace(request, is_aside=True, is_background=True)
    text = "\n\n".join(["A chat starts like this:", *excerpts, TITLE_INSTRUCTION])
    messages = (Message("system", "You give chats their titles."), Message("user", text))
    return Request(messages, exchange.conversation().setup.date, Sampling(max_tokens=_REMOTE_TOKENS))
