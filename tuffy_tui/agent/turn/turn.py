"""One turn: save the prompt, ask the model and run its calls until it answers, and record how that ended."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Sequence
from contextlib import aclosing
from dataclasses import replace

from tuffy_tui.agent.compaction.break_judge import CleanBreakJudge
from tuffy_tui.agent.compaction.policy import CompactionPolicy
from tuffy_tui.agent.documents.step import attach_passages
from tuffy_tui.agent.harness.fences import printed_calls
from tuffy_tui.agent.harness.guidance import guided
from tuffy_tui.agent.memory.recall import attach_what_matches
from tuffy_tui.agent.model.call import ModelCall, blank_reply
from tuffy_tui.agent.model.recorder import ReplyRecorder
from tuffy_tui.agent.model.request_builder import RequestBuilder
from tuffy_tui.agent.turn.endings import broken_off, ended
from tuffy_tui.agent.turn.run_limits import RunLimits
from tuffy_tui.agent.turn.tool_runner import ToolRunner
from tuffy_tui.config.chat_settings import over_sampling
from tuffy_tui.context.state import asks_for_json
from tuffy_tui.core.entries import Body, Entry, Prompt, Reply, new_id
from tuffy_tui.core.errors import ServerOverflowError, ToolsRefusedError, TuffyError
from tuffy_tui.core.events import Emit, Notice, Progress, Restarted
from tuffy_tui.core.messages import AnswerForm, StopReason
from tuffy_tui.tools.lazy_loading import LOAD_TOOLS

_SECONDS_BETWEEN_SAVES = 0.4


class Turn:
    def __init__(
        self,
        builder: RequestBuilder,
        tool_runner: ToolRunner,
        run_limits: RunLimits,
        compaction: CompactionPolicy,
        break_judge: CleanBreakJudge,
        emit: Emit,
    ) -> None:
        self.model_call: ModelCall | None = None
        self.recorder: ReplyRecorder | None = None
        self.stop: StopReason | None = None
        self.steps = 0
        self._builder = builder
        self._history = builder.history
        self._tool_runner = tool_runner
        self._run_limits = run_limits
        self._compaction = compaction
        self._break_judge = break_judge
        self._emit = emit
        self._reply_id = new_id()
        self._form = AnswerForm()

    async def run(
        self, opening: Sequence[Body], steers: list[str], on_resized: Callable[[], Awaitable[None]], form: AnswerForm
    ) -> None:
        """Save `opening`, and loop until the model answers. Messages added to `steers` join at the next step."""
        await self._history.add(*opening, emit=self._emit)
        self._form = form if asks_for_json(self._history.entries) else form._replace(schema="")
        await self._history.drop_forgotten()
        while True:
            reply = await self._ask_until_accepted(on_resized)
            self._run_limits.note_reply(reply)
            if not reply.calls:
                return
            self.steps += 1
            self._tool_runner.expect(reply.calls)
            await self._seal(reply)
            await self._tool_runner.run(self._builder, reply, is_cut_off=self.stop != "end")
            if self.stop != "end":
                return
            if steers:
                self._run_limits.restart_streak()
                self._tool_runner.forget_repeats()
            self._run_limits.check_tool_loop(self._tool_runner.repeats)
            self._run_limits.check_turns()
            await self._history.drop_forgotten()
            await self._break_judge.compact_at_a_break(within_turn=True)
            loads = self._builder.due_setup() if any(call.name == LOAD_TOOLS for call in reply.calls) else []
            typed, steers[:] = [Prompt(text, kind="steer") for text in steers], []
            await self._history.add(*loads, *typed, emit=self._emit)

    async def end(self, error: BaseException | None, seconds: float, *, may_be_silent: bool) -> Reply:
        """Record the turn's end, whatever it was. `error` is what stopped it early."""
        provider = self._builder.provider
        await self._tool_runner.settle(self._builder)
        if self.recorder:
            await provider.learn_prices()
        reply = self.recorder.reply() if self.recorder else blank_reply(provider)
        if reply.calls:  # Stopped before any of them could run.
            reply = replace(reply, calls=(), native="")
        other_text = self.recorder.longer_attempt if self.recorder else ""
        if other_text and isinstance(error, TuffyError):  # Every attempt failed. After a stop, the one shown stays.
            reply, other_text = replace(reply, text=other_text), reply.text
        reply = ended(reply, self.stop, error, may_be_silent=may_be_silent and self.steps > 0)
        if self.stop == "repeating" and self._form.schema:  # It is asked again, and would copy a loop that it saw.
            reply, other_text = replace(reply, text="", native=""), reply.text
        await self._seal(reply := replace(reply, seconds=round(seconds, 3)), other_text)
        return reply

    async def _ask_until_accepted(self, on_resized: Callable[[], Awaitable[None]]) -> Reply:
        """Get the next reply. If a server has a smaller window, or takes no tools, adapt once and ask again."""
        has_overflowed = must_shrink = False
        await attach_passages(self._builder, self._emit)
        while True:
            await self._compaction.make_room(after_overflow=must_shrink)
            await attach_what_matches(self._builder, self._emit)
            await on_resized()
            try:
                return await self._ask()
            except ServerOverflowError as overflow:
                if has_overflowed or self._has_written:
                    raise
                self._tell_of(overflow)
                has_overflowed = must_shrink = True
            except ToolsRefusedError as refusal:
                if self._has_written:
                    raise
                self.recorder, must_shrink = None, False
                text = f"{self._builder.provider.name} takes no tools, so the chat goes on without them."
                self._emit(Notice(text, refusal.cause, "warning"))
                await self._history.add(*self._builder.due_setup(), emit=self._emit)

    async def _ask(self) -> Reply:
        builder, provider = self._builder, self._builder.provider
        whole, (schema, stop) = builder.conversation(), self._form
        wants_only_json = bool(schema and (prompt := whole.said[-1].prompt) and prompt.kind == "schema")
        if wants_only_json and provider.capabilities.schema_bars_calls:
            whole = whole.in_plain_words()
        # A small model that has begun to repeat itself will not stop unless it has to answer.
        may_call = self._tool_runner.repeats < 2 and not wants_only_json
        request = replace(whole.request(), may_call=may_call, schema=schema, stop=stop)
        if profile := builder.toolset.profile:
            request = replace(request, sampling=over_sampling(builder.config.own, profile.sampling))
        log, request = self._history.tokens, guided(request, whole.said[-1], builder)
        if restart := log.take_restart():
            request = restart.applied_to(request)
        tokens = await provider.count(request)
        request = replace(request, wants_tokens=log.is_on and provider.is_local)
        model_call = self.model_call = ModelCall(builder, request, tokens, self._emit)
        model_call.on_tokens = lambda new: self._emit(log.extend(self._reply_id, new, restart.known if restart else ()))
        if restart:
            model_call.recorder.start_from(restart.start.text, restart.edits, restart.reasoning_cut)
            self._emit(Restarted(restart.edits))
        self.recorder, self.stop, self._run_limits.was_asked = model_call.recorder, None, True
        saver, started = asyncio.create_task(self._keep_saving(model_call.recorder)), time.monotonic()
        try:
            async with aclosing(model_call.events(Progress("waiting", provider.name))) as events:
                async for event in events:
                    self._emit(event)
        finally:
            saver.cancel()
            self._run_limits.model_seconds += time.monotonic() - started
        assert model_call.recorder.finish
        self.stop = model_call.recorder.finish.stop
        await provider.learn_prices()
        reply = model_call.recorder.reply()
        may_call = self.stop == "end" and request.may_call and not (reply.calls or schema)
        if may_call and (calls := printed_calls(reply.text, [tool.name for tool in request.tools])):
            return replace(reply, text="", calls=calls, native="")
        return reply

    @property
    def _has_written(self) -> bool:
        """Whether the reply has begun. What was written is worth more than a fresh start."""
        return bool(self.recorder and self.recorder.changes)

    def _tell_of(self, overflow: ServerOverflowError) -> None:
        self.recorder, window = None, f"{self._builder.budget.window:,} tokens"
        learnt = f"Its window is {window}" if overflow.window else f"Its window is taken to be {window}"
        self._emit(Notice(f"The server found the request too long. {learnt}.", "", "warning"))

    async def _seal(self, reply: Reply, other_text: str = "") -> None:
        """Save a reply. `other_text` is that of another attempt, which is kept as an alternative."""
        recorder, reply_id = self.recorder, self._reply_id
        self.recorder, self._reply_id = None, new_id()
        other = broken_off(blank_reply(self._builder.provider), other_text) if other_text else None
        await self._history.seal(reply_id, reply, recorder.waste() if recorder else (), self._emit, other)

    async def _keep_saving(self, recorder: ReplyRecorder) -> None:
        saved = None
        while True:
            started = time.monotonic()
            if recorder.changes != saved:
                saved = recorder.changes
                await self._history.save_pending(Entry(recorder.reply(), self._history.leaf, self._reply_id))
            await asyncio.sleep(_SECONDS_BETWEEN_SAVES - (time.monotonic() - started))
