"""A loaded model. Nothing is ever freed: the process ends with the model."""

from collections.abc import Callable
from contextlib import closing, nullcontext
from dataclasses import replace

from tuffy_tui.core.errors import ContextOverflowError, TemplateError
from tuffy_tui.core.messages import Message, Request
from tuffy_tui.engine import template
from tuffy_tui.engine.calls.prompter import Prompter
from tuffy_tui.engine.child.cache import Cache, shared_prefix
from tuffy_tui.engine.child.decoding import write_reply
from tuffy_tui.engine.child.loading import load_weights, make_context
from tuffy_tui.engine.child.native import Pointer, api
from tuffy_tui.engine.child.vocabulary import Vocabulary
from tuffy_tui.engine.child.writer import Writer
from tuffy_tui.engine.options import LoadOptions
from tuffy_tui.engine.wire import Job, Json


class Model:
    def __init__(self, options: LoadOptions, on_progress: Callable[[float], bool] = lambda _: True) -> None:
        self.options = options
        self.window = options.window
        weights = load_weights(options, on_progress)
        self.vocabulary = Vocabulary(weights)
        source = options.chat_template or self._own_template(weights)
        self.template = template.ChatTemplate(source, self.vocabulary.bos_text, self.vocabulary.eos_text)
        self.context = make_context(weights, options)
        self.cache = Cache(weights, self.context, on_gpu=options.gpu_layers > 0)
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
            return write_reply(self, request, writer, job)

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
