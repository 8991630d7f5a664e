"""The token loop, with speculative decoding."""

import time
from collections import deque
from collections.abc import Iterable, Sequence
from contextlib import closing
from typing import Any, Protocol

import numpy as np

from tuffy_tui.core.events import ReasoningDelta, TextWasReasoning
from tuffy_tui.core.messages import Request
from tuffy_tui.core.reasoning import Delta
from tuffy_tui.engine.child.draft_rollback import DraftRollback
from tuffy_tui.engine.child.drafter import Drafter
from tuffy_tui.engine.child.kv_cache import Cache
from tuffy_tui.engine.child.native import Pointer, api
from tuffy_tui.engine.child.probabilities import TokenScorer
from tuffy_tui.engine.child.sampler import Sampler
from tuffy_tui.engine.child.token_chooser import TokenChooser
from tuffy_tui.engine.child.vocabulary import Vocabulary
from tuffy_tui.engine.limits import SMALLEST_BATCH
from tuffy_tui.engine.options import LoadOptions
from tuffy_tui.engine.protocol import CancelledError, Job, Json
from tuffy_tui.engine.tool_calls.reader import merged

LONGEST_UNBROKEN_SECONDS = 0.05
_TOKENS_KEPT_FOR_THE_ANSWER = 1024
_NO_ABORT = api.ggml_abort_callback()


class LoadedModel(Protocol):
    """What the token loop uses of a `Model`."""

    context: Pointer
    vocabulary: Vocabulary
    cache: Cache
    options: LoadOptions
    window: int


def logits_at(model: LoadedModel, index: int) -> Any:
    """The logits of a token in the last batch. They are a view, which the next batch overwrites."""
    return np.ctypeslib.as_array(api.llama_get_logits_ith(model.context, index), (model.vocabulary.size,))


def score_reply(model: LoadedModel, tokens: Sequence[int], scorer: TokenScorer, job: Job, *, has_ended: bool) -> Json:
    """Score a reply's tokens, in batches. The cache holds its prompt, which has just been prefilled."""
    last = logits_at(model, -1).copy()
    for start in range(0, len(tokens), SMALLEST_BATCH):
        job.stop_if_cancelled()
        job.report(read=start, total=len(tokens), cached=0)
        model.cache.extend(batch := tokens[start : start + SMALLEST_BATCH])
        rows = [last, *(logits_at(model, index) for index in range(len(batch)))]
        for token, row in zip(batch, rows, strict=False):
            scorer.add(token, row, row)
        last = rows[-1].copy()
    if has_ended:
        endings = [token for token in model.vocabulary.controls if model.vocabulary.ends_reply(token)]
        scorer.add(max([model.vocabulary.eos, *endings], key=lambda token: last[token]), last, last)
    return {"stop": "end", "tokens": 0, "reasoning_cut": "", **scorer.take()}


def write_reply(
    model: LoadedModel,
    request: Request,
    writer: TokenChooser,
    job: Job,
    first_logits: Any,
    given: Sequence[int],
    scorer: TokenScorer | None,
) -> Json:
    """Generate a reply into the cache, which holds the prompt. Without `first_logits`, that has just been prefilled.

    The reply starts with the tokens `given`, which the cache holds too, unless one ends the reply.
    """
    has_ended = bool(given) and model.vocabulary.ends_reply(given[-1])
    stop, limit = "end", request.sampling.max_tokens
    room = min(model.window - len(model.cache.tokens), limit or model.window)
    # Reasoning always leaves some room for the answer.
    budget = min(request.sampling.reasoning_budget or room, room - min(room // 4, _TOKENS_KEPT_FOR_THE_ANSWER))

    def scored() -> Json:
        return scorer.take() if scorer else {}

    def report(deltas: Iterable[Delta]) -> None:
        for delta in deltas:
            if isinstance(delta, TextWasReasoning):
                job.report(was_reasoning=True)
            else:
                is_reasoning = isinstance(delta, ReasoningDelta)
                job.report(text=delta.text, reasoning=is_reasoning, tokens=len(writer.tokens), **scored())

    with (
        closing(Sampler(request.sampling, model.vocabulary, request.grammar)) as sampler,
        closing(_Stepper(model, job, is_background=request.is_background)) as stepper,
    ):
        logits = stepper.logits() if first_logits is None else first_logits
        if scorer:
            scorer.add_given(given)
        replayed = writer.start_with(given[:-1] if has_ended else given, sampler)
        report(merged(replayed))
        while not (has_ended or writer.has_stopped) and (deltas := writer.write(sampler, logits)) is not None:
            if scorer:
                scorer.add(writer.tokens[-1], logits, writer.offered)
            report(deltas)
            if writer.is_calling:
                job.report(calling=len(writer.tokens), **scored())
            stepper.step(writer.tokens[-1], room - len(writer.tokens))
            job.stop_if_cancelled()
            if writer.has_stopped:
                break
            if len(writer.tokens) >= room:
                stop = "max_tokens" if len(writer.tokens) == limit else "window"
                break
            if writer.is_looping:
                stop = "repeating"
                break
            if job.is_hurried or len(writer.tokens) >= budget:
                writer.end_reasoning("asked" if job.is_hurried else "budget")
            logits = stepper.logits()
        if scorer and writer.ending is not None:
            scorer.add(writer.ending, logits, writer.offered)
    report(writer.finish(is_cut_off=stop != "end"))
    counts = {"tokens": len(writer.tokens), "drafted": stepper.drafted}
    return {"stop": stop, **counts, "reasoning_cut": writer.reasoning_cut, **writer.calls(), **scored()}


class _Stepper:
    """Gives the logits after each token. A draft only computes some early, and never changes what is sampled."""

    def __init__(self, model: LoadedModel, job: Job, *, is_background: bool) -> None:
        self.drafted = 0
        self._is_background = is_background
        self._model = model
        self._job = job
        self._rollback = None if model.cache.can_drop else DraftRollback(model.cache, model.context)
        loses_whole_drafts = self._rollback is not None and self._rollback.loses_whole_drafts
        drafter = Drafter(model.cache.tokens, model.window, loses_whole_drafts=loses_whole_drafts)
        self._drafter = drafter if model.options.drafting else None
        self._draft: deque[int] = deque()

    def logits(self) -> Any:
        return logits_at(self._model, -1 - len(self._draft))

    def step(self, token: int, room: int) -> None:
        """Evaluate `token`, unless the draft already has. `room` is how many tokens may follow it."""
        if self._drafter is None:
            self._advance(token, [])
            return
        self._drafter.follow(token)
        if self._draft and self._draft[0] == token:
            self._draft.popleft()
            self.drafted += 1
        elif lost := self._discard_draft():
            self._evaluate([*lost, token])
        else:
            draft, started = self._drafter.draft(room), time.perf_counter()
            self._advance(token, draft)
            self._drafter.record_time(1 + len(self._draft), time.perf_counter() - started)

    def close(self) -> None:
        """Remove the unused draft from the cache. After a cancel, the cache may end a little short of the reply."""
        if (lost := self._discard_draft()) and not self._job.cancelled:
            self._model.cache.extend(lost)

    def _advance(self, token: int, draft: list[int]) -> None:
        if (draft or self._is_abortable(1)) and (self._rollback is None or self._rollback.mark()):
            self._evaluate([token, *draft])
            self._draft += draft
        else:
            self._model.cache.append(token)

    def _is_abortable(self, size: int) -> bool:
        """Whether to set the abort callback. It slows decoding, so only slow drafts and background work have it."""
        is_slow = size > 1 and self._drafter is not None and self._drafter.seconds_for(size) > LONGEST_UNBROKEN_SECONDS
        return (is_slow or self._is_background) and not self._model.options.gpu_layers

    def _discard_draft(self) -> list[int]:
        """Drop the rest of the draft. Returns the reply's tokens that had to be dropped with it."""
        wrong = len(self._draft)
        self._draft.clear()
        if wrong and self._rollback:
            return self._rollback.drop(wrong)
        self._model.cache.drop(wrong)
        return []

    def _evaluate(self, tokens: list[int]) -> None:
        model, context = self._model, self._model.context
        abort = api.ggml_abort_callback(lambda _: self._job.cancelled) if self._is_abortable(len(tokens)) else _NO_ABORT
        api.llama_set_abort_callback(context, abort, None)
        try:
            model.cache.extend(tokens)
        except CancelledError:
            if self._rollback:  # From any other cache, llama.cpp takes an aborted batch out itself.
                self._rollback.restore()
            raise
        finally:
            api.llama_set_abort_callback(context, _NO_ABORT, None)
