"""A loaded model and its token loop. Nothing is ever freed: the process ends with the model."""

import os
import re
from collections.abc import Callable, Iterable
from contextlib import closing, nullcontext
from dataclasses import replace
from pathlib import Path

from tuffy_tui.core.errors import ContextOverflowError, ModelFileError, OutOfMemoryError, TemplateError, TuffyError
from tuffy_tui.core.events import ReasoningDelta, TextDelta
from tuffy_tui.core.messages import Message, Request
from tuffy_tui.engine import template
from tuffy_tui.engine.calls.prompter import Prompter
from tuffy_tui.engine.child import native
from tuffy_tui.engine.child.cache import Cache, shared_prefix
from tuffy_tui.engine.child.native import Pointer, api
from tuffy_tui.engine.child.sampler import sampler_chain
from tuffy_tui.engine.child.vocabulary import Vocabulary
from tuffy_tui.engine.child.writer import Writer
from tuffy_tui.engine.limits import BATCH, SEQUENCES
from tuffy_tui.engine.wire import Job, Json


class Model:
    def __init__(
        self,
        path: str,
        window: int,
        threads: int,
        gpu_layers: int = 0,
        chat_template: str | None = None,
        on_progress: Callable[[float], bool] = lambda _: True,
    ) -> None:
        self.window = window
        weights = _load_weights(path, gpu_layers, on_progress)
        self.vocabulary = Vocabulary(weights)
        source = chat_template or self._own_template(weights)
        self.template = template.ChatTemplate(source, self.vocabulary.bos_text, self.vocabulary.eos_text)
        self.context = _make_context(weights, path, window, threads, on_gpu=gpu_layers > 0)
        self.cache = Cache(weights, self.context, on_gpu=gpu_layers > 0)
        vocabulary = self.vocabulary
        self.prompter = Prompter(self.template, vocabulary.guard, vocabulary.spellings, vocabulary.endings)
        markers = "\n".join([*self.prompter.framing.markers, *self.prompter.framing.after_answer])
        self._silent = self._controls_outside(markers)
        self._silent_with_tools = self._controls_outside(markers + self.prompter.syntax.text)

    def tokens_for(self, request: Request, *, open_reply: bool = True) -> list[int]:
        return self._encode(self.prompter.render(request, open_reply=open_reply))

    def text_for(self, request: Request) -> str:
        return b"".join(map(self.vocabulary.piece, self.tokens_for(request))).decode(errors="replace")

    def generate(self, request: Request, job: Job) -> Json:
        with self.cache.set_aside(self.tokens_for(request)) if request.is_aside else nullcontext():
            return self._generate(request, job)

    def _generate(self, request: Request, job: Job) -> Json:
        rendered = self.prompter.render(request)
        prompt = self._encode(rendered)
        if len(prompt) >= self.window:
            cause = f"The request has {len(prompt):,} tokens, and the window holds {self.window:,}."
            raise ContextOverflowError(cause, "Use /compact or /new, or raise --context.")
        cached = self.cache.rewind_for(prompt)

        def report_reading(read: int) -> None:
            job.report(read=read, total=len(prompt), cached=cached)

        report_reading(cached)
        self.cache.read(prompt, self._turning_points(request, prompt), lambda: job.cancelled, report_reading)
        tools = () if request.grammar else request.tools
        silent = self._silent_with_tools if tools else self._silent
        with closing(
            Writer(self.vocabulary, self.prompter, rendered, tools, silent, may_call=request.may_call)
        ) as writer:
            return self._write(request, writer, job)

    def _write(self, request: Request, writer: Writer, job: Job) -> Json:
        stop = "end"

        def report(deltas: Iterable[TextDelta | ReasoningDelta]) -> None:
            for delta in deltas:
                job.report(text=delta.text, reasoning=isinstance(delta, ReasoningDelta), tokens=len(writer.tokens))

        with sampler_chain(request.sampling, self.vocabulary, request.grammar) as sampler:
            while (deltas := writer.write(sampler, self.context)) is not None:
                report(deltas)
                if writer.is_calling:
                    job.report(calling=len(writer.tokens))
                self.cache.append(writer.tokens[-1])
                job.stop_if_cancelled()
                is_at_limit = len(writer.tokens) == request.sampling.max_tokens
                if is_at_limit or len(self.cache.tokens) >= self.window:
                    stop = "max_tokens" if is_at_limit else "window"
                    break
        report(writer.finish(is_cut_off=stop != "end"))
        return {"stop": stop, "tokens": len(writer.tokens), **writer.calls()}

    def _controls_outside(self, markers: str) -> set[int]:
        spelled = markers.encode()
        return {token for token in self.vocabulary.controls if self.vocabulary.piece(token) not in spelled}

    def _encode(self, rendered: str) -> list[int]:
        # A copy of the cache's tokens, because counts come here while a reply is growing them.
        return self.vocabulary.respell(self.vocabulary.encode(rendered), self.cache.tokens[:])

    def _turning_points(self, request: Request, prompt: list[int]) -> set[int]:
        """Where the system prompt ends, where the last message's text does, and where the reply's opening starts.

        Templates often write that opening differently once the reply is history.
        """
        if not self.cache.needs_checkpoints:
            return set()
        *earlier, last = request.messages
        system = [message for message in earlier[:1] if message.role == "system"]
        longer = [last, Message("user", "\x01")] if last.results else [replace(last, text=f"{last.text}\n\n\x01")]
        variants = (
            self.tokens_for(replace(request, messages=(*system, Message("user", "\x01")))),
            self.tokens_for(replace(request, messages=(*earlier, *longer))),
            self.tokens_for(request, open_reply=False),
        )
        return {min(shared_prefix(prompt, variant), len(prompt) - 1) for variant in variants}

    def _own_template(self, weights: Pointer) -> str:
        if source := api.llama_model_chat_template(weights, None):
            return str(source.decode(errors="replace"))
        if "<|im_start|>" in self.vocabulary.spellings:
            return "chatml"
        raise TemplateError("The model has no chat template, so it may not be made for chat.", template.REMEDY)


def _load_weights(path: str, gpu_layers: int, on_progress: Callable[[float], bool]) -> Pointer:
    params = api.llama_model_default_params()
    params.n_gpu_layers = gpu_layers
    params.progress_callback = api.llama_progress_callback(lambda fraction, _: on_progress(fraction))
    weights = api.llama_model_load_from_file(os.fsencode(path), params)
    if not weights:
        raise _load_failure(path)
    return weights


def _make_context(weights: Pointer, path: str, window: int, threads: int, *, on_gpu: bool) -> Pointer:
    params = api.llama_context_default_params()
    params.n_ctx = window
    params.n_batch = params.n_ubatch = BATCH
    params.n_threads = params.n_threads_batch = threads
    params.n_seq_max = SEQUENCES
    params.kv_unified = True  # Sequences share their cells, so a copy of one costs nothing.
    params.swa_full = False
    # On a CPU, flash attention reads a little faster and writes a quarter slower.
    params.flash_attn_type = api.LLAMA_FLASH_ATTN_TYPE_AUTO if on_gpu else api.LLAMA_FLASH_ATTN_TYPE_DISABLED
    context = api.llama_init_from_model(weights, params)
    if not context:
        raise _load_failure(path)
    return context


def _load_failure(path: str) -> TuffyError:
    name, reason = Path(path).name, native.take_error()
    if re.search("alloc|out of memory|mmap failed", reason):
        remedy = "Close other programs, pick a smaller model, or lower --context."
        return OutOfMemoryError(f"{name} does not fit in memory: {reason}.", remedy)
    if re.search("file bounds|end of file|failed to read", reason):
        return ModelFileError(f"{name} is cut short, as by an unfinished download.", "Download it again.")
    remedy = "It may be damaged, or too new for this llama.cpp. Download it again, or pick another model."
    return ModelFileError(f"llama.cpp cannot load {name}: {reason}.", remedy)
