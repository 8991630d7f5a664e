"""Asking a model for a summary, and showing it as it comes."""

from collections.abc import Callable
from contextlib import aclosing
from dataclasses import replace

from tuffy_tui.agent.model.call import ModelCall
from tuffy_tui.agent.model.request_builder import RequestBuilder
from tuffy_tui.context.conversation import Conversation
from tuffy_tui.context.summary import Summariser, without_loose_end
from tuffy_tui.core.errors import ProviderError
from tuffy_tui.core.events import Emit, Progress, ReasoningDelta, TextDelta
from tuffy_tui.core.messages import Request, Sampling

_TEMPERATURE = 0.2
_REPEAT_PENALTY = 1.1  # Small models otherwise fill a summary with one sentence.
_REASONING_ALLOWANCE = 2048  # Some models cannot be told not to think.


def summary_request(builder: RequestBuilder, conversation: Conversation, tokens: int, most: int) -> Request:
    sampling = Sampling(max_tokens=min(builder.provider.window - tokens, most + _REASONING_ALLOWANCE))
    request = replace(conversation.request(), sampling=sampling)
    if not builder.provider.is_local:  # A server may refuse the rest, or drop its cache for it.
        return request
    sampling = replace(sampling, temperature=_TEMPERATURE, repeat_penalty=_REPEAT_PENALTY, reasoning_budget=0)
    return replace(request, sampling=sampling, may_call=False)


def summariser_for(builder: RequestBuilder, most: int, emit: Emit, show: Callable[[str], None]) -> Summariser:
    window = builder.provider.window
    most = min(most, window // 6)

    async def ask(conversation: Conversation) -> str | None:
        tokens = await builder.count(conversation)
        request = summary_request(builder, conversation, tokens, most)
        model_call = ModelCall(builder, request, tokens, emit)
        try:
            summary = await _written(model_call, most, emit, show)
        finally:
            await model_call.charge()
        finish = model_call.recorder.finish
        if finish and finish.calls and request.tools:
            return None
        if not summary.strip():
            raise ProviderError("The model wrote an empty summary.", "Try /compact again, or pick another model.")
        return (summary if finish and finish.stop == "end" else without_loose_end(summary)).strip()

    return Summariser(window, most, builder.count, ask)


async def _written(model_call: ModelCall, most: int, emit: Emit, show: Callable[[str], None]) -> str:
    recorder, reasoned = model_call.recorder, 0
    async with aclosing(model_call.events(Progress("summarising"))) as events:
        async for event in events:
            written = recorder.usage.output_tokens
            match event:
                case Progress("reading"):
                    emit(Progress("summarising") if event.done == event.total else replace(event, subject="the chat"))
                case Progress("queued"):
                    emit(event)
                case ReasoningDelta():
                    reasoned = written
                case TextDelta() if written - reasoned > most:
                    # A server may send more in one piece than the whole summary may hold.
                    return recorder.text[: len(recorder.text) * most // (written - reasoned)]
                case TextDelta():
                    show(recorder.text)
                case _:
                    emit(event)
    return recorder.text
