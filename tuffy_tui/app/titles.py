"""Making a chat's title. Its own model writes it, so that a local chat's words stay local."""

import asyncio
import re
from contextlib import suppress
from dataclasses import replace
from itertools import islice

from tuffy_tui.agent.agent import Agent
from tuffy_tui.agent.history.history import TITLE_LENGTH
from tuffy_tui.agent.model.call import ModelCall
from tuffy_tui.agent.model.request_builder import RequestBuilder
from tuffy_tui.context.conversation import ContextMessage
from tuffy_tui.context.prompts import TITLE_GRAMMAR, TITLE_INSTRUCTION, TITLE_OF_A_TEXT
from tuffy_tui.context.state import latest
from tuffy_tui.core.attachments import gist
from tuffy_tui.core.entries import Prompt, Reply
from tuffy_tui.core.errors import TuffyError
from tuffy_tui.core.messages import Message, Request, Sampling
from tuffy_tui.engine.client import PreemptedError
from tuffy_tui.text.formatting import one_line

SECONDS_OF_REST = 1.0
_LOCAL_TOKENS, _REMOTE_TOKENS = 32, 1024  # A remote model may reason first, whatever it is told.
_LOCAL_EXCERPT, _EXCERPT = 300, 800
_MOST_WORDS = 12


async def make_title(agent: Agent) -> None:
    """Ask for a title and save it. If that fails, the start of the first message stays the title."""
    await agent.idle.pause(SECONDS_OF_REST)
    provider, history = agent.model.provider, agent.history
    # Only the model that has just answered is sure to have the user's consent.
    if not (provider and provider.is_ready) or (latest(Reply, history.entries) or Reply()).origin != provider.origin:
        return
    builder = agent.builder_for(provider)
    with suppress(TuffyError):
        request = _request(builder)
        while not (model_call := await _ask(builder, request)):
            await asyncio.sleep(SECONDS_OF_REST)
        finish, title = model_call.recorder.finish, title_in(model_call.recorder.text)
        if title and finish and finish.stop == "end":
            await history.store(lambda store: store.rename(history.info.id, title, by="model"))
            await history.reread_info()


async def _ask(builder: RequestBuilder, request: Request) -> ModelCall | None:
    """Send the request. `None` if the user's own work preempted it."""
    model_call = ModelCall(builder, request, await builder.provider.count(request), lambda _: None, may_retry=False)
    with suppress(PreemptedError):
        await model_call.run_aside()
        return model_call
    return None


def title_in(answer: str) -> str:
    """The title in a model's answer. Empty if the model went on chatting instead."""
    line = re.sub(r"(?i)^\W*title\W*:", "", answer.strip()).strip().partition("\n")[0]
    title = line.strip(" \t\"'“”‘’«»*_#`.。")
    return one_line(title, TITLE_LENGTH) if len(title.split()) <= _MOST_WORDS else ""


def _request(builder: RequestBuilder) -> Request:
    """The request for a title. A local one extends the cached chat, and a server gets only two short excerpts."""
    texts = (entry.body.text for entry in builder.history.entries if isinstance(entry.body, Prompt | Reply))
    excerpts = [gist(text)[:_EXCERPT] for text in islice(filter(str.strip, texts), 2)]
    if builder.provider.is_local:
        whole, question = builder.conversation(), TITLE_OF_A_TEXT + "\n\n".join(excerpts)[:_LOCAL_EXCERPT]
        request = whole.with_only([*whole.said, ContextMessage("", Message("user", question))]).request()
        sampling = Sampling(0, max_tokens=_LOCAL_TOKENS)
        request = replace(request, sampling=sampling, grammar=TITLE_GRAMMAR, may_call=False)
        return replace(request, is_aside=True, is_background=True)
    text = "\n\n".join(["A chat starts like this:", *excerpts, TITLE_INSTRUCTION])
    messages = (Message("system", "You give chats their titles."), Message("user", text))
    return Request(messages, builder.conversation().setup.date, Sampling(max_tokens=_REMOTE_TOKENS))
