"""Asking the chat's model something that is no part of the chat."""

from datetime import date

from tuffy_tui.agent.model.call import ModelCall
from tuffy_tui.agent.model.request_builder import RequestBuilder
from tuffy_tui.core.entries import Reply
from tuffy_tui.core.events import Emit
from tuffy_tui.core.messages import Message, Request, Sampling

_REASONING_ALLOWANCE = 4096  # A remote model may reason first, whatever it is told.


def aside_request(builder: RequestBuilder, system: str, question: str, most_tokens: int, grammar: str = "") -> Request:
    """A request that leaves the chat's cache as it is. Only a local model is held to `grammar`."""
    is_local, messages = builder.provider.is_local, (Message("system", system), Message("user", question))
    remote_tokens = min(most_tokens + _REASONING_ALLOWANCE, builder.provider.window // 4)
    sampling = Sampling(0, max_tokens=most_tokens) if is_local else Sampling(max_tokens=remote_tokens)
    think = False if is_local else None
    return Request(messages, date.today().isoformat(), sampling, think, is_aside=True, grammar=grammar)


async def ask_aside(builder: RequestBuilder, request: Request, emit: Emit, *, may_retry: bool = True) -> Reply:
    """Make the request and return its reply, which is not shown. What it costs is charged to the chat."""
    model_call = ModelCall(builder, request, await builder.provider.count(request), emit, may_retry=may_retry)
    await model_call.run_aside()
    return model_call.recorder.reply()
