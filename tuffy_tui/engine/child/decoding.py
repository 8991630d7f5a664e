"""The token loop."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

from tuffy_tui.core.events import ReasoningDelta, TextDelta
from tuffy_tui.core.messages import Request
from tuffy_tui.engine.child.sampler import sampler_chain
from tuffy_tui.engine.child.writer import Writer
from tuffy_tui.engine.wire import Job, Json

if TYPE_CHECKING:
    from tuffy_tui.engine.child.model import Model


def write_reply(model: "Model", request: Request, writer: Writer, job: Job) -> Json:
    """The cache holds the prompt, with the logits of its last token. It ends holding the reply too."""
    stop = "end"

    def report(deltas: Iterable[TextDelta | ReasoningDelta]) -> None:
        for delta in deltas:
            job.report(text=delta.text, reasoning=isinstance(delta, ReasoningDelta), tokens=len(writer.tokens))

    with sampler_chain(request.sampling, model.vocabulary, request.grammar) as sampler:
        while (deltas := writer.write(sampler, model.context)) is not None:
            report(deltas)
            if writer.is_calling:
                job.report(calling=len(writer.tokens))
            model.cache.append(writer.tokens[-1])
            job.stop_if_cancelled()
            is_at_limit = len(writer.tokens) == request.sampling.max_tokens
            if is_at_limit or len(model.cache.tokens) >= model.window:
                stop = "max_tokens" if is_at_limit else "window"
                break
    report(writer.finish(is_cut_off=stop != "end"))
    return {"stop": stop, "tokens": len(writer.tokens), **writer.calls()}
