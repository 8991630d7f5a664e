"""A loaded model. Nothing is ever freed: the process ends with the model."""

from collections.abc import Callable, Iterator
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple

from tuffy_tui.core.errors import ContextOverflowError, TemplateError
from tuffy_tui.core.messages import Message, Request
from tuffy_tui.engine import template
from tuffy_tui.engine.child.call_choice import CallChoice
from tuffy_tui.engine.child.decoding import logits_at, score_reply, write_reply
from tuffy_tui.engine.child.image_tokens import cut_before
from tuffy_tui.engine.child.kv_cache import Cache, shared_prefix
from tuffy_tui.engine.child.loading import load_weights, make_context
from tuffy_tui.engine.child.native import Pointer, api
from tuffy_tui.engine.child.probabilities import TokenScorer
from tuffy_tui.engine.child.prompt_images import PromptImages
from tuffy_tui.engine.child.reply_start import StartSpeller
from tuffy_tui.engine.child.snapshot_manager import SnapshotManager, model_key
from tuffy_tui.engine.child.token_chooser import TokenChooser
from tuffy_tui.engine.child.vocabulary import Vocabulary
from tuffy_tui.engine.options import LoadOptions
from tuffy_tui.engine.protocol import CancelledError, Job, Json, SnapshotSettings
from tuffy_tui.engine.tool_calls.prompt_renderer import PromptRenderer
from tuffy_tui.text.formatting import without_last_word

_ANY_TEXT = "\x01"


class _SavedLogits(NamedTuple):
    """A prompt that was prefilled to its very end ahead of time, and the logits of its reply's first token."""

    prompt: list[int]
    logits: Any


class Model:
    def __init__(
        self,
        options: LoadOptions,
        on_progress: Callable[[float], bool] = lambda _: True,
        snapshots: SnapshotSettings | None = None,
    ) -> None:
        self.options = options
        self.window = options.window
        weights = load_weights(options, on_progress)
        self.vocabulary = Vocabulary(weights)
        source = options.chat_template or self._own_template(weights)
        self.template = template.ChatTemplate(source, self.vocabulary.bos_text, self.vocabulary.eos_text)
        self.context = make_context(weights, options)
        self.cache = Cache(weights, self.context, on_gpu=options.gpu_layers > 0, fixed_threads=options.fixed_threads)
        self.snapshots = SnapshotManager(self.cache, options, snapshots)
        self.images = PromptImages(weights, options)
        vocabulary = self.vocabulary
        self.renderer = PromptRenderer(self.template, vocabulary.escape, vocabulary.spellings, vocabulary.endings)
        markers = "\n".join([*self.renderer.framing.markers, *self.renderer.framing.after_answer])
        self._silent = self._controls_outside(markers)
        self._silent_with_tools = self._controls_outside(markers + self.renderer.syntax.text)
        self._saved: _SavedLogits | None = None
        folder = Path(snapshots.folder).with_name("call-thresholds") if snapshots and snapshots.most_bytes else None
        self.call_choice = CallChoice(vocabulary, self.renderer, f"{model_key(options)}{source}", folder)

    def tokens_for(self, request: Request, *, open_reply: bool = True) -> list[int]:
        return self._encode(self._render(request, open_reply=open_reply))

    def count(self, request: Request) -> int:
        written = self.vocabulary.spell_out(request.written) if request.written else ()
        start = request.start
        given = start.tokens or self.vocabulary.spell_out(start.reasoning + start.text) if start else ()
        return len(self.tokens_for(request)) + len(written) + len(given)

    def text_for(self, request: Request) -> str:
        runs = [
            b"[image: %d tokens]" % len(list(run)) if is_picture else b"".join(map(self.vocabulary.piece, run))
            for is_picture, run in groupby(self.tokens_for(request), lambda token: token < 0)
        ]
        return b"".join(runs).decode(errors="replace") + request.written

    def generate(self, request: Request, job: Job) -> Json:
        if self._is_better_without_tools(request, job):
            job.report(without_tools=True)
            request = replace(request, tools=(), likely_tools=None, is_aside=True)
        if is_prefilled := bool(request.prefill) and not (request.start or self.renderer.reasoning.is_on(request)):
            request = replace(request, written=request.prefill)
        self.snapshots.load_spelling(request.session)
        rendered = self._render(request)
        prompt = self._encode(rendered)
        if request.written:
            as_written = self.cache.suspended.tokens if self.cache.suspended else self.cache.tokens
            prompt = self.vocabulary.respell(prompt + self.vocabulary.spell_out(request.written), as_written)
        given = self._given_tokens(request, rendered, prompt)
        scored = request.start if request.start and request.start.is_only_scored else None
        size = len(prompt) + len(given)
        if not scored:
            prompt = [*prompt, *(token for token in given if not self.vocabulary.ends_reply(token))]
        if size >= self.window + bool(scored):  # Writing needs room for one more.
            cause = f"The request has {size:,} tokens, and the window holds {self.window:,}."
            raise ContextOverflowError(cause, "Use /compact or /new, or raise --context.")
        self.snapshots.restore_for(request.session, prompt, lambda: job.cancelled, is_urgent=not request.is_background)
        first_logits = None if request.is_aside or scored else self.saved_logits(prompt)
        if first_logits is not None:
            self.snapshots.history = self._saved = None
            job.report(read=len(prompt), total=len(prompt), cached=len(prompt))
        elif not request.is_aside:
            self.cache.rewind_for(prompt)
            self.snapshots.history = None
        elif self.cache.is_too_large_to_preserve(prompt):
            self.snapshots.save(lambda: job.cancelled)
        silent = self._silent_with_tools if request.tools and not request.grammar else self._silent
        with self.cache.preserved(prompt, may_grow=not request.is_background) if request.is_aside else nullcontext():
            if first_logits is None:
                self._read(request, rendered, prompt, len(prompt), job, is_ahead=False)
            scorer = TokenScorer(self.vocabulary, self.renderer.reader(rendered, ())) if request.wants_tokens else None
            if scored and scorer:
                return score_reply(self, given, scorer, job, has_ended=scored.has_ended)
            threshold, may_open_a_call = None, request.may_call and not (given or self._starts_by_reasoning(rendered))
            # A JSON answer starts like a call without its marker, so only a cue tells that a call is meant.
            may_want_a_call = request.likely_tools if request.schema else request.likely_tools is not None
            if may_want_a_call and may_open_a_call:
                first_logits = logits_at(self, -1).copy() if first_logits is None else first_logits
                threshold = self._call_threshold(request, first_logits, job)
                if self.cache.tokens != prompt:  # The cache was too large to preserve.
                    self._read(request, rendered, prompt, len(prompt), job, is_ahead=False)
            if is_prefilled:
                job.report(text=request.prefill, reasoning=False, tokens=0)
                if scorer:
                    scorer.add_given(self.vocabulary.spell_out(request.prefill))
            writer = TokenChooser(
                self.vocabulary, self.renderer, self.call_choice, rendered, request, silent, threshold
            )
            try:
                done = write_reply(self, request, writer, job, first_logits, given, scorer)
                return done | {"encoded": self.images.encoder.encoded}
            finally:
                writer.close()
                if not (request.is_aside or request.is_background):
                    self.snapshots.set_spelling(request.session, self.cache.tokens)

    def read_ahead(self, request: Request, job: Job, *, is_whole: bool = False) -> Json:
        """Prefill the part of a request that more typing cannot change, or all of it if the last message `is_whole`."""
        self.snapshots.load_spelling(request.session)
        *earlier, last = request.messages
        continued = replace(last, text=without_last_word(last.text) + _ANY_TEXT)
        rendered = self._render(request)
        prompt = self._encode(rendered)
        longer = prompt if is_whole else self.tokens_for(replace(request, messages=(*earlier, continued)))
        stable = cut_before(prompt, min(shared_prefix(prompt, longer), len(prompt) - 1, self.window - 1))
        self.snapshots.restore_for(request.session, prompt, lambda: job.cancelled, is_urgent=False)
        # What the cache has past that stays for now: a composer is emptied just before its message is sent.
        kept = self.cache.reusable(prompt)
        if kept < stable and len(self.cache.tokens) - kept > self.window // 8:  # The guess may be wrong.
            self.snapshots.save(lambda: job.cancelled)
        without_draft = replace(request, messages=(*earlier, replace(last, text=_ANY_TEXT, images=())))
        self.snapshots.history = lambda: self.tokens_for(without_draft)
        # A cache with checkpoints could not go back by one token, as another try at the reply would need.
        if is_whole and stable == len(prompt) - 1 < self.window - 1 and not self.cache.needs_checkpoints:
            if self.saved_logits(prompt) is None:
                self._read(request, rendered, prompt, len(prompt), job, is_ahead=True)
                self._saved = _SavedLogits(prompt, logits_at(self, -1).copy())
        elif kept < stable:
            self._read(request, rendered, prompt, stable, job, is_ahead=True)
        return {}

    def _given_tokens(self, request: Request, rendered: str, prompt: list[int]) -> list[int]:
        if not request.start:
            return []
        spelled = self.snapshots.spellings.get(request.session) or self.cache.tokens
        written = spelled[len(prompt) :] if spelled[: len(prompt)] == prompt else []
        return StartSpeller(self.vocabulary, self.renderer).tokens(self.images.marked(request), rendered, written)

    def _starts_by_reasoning(self, rendered: str) -> bool:
        return self.renderer.framing.closer_due(rendered) is not None

    def _call_threshold(self, request: Request, logits: Any, job: Job) -> float | None:
        """The threshold for starting with a call, or `None` if the model needs no help to decide."""
        is_undecided = self.call_choice.is_undecided(logits, has_cue=bool(request.likely_tools))
        return self.call_choice.threshold(request, partial(self._first_logits, job)) if is_undecided else None

    def _is_better_without_tools(self, request: Request, job: Job) -> bool:
        """Whether to withhold the tools. A model unsure of them fixes far more bugs when it just prints the code."""
        may_drop = request.can_do_without_tools and not self.renderer.reasoning.is_on(request)
        return may_drop and not self.call_choice.is_reliable(request, partial(self._first_logits, job))

    def _first_logits(self, job: Job, samples: list[Request]) -> Iterator[Any]:
        """The logits of each sample's first reply token. The cache is restored afterwards."""
        prompts = list(map(self.tokens_for, samples))
        shared = min(shared_prefix(prompts[0], other) for other in prompts[1:])
        with self.cache.preserved([*prompts[0][:shared], self.vocabulary.eos]):
            for done, prompt in enumerate(prompts):
                job.report(calibrated=done, samples=len(prompts))
                self.cache.rewind_for(prompt)
                self.cache.read(prompt, {shared}, lambda: job.cancelled, lambda _: None)
                yield logits_at(self, -1)

    def saved_logits(self, prompt: list[int]) -> Any:
        """The logits that `read_ahead` saved, or `None` unless the cache holds exactly this prompt."""
        saved = self._saved
        return saved.logits if saved and saved.prompt == prompt == self.cache.tokens else None

    def _read(
        self, request: Request, rendered: str, prompt: list[int], length: int, job: Job, *, is_ahead: bool
    ) -> None:
        tiles = dict(self.images.tiles_in(rendered, prompt))
        self.images.encoder.on_start = lambda name: job.report(encoding=name.split()[0])
        if not (request.is_aside or is_ahead):
            self.images.encoder.abandon_unless([tile.name for tile in tiles.values()])
        self.cache.rewind_for(prompt)
        self.cache.resume(prompt[: length + 1])
        cached = len(self.cache.tokens)

        def report(read: int) -> None:
            job.report(read=read, total=length, cached=cached)
            if is_ahead and job.is_stopping and read < length:
                raise CancelledError

        report(cached)
        branch_points = self._branch_points(request, prompt, is_ahead=is_ahead)
        self.cache.read(
            prompt[:length],
            branch_points,
            lambda: job.cancelled,
            report,
            is_ahead=is_ahead,
            wants_logits=length == len(prompt),
            tiles=tiles,
        )

    def _controls_outside(self, markers: str) -> set[int]:
        spelled = markers.encode()
        return {token for token in self.vocabulary.controls if self.vocabulary.piece(token) not in spelled}

    def _render(self, request: Request, *, open_reply: bool = True) -> str:
        return self.renderer.render(self.images.marked(request), open_reply=open_reply)

    def _encode(self, rendered: str) -> list[int]:
        start, pictures = self.images.parts(rendered)
        tokens = self.vocabulary.encode(start)
        for picture, text in pictures:
            tokens += [*picture, *self.vocabulary.continuation(text)]
        for spelling in self.snapshots.spellings.values():
            tokens = self.vocabulary.respell(tokens, spelling)
        return tokens

    def _branch_points(self, request: Request, prompt: list[int], *, is_ahead: bool) -> set[int]:
        """Where later prompts may diverge: at another chat's start, at a draft's, and at the reply's opening.

        Templates often write that opening differently once the reply is history.
        """
        if not self.cache.needs_checkpoints:
            return set()
        *earlier, last = request.messages
        system, other = [message for message in earlier[:1] if message.role == "system"], Message("user", _ANY_TEXT)
        longer = [last, other] if last.results else [replace(last, text=f"{last.text}\n\n{_ANY_TEXT}")]
        variants = [
            self.tokens_for(replace(request, messages=(*system, other))),
            self.tokens_for(replace(request, messages=(*earlier, *([other] if is_ahead else longer)))),
        ]
        if request.situation:
            variants.append(self.tokens_for(_in_another_folder(request)))
        if not is_ahead:
            variants.append(self.tokens_for(request, open_reply=False))
        return {cut_before(prompt, min(shared_prefix(prompt, variant), len(prompt) - 1)) for variant in variants}

    def _own_template(self, weights: Pointer) -> str:
        if source := api.llama_model_chat_template(weights, None):
            return str(source.decode(errors="replace"))
        if "<|im_start|>" in self.vocabulary.spellings:
            return "chatml"
        raise TemplateError("The model has no chat template, so it may not be made for chat.", template.REMEDY)


def _in_another_folder(request: Request) -> Request:
    """The start of a chat in another folder, or on another day."""
    system = request.messages[0].text.removesuffix(request.situation) + _ANY_TEXT
    return replace(request, messages=(Message("system", system), Message("user", _ANY_TEXT)), situation=_ANY_TEXT)
